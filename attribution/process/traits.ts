// What a command line and an environment say about a process's part in a runtime's tree.
import { isProgramOf, type Profile } from '../profiles/profile.ts';
import type { Marker } from '../profiles/schema.ts';
import { type Words, wordsOf } from '../tools/words.ts';
import { inlineScript, isOneShot, isShell, type Program, programOf } from './program.ts';

/**
 * - `one-shot` does the one job in its arguments: curl, git, an installer, or a shell around a single command.
 * - `script` is a shell with several commands in its arguments.
 * - `shell` takes its commands from its input, so from a person or from a runtime.
 * - `init` adopts orphans or holds terminals open, and says nothing about its children.
 */
type Role = 'one-shot' | 'script' | 'shell' | 'init' | 'program';

export interface Traits {
  readonly program: string;
  readonly role: Role;
  /** Alike for two starts of one program. */
  readonly launch: string;
  /** Alike for two starts of one program with the same arguments. */
  readonly invocation: string;
  /** The runtime that this is a process of, by its command. */
  readonly profile: Profile | undefined;
  readonly markers: readonly Marker[];
  readonly looksLikeHelper: boolean;
  readonly looksLikeMcpServer: boolean;
  /** A shell whose script makes commands of its input, so that its arguments do not tell its job. */
  readonly runsWhatItReads: boolean;
  /** It is a shell, or bash started it: bash leaves the program's path in `_`, even as it replaces itself. */
  readonly cameFromShell: boolean;
  /** The variable `_`, in which a shell leaves the path of each program that it starts. Other programs pass it on unchanged. */
  readonly underscore: { value: string; isThisProgram: boolean } | undefined;
  /** Whether a proxy variable in its environment carries the runtime's label, or is set without it. */
  readonly proxyVariable: 'runtime' | 'other' | undefined;
  /** The entries of its `NO_PROXY`, without their ports. */
  readonly noProxy: readonly string[];
  readonly isShell: boolean;
  /** Of its whole command line, and of the program with its arguments or of a shell's script. */
  readonly words: { all: Words; own: Words };
}

const COMPARED = { words: 16, characters: 256 };
const INIT = /^(init|systemd|tini|dumb-init|docker-init|catatonit|s6-svscan|sshd:?|login|tmux:?|screen)$/;
const MAX_NO_PROXY_ENTRIES = 64;
const READS_COMMANDS = /(^|[\s;&|(])(read|eval|xargs)\s/;
const MCP_WORD = /(^|[^a-z])(mcp|modelcontextprotocol)([^a-z]|$)/i;
const HELPER_WORD = /(^|[^a-z])(mcp|modelcontextprotocol|hooks?|lsp|lang(uage-)?server)([^a-z]|$)/i;

export function describeTraits(argv: readonly string[], environment: string, profiles: readonly Profile[]): Traits {
  const program = programOf(argv);
  const script = inlineScript(argv);
  const command = argv.join(' ');
  const role = roleOf(program, script);
  const started = programOf(argv, { throughRunners: true });
  const isHelper = looksLikeHelper(started, argv, role);
  const lastStarted = /\0_=([^\0]*)/.exec(environment)?.[1];
  return {
    program: program.name,
    role,
    launch: abridge([program.path, script ?? '']),
    invocation: abridge([program.path, ...program.arguments]),
    profile: profiles.find((profile) => isProgramOf(profile, started)),
    markers: profiles
      .flatMap(({ tools, helpers }) => [...tools, ...helpers])
      .filter((marker) => carries(marker, command, environment)),
    looksLikeHelper: isHelper,
    looksLikeMcpServer: isHelper && MCP_WORD.test(command),
    runsWhatItReads: isShell(program) && READS_COMMANDS.test(script ?? ''),
    cameFromShell: isShell(program) || fileOf(lastStarted) === program.name,
    underscore: lastStarted
      ? {
          value: abridge([lastStarted]),
          isThisProgram: [argv[0], program.path].map(fileOf).includes(fileOf(lastStarted)),
        }
      : undefined,
    proxyVariable: proxyVariableIn(environment),
    noProxy: noProxyIn(environment),
    isShell: isShell(program),
    words: { all: wordsOf(command), own: wordsOf(ownCommand(program, script)) },
  };
}

/** As a person would have typed it: `pip install x` for `/usr/bin/python3 /usr/bin/pip install x`. */
function ownCommand(program: Program, script: string | undefined): string {
  if (isShell(program)) return script ?? '';
  const file = fileOf(program.path) ?? '';
  return [
    /^(python|pypy|pip)\b|-cli\./.test(file) && program.arguments.length > 0 ? '' : file,
    ...program.arguments,
  ].join(' ');
}

function noProxyIn(environment: string): string[] {
  const lists = [...environment.matchAll(/\0no_proxy=([^\0]{1,4096})/gi)].map(([, list]) => list);
  const entries =
    lists
      .join()
      .toLowerCase()
      .match(/[^\s,]+/g) ?? [];
  return entries
    .slice(0, MAX_NO_PROXY_ENTRIES)
    .map((entry) => entry.replace(/(?<=[^:]):\d+$/, '').replace(/^\*?\./, ''));
}

const fileOf = (path: string | undefined): string | undefined => path?.slice(path.lastIndexOf('/') + 1);

/** Enough to tell two commands apart, however long they are. Only ever compared, never recorded. */
function abridge(words: readonly string[]): string {
  return words
    .slice(0, COMPARED.words)
    .map((word) => word.slice(0, COMPARED.characters))
    .join(' ');
}

function roleOf(program: Program, script: string | undefined): Role {
  if (isShell(program)) {
    if (script === undefined) return 'shell';
    return /[;&\n]/.test(script.trim().replace(/>&/g, '')) ? 'script' : 'one-shot';
  }
  if (INIT.test(program.name)) return 'init';
  return isOneShot(program) ? 'one-shot' : 'program';
}

function looksLikeHelper({ path }: Program, argv: readonly string[], role: Role): boolean {
  const fileAndFolder = path.split('/').slice(-2);
  if (HELPER_WORD.test(fileAndFolder.at(-1) ?? '') || /^(\.?hooks|mcp)$/.test(fileAndFolder[0] ?? '')) return true;
  if (/@modelcontextprotocol\/|node_modules\/[^/]*mcp/.test(path)) return true;
  return role === 'program' && argv.some((word) => /^(--)?(mcp(-server)?|stdio|hook)$/.test(word));
}

function carries({ env, command: text, unless }: Marker, command: string, environment: string): boolean {
  const isPresent = env ? hasVariable(environment, env) : command.includes(text ?? '');
  return isPresent && !(unless && hasVariable(environment, unless));
}

/** A variable that outgate has with the same value was inherited from above both, and marks nothing. */
function hasVariable(environment: string, wanted: string): boolean {
  if (!environment.includes(wanted)) return false;
  const [name = ''] = wanted.split('=', 1);
  if (!environment.includes(wanted === name ? `\0${name}=` : `\0${wanted}\0`)) return false;
  return process.env[name] === undefined || !environment.includes(`\0${name}=${process.env[name]}\0`);
}

function proxyVariableIn(environment: string): Traits['proxyVariable'] {
  const proxies = environment.match(/\0(https?|all)_proxy=[^\0]+/gi);
  if (!proxies) return undefined;
  return proxies.some((proxy) => /=(\w+:\/\/)?runtime[:@]/.test(proxy)) ? 'runtime' : 'other';
}
