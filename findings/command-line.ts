import { LRUCache } from 'lru-cache';
import { programOf } from '../attribution/process/program.ts';
import type { ProcessInfo } from '../core/event.ts';

const WORD = /(?:'[^']*'|"[^"]*"|\\.|[^\s'"\\])+/g;
const QUOTING = /'([^']*)'|"([^"]*)"|\\(.)/g;
/** One process makes many attempts, and its command is read once. */
const REMEMBERED_COMMANDS = 512;

export interface CommandLine {
  program: string;
  args: string[];
}

const parsed = new LRUCache<string, CommandLine>({ max: REMEMBERED_COMMANDS, memoMethod: parse });

/** Reads a command as events record it. The same command yields the same object while it is in use. */
export function commandLine(command: string): CommandLine {
  return parsed.memo(command);
}

/** The program of a process, then those of its parents. */
export function programsBehind(process: ProcessInfo): string[] {
  return [process, ...process.parents].map(({ command }) => commandLine(command).program);
}

function parse(command: string): CommandLine {
  // The last word of a command that was cut short may be half a name.
  const words = (command.replace(/\S*…$/, '').match(WORD) ?? []).map((word) => word.replace(QUOTING, '$1$2$3'));
  // Bun is a package manager as well as an interpreter, and its first operand may be a verb.
  const { name, path } = programOf(/(^|\/)bun$/.test(words[0] ?? '') ? words.slice(0, 1) : words);
  return { program: name, args: words.slice(words.indexOf(path) + 1) };
}
