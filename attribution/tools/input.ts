// Sums up a tool's input as what it lets the tool do on the network. The input itself is dropped.
import { domainToASCII } from 'node:url';
import { fieldsOf, nameIn } from '../json.ts';
import { NO_WORDS, type Words, wordsOf } from './words.ts';

/**
 * - `command` runs a shell command, in a child process.
 * - `code` runs a program's text, in a child process or in the runtime's own.
 * - `mcp` is carried out by an MCP server, be that a child or a remote host.
 * - `web` searches or fetches, in the runtime's own process.
 * - `delegate` waits for another agent. A local one's own tool calls are read as well.
 * - `offline` only touches files, waits for a person or ends the task.
 * - `other` may do anything.
 */
export const TOOL_KINDS = ['command', 'code', 'mcp', 'web', 'delegate', 'offline', 'other'] as const;
type ToolKind = (typeof TOOL_KINDS)[number];

export interface ToolInput {
  readonly kind: ToolKind;
  /** The tool that a dispatcher is asked to call. */
  readonly target?: string;
  /** The hosts of its URLs. */
  readonly hosts: string[];
  /** All its words, among which a host may stand without a URL. */
  readonly words: Words;
  /** The words of its command. */
  readonly command: Words;
  /** It contacts no host but those that it names. */
  readonly isSelfContained: boolean;
  /** Its command may leave a process running. */
  readonly mayDetach: boolean;
}

export const MAX_HOSTS = 32;
const MAX_VALUES = 256;
/** URLs come early in an input, and a file being written may be huge. */
const MAX_SCANNED_LENGTH = 64 * 1024;

/** Credentials run to the last `@` before the path, so that no part of a password is taken for the host. */
const URL_HOST =
  /:\/\/(?:[^\s/?#:"\\]{0,2048}(?::[^\s/"\\]{0,2048})?@)?(?:\[([\da-f:]{2,45})\]|([\p{L}\w][\p{L}\w.-]{0,252}))/giu;
const REMOTE_URL = /^(?!file:)[a-z][a-z\d+]{0,15}:\/\/\S+$/i;
const COMMAND_KEY = /^(\w*commands?|command_?line|cmd|chars)$/i;
const CODE_KEY = /^(code|script)$/i;
const BACKGROUND_KEY = /background|detach|async/i;
/** A tool that calls another, which its input names. */
const DISPATCHER = /^(tool_call|call_tool|use_tool|invoke_tool)$/i;

const KIND_BY_NAME: [RegExp, ToolKind][] = [
  [/^mcp_|_mcp_|\w__\w/i, 'mcp'],
  [/^(bash|powershell|terminal|(local_)?shell|exec(_command)?|run_shell_command|write_stdin)$/i, 'command'],
  [/^(task|agent|delegate\w*|\w*sub_?agents?|(spawn|wait|invoke)_agent|sessions_spawn)$/i, 'delegate'],
  [
    /^((read|write)(_files?|_many_files)?|(multi|notebook)?edit(_file)?|str_replace\w*|replace|(apply_)?patch|glob|grep(_search)?|search_files|list_dir(ectory)?|ls|todo(s|_?(read|write))?|update_plan|tool_?search|clarify|ask_?(user\w*|(followup_)?question))$/i,
    'offline',
  ],
  // A call that ends the task gets no result, and so stays open.
  [/^(final_answer|attempt_completion|task_complete|submit_and_exit|finish|exit)$/i, 'offline'],
  [/web|fetch|http|brows|url|crawl|scrape|download/i, 'web'],
];

/** curl, which contacts what its arguments name, programs that contact nothing, and the shell's own words. */
const SELF_CONTAINED =
  /^(curl|cd|ls|cat|echo|printf|sleep|head|tail|grep|rg|jq|wc|sort|tee|touch|mkdir|cp|mv|rm|pwd|date|true|false|test|wait|exit|done|fi|\[|\d*)$/;
const PREFIX = /^\s*(?:(?:nohup|setsid|until|while|do|if|then|else|(?:ba)?sh -c|timeout [\d.]+s?|\w+=\S*)\s+['"]?)*/;
/** A variable, a substitution, a pattern of hosts, or a flag with which curl follows redirects or reads its URLs. */
const INDIRECTION = /[$`]|:\/\/[^\s/]{0,256}[{[]|\s-[a-zA-Z]*[LK]|--location|--config/;
/** A script or a program that is given by its path may do anything, and may replace itself with another. */
const RUNS_SCRIPT = /\.sh\b|(^|\s)\.\/|(^|[;&|\n]) *(((ba|da|z)?sh|source|\.) +[^\s-]|['"]?(~|\.\.)?\/[\w.])/;
const DETACHES =
  /(?<![&>|])&(?![&>])|\b(nohup|setsid|disown|detach\w*|daemon\w*|fork|Popen|tmux|screen|crontab|systemd-run|start|serve)\b/;

export function summariseInput(name: string, input: unknown): ToolInput {
  const { id, name: inner, tool } = fieldsOf(input);
  const target = DISPATCHER.test(name) ? [id, inner, tool].find((each) => typeof each === 'string') : undefined;
  const named = KIND_BY_NAME.find(([pattern]) => pattern.test(String(target ?? name).slice(0, 128)))?.[1];
  if (named === 'delegate') return { ...NOTHING, kind: named, hosts: [], isSelfContained: false };
  if (named === 'offline') {
    // Some runtimes' file tools take a URL for a path.
    const urls = Object.values(fieldsOf(input)).filter((value) => typeof value === 'string' && REMOTE_URL.test(value));
    const hosts = hostsIn(urls.join('\n').slice(0, MAX_SCANNED_LENGTH));
    return { ...NOTHING, kind: hosts.length > 0 ? 'web' : 'offline', hosts, isSelfContained: hosts.length === 0 };
  }

  const { text, commands, code, isInBackground } = scan(input);
  const kind = named && named !== 'command' ? named : commands ? 'command' : code || named ? 'code' : 'other';
  // A tool that is not known may take a command under any key.
  const command = commands || code || (kind === 'code' || kind === 'other' ? text : '');
  const hosts = hostsIn(text);
  return {
    kind,
    target: nameIn(target),
    hosts,
    words: wordsOf(text),
    command: wordsOf(command),
    isSelfContained: kind === 'command' && hosts.length < MAX_HOSTS && isSelfContained(command),
    mayDetach: isInBackground || (kind !== 'other' && (DETACHES.test(command) || RUNS_SCRIPT.test(command))),
  };
}

const NOTHING = { target: undefined, words: NO_WORDS, command: NO_WORDS, isSelfContained: true, mayDetach: false };

/** For a reply that could not be read. */
export function unknownInput(): ToolInput {
  return { ...NOTHING, kind: 'other', hosts: [], isSelfContained: false, mayDetach: true };
}

/** For the text of a reply to a runtime that offers no tools, and may run what it finds in code blocks or tags. */
export function summariseText(text: string): ToolInput {
  const words = wordsOf(text);
  const isProse = !/[`<{$/]/.test(text);
  return isProse ? { ...NOTHING, kind: 'offline', hosts: [], command: words } : { ...unknownInput(), command: words };
}

export function hostsIn(text: string): string[] {
  const hosts = new Set<string>();
  for (const [, address, name] of text.matchAll(URL_HOST)) {
    const host = (address ?? name ?? '').toLowerCase().replace(/\.+$/, '');
    if (hosts.add(/[^\w.:-]/.test(host) ? domainToASCII(host) || host : host).size >= MAX_HOSTS) break;
  }
  // A slice of a string keeps the whole alive.
  return structuredClone([...hosts]);
}

/** Walks the input breadth first, so that no depth of nesting can exhaust the stack. */
function scan(input: unknown): { text: string; commands: string; code: string; isInBackground: boolean } {
  const found = { text: '', commands: '', code: '', isInBackground: false };
  const pending: [key: string, value: unknown][] = [['', input]];
  for (const [key, value] of pending) {
    if (typeof value === 'string') {
      const kept = value.slice(0, Math.max(0, MAX_SCANNED_LENGTH - found.text.length));
      found.text += `${kept}\n`;
      if (COMMAND_KEY.test(key.slice(-64))) found.commands += `${kept}\n`;
      else if (CODE_KEY.test(key)) found.code += `${kept}\n`;
    }
    found.isInBackground ||= value === true && BACKGROUND_KEY.test(key);
    const members = Object.entries(Array.isArray(value) ? value.slice(0, MAX_VALUES) : fieldsOf(value));
    for (const [name, member] of members.slice(0, MAX_VALUES - pending.length))
      pending.push([Array.isArray(value) ? key : name, member]);
  }
  return found;
}

function isSelfContained(command: string): boolean {
  if (command === '' || command.length >= MAX_SCANNED_LENGTH || INDIRECTION.test(command)) return false;
  // The `&` of a query string does not end a command.
  const commands = command.replace(/:\/\/[^\s;|)'"]+/g, '://').split(/[;&|\n()]+/);
  return commands.every((each) => {
    const [, program = ''] = /^['"]*([^\s'"]*)/.exec(each.replace(PREFIX, '')) ?? [];
    // A host that stands without a scheme and without a dot cannot be told from any other word.
    return SELF_CONTAINED.test(program) && (program !== 'curl' || /:\/\/|\w\.\w/.test(each));
  });
}
