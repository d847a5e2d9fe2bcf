// What a package manager's command line says it is doing.
import { type ManagerFamily, packageManagerOf } from '../attribution/process/package-managers.ts';
import type { CommandLine } from './command-line.ts';

interface Syntax {
  /** The leading words after which every operand is a package. */
  installs?: RegExp;
  /** The leading words after which the first operand is a package to fetch and run. */
  runs?: RegExp;
  /** The leading words of commands that install what some file lists. */
  restores?: RegExp;
  /** Flags whose value is no package. */
  valued: RegExp;
}

const PYTHON_FLAGS =
  /^(-[rceitfdwpCPG]|--(requirements?|constraints?|overrides?|editable|(extra-)?index(-url|-strategy)?|default-index|target|prefix|root|src|dest|wheel-dir|find-links|python(-version|-platform)?|platform|abi|implementation|(no|only)-binary|upgrade-(strategy|package)|trusted-host|allow-insecure-host|proxy|retries|timeout|(client-)?cert|cache-dir|log|progress-bar|root-user-action|config-(settings?|file)|report|group|extra|optional|source|project|directory|color|link-mode|resolution|prerelease|exclude-newer|use-(feature|deprecated)|pip-args|suffix))$/;
const NODE_FLAGS =
  /^(-[wCFc]|--(registry|prefix|cache|tag|workspace|filter|dir|cwd|omit|include|loglevel|userconfig|call|reporter|store-dir|(https-)?proxy|fetch-\S+|network-timeout|before|install-strategy))$/;

const SYNTAX: Partial<Record<ManagerFamily, Syntax>> = {
  pip: {
    installs: /^(install|download|wheel) /,
    valued: PYTHON_FLAGS,
  },
  uv: {
    installs: /^((pip |tool )?install|add|update|upgrade) /,
    runs: /^(tool (run|uvx)) /,
    restores: /^((pip )?sync|lock|run|python install) /,
    valued: PYTHON_FLAGS,
  },
  uvx: { runs: /^/, valued: PYTHON_FLAGS },
  npm: {
    installs: /^(install|i|(global |workspace \S+ )?add|update|upgrade|up) /,
    runs: /^(exec|x|dlx) /,
    restores: /^((ci|clean-install|create|init) |$)/,
    valued: NODE_FLAGS,
  },
  npx: { runs: /^/, valued: NODE_FLAGS },
  cargo: {
    installs: /^(\+\S+ )?(install|add) /,
    restores: /^(\+\S+ )?(build|check|fetch|run|test|update|vendor) /,
    valued:
      /^(-[FjpZ]|--(vers(ion)?|git|branch|tag|rev|path|root|index|registry|features|bin|target(-dir)?|profile|jobs|config|color|rename|package|manifest-path))$/,
  },
  go: {
    installs: /^(install|get|mod download) /,
    runs: /^run /,
    restores: /^(build|test|vet|mod (tidy|vendor)) /,
    valued: /^-(C|o|p|tags|ldflags|gcflags|mod|modfile)$/,
  },
  gem: {
    installs: /^(install|i|add|update|fetch) /,
    valued: /^(-[vsinPgj]|--(version|source|install-dir|bindir|platform|group|path|jobs|without))$/,
  },
  apt: {
    installs: /^(install|reinstall|download|((dist|full)-)?upgrade) /,
    valued: /^(-[otc]|--(option|target-release|config-file))$/,
  },
  apk: {
    installs: /^(add|fetch|upgrade) /,
    valued: /^(-[Xtp]|--(repository|virtual|root|arch|cache-dir))$/,
  },
  conda: {
    installs: /^(install|create|update) /,
    restores: /^env (create|update) /,
    valued: /^(-[cnpfr]|--(channel|name|prefix|root-prefix|file|clone|solver|platform))$/,
  },
};

/** These flags name a package, and then the first operand of a runner is only a command in it. */
const PACKAGE_FLAG = /^--(from|spec|package)$/;
const EXTRA_PACKAGE_FLAG = '--with';
/** A name, perhaps with a scope or a module path, and then the end, extras or a version. */
const REQUIREMENT = /^(?:[\w-]+::)?(@?[a-z\d][\w.+-]{0,100}(?:\/[\w.+~-]{1,100}){0,8})(?:$|[@=<>!~[; ]|:(?![/\\]))/i;
const LOCAL_FILE = /\.(whl|tgz|gz|zip|txt|toml|ya?ml|deb|apk|gem|go)$|^(file|link|git|github|workspace):/;

export interface Install {
  program: string;
  ecosystem: string;
  packages: string[];
  /**
   * `installs`: all that it and its children fetch is part of the install. `runs`: it goes on to run something, whose
   * traffic is its own. `other`: it installs nothing, as `npm view` and `apt update` do not.
   */
  action: 'installs' | 'runs' | 'other';
}

const read = new WeakMap<CommandLine, Install | undefined>();

/** Nothing where the program is no package manager. */
export function installOf(command: CommandLine): Install | undefined {
  if (!read.has(command)) read.set(command, readInstall(command));
  return read.get(command);
}

function readInstall({ program, args }: CommandLine): Install | undefined {
  const manager = packageManagerOf(program);
  const syntax = manager && SYNTAX[manager.family];
  if (!syntax) return undefined;
  const { operands, named, extras } = sortArguments(args, syntax, program);
  const line = operands.map((operand) => `${operand.replaceAll(' ', '')} `).join('');
  const after = (verb: RegExp | undefined) => {
    const words = verb?.exec(line)?.[0];
    return words === undefined ? undefined : operands.slice(words.split(' ').length - 1);
  };
  const result = (action: Install['action'], requirements: string[]): Install => {
    const packages = requirements.flatMap((text) => (LOCAL_FILE.test(text) ? [] : (REQUIREMENT.exec(text)?.[1] ?? [])));
    return { program, ecosystem: manager.ecosystem, action, packages };
  };

  const installed = after(syntax.installs);
  if (installed) return result('installs', [...installed, ...extras]);
  const run = after(program === 'pipx' ? /^run / : syntax.runs);
  if (run) return result('runs', [...(named.length > 0 ? named : run.slice(0, 1)), ...extras]);
  if (!after(syntax.restores)) return result('other', []);
  return result(/^(\+\S+ )?(run|test|create|init) /.test(line) ? 'runs' : 'installs', extras);
}

function sortArguments(args: readonly string[], syntax: Syntax, program: string) {
  const sorted = { operands: [] as string[], named: [] as string[], extras: [] as string[] };
  for (let index = 0; index < args.length; index++) {
    const word = args[index] ?? '';
    if (!word.startsWith('-')) {
      sorted.operands.push(word);
      continue;
    }
    const [, flag = '', attached] = /^([^=]*)(?:=(.*))?$/s.exec(word) ?? [];
    const value = () => attached ?? args[++index] ?? '';
    if (flag === EXTRA_PACKAGE_FLAG) sorted.extras.push(value());
    else if (syntax.valued.test(flag)) value();
    else if (PACKAGE_FLAG.test(flag) || (flag === '-p' && program.endsWith('x'))) sorted.named.push(value());
  }
  return sorted;
}
