// Which program a command line runs. `python3 -m pip` is pip, and `node /usr/bin/gemini` is gemini.
import { packageManagerOf } from './package-managers.ts';

export interface Program {
  /** Lower case, without folder, extension or version. */
  name: string;
  /** The executable, script, module or package as it was written. */
  path: string;
  arguments: readonly string[];
}

const SHELL = /^(sh|ash|bash|dash|zsh|ksh|fish)$/;
const INTERPRETER = /^(node|nodejs|bun|deno|tsx|python|pypy|ruby|perl)$/;
const WRAPPER = /^(env|nohup|setsid|nice|timeout|stdbuf|sudo|time|xargs)$/;
const RUNNER = /^((npx|bunx|pnpx|uvx)|(uv|pipx|poetry) run|(npm|pnpm|yarn) (exec|dlx))( |$)/;
const BUN_INSTALLS = /^(add|install|i|update|upgrade)$/;
const INLINE_CODE = /^(-[a-z]*c|-e|-p|--eval|--print)$/;
const TAKES_A_VALUE = /^(-r|--require|--import|--loader|-W|-X|-o|-u|--from|--with|--python|--package)$/;

const GIT = /^git(-remote-\w+)?$/;
/** Package managers that also run other programs' code in their own process. */
const ALSO_INTERPRETS = /^(bunx?|bundler?|mvn)$/;
const ONE_SHOT = /^(curl|wget|ssh|dig|host|nslookup|getent|ping|sleep)$/;

export function programOf(argv: readonly string[], { throughRunners = false } = {}): Program {
  // A process that has set its title has its words in the first argument.
  let words = argv.length === 1 && !argv[0]?.startsWith('/') ? (argv[0] ?? '').split(' ') : argv;
  for (;;) {
    const path = words[0] ?? '';
    const name = nameOf(path);
    const runner = throughRunners ? RUNNER.exec(`${name} ${words[1]}`) : null;
    const isInstalling = name === 'bun' && BUN_INSTALLS.test(words[1] ?? '');
    const isInterpreter = SHELL.test(name) || (INTERPRETER.test(name) && !isInstalling);
    if (!runner && !isInterpreter && !WRAPPER.test(name)) return { name, path, arguments: words.slice(1) };
    const operand = firstOperand(words, runner && !runner[2] ? 2 : 1, isInterpreter);
    if (operand === undefined) return { name, path, arguments: words.slice(1) };
    words = words.slice(operand);
  }
}

/** `wanted` is a program's name or, with a slash in it, a package or folder in the program's path. */
export function isProgram({ name, path }: Program, wanted: string): boolean {
  return wanted.includes('/') ? `/${path.replace(/(?<=\w)@[^/]*$/, '')}/`.includes(`/${wanted}/`) : name === wanted;
}

export function isShell({ name }: Program): boolean {
  return SHELL.test(name);
}

/** Programs with which runtimes update and install. */
export function isMaintenance(name: string): boolean {
  return GIT.test(name) || packageManagerOf(name) !== undefined;
}

/** Programs that do the one job their arguments give them, and take no further orders. */
export function isOneShot({ name }: Program): boolean {
  return (isMaintenance(name) && !ALSO_INTERPRETS.test(name)) || ONE_SHOT.test(name);
}

/** The script of `sh -c SCRIPT`, `node -e SCRIPT` and their like. */
export function inlineScript(argv: readonly string[]): string | undefined {
  const flag = argv.findIndex((word) => INLINE_CODE.test(word));
  return flag > 0 ? argv[flag + 1] : undefined;
}

function nameOf(path: string): string {
  return path
    .slice(Math.max(path.lastIndexOf('/'), path.lastIndexOf('\\')) + 1)
    .toLowerCase()
    .replace(/^-|(?<=.)@.*$|\.([cm]?[jt]s|py|sh|exe|cmd)$/g, '')
    .replace(/^(python|pypy|pip|yarn)-?[\d.]+$/, '$1')
    .replace(/^(np[mx])-cli$/, '$1');
}

function firstOperand(words: readonly string[], from: number, isInterpreter: boolean): number | undefined {
  for (let index = from; index < words.length; index++) {
    const word = words[index] ?? '';
    if (isInterpreter && INLINE_CODE.test(word)) return undefined;
    const isPythonUnbuffered = isInterpreter && word === '-u';
    if (TAKES_A_VALUE.test(word) && !isPythonUnbuffered) index++;
    else if (!/^(-|\w+=|[\d.]+[smh]?$)/.test(word)) return index;
  }
  return undefined;
}
