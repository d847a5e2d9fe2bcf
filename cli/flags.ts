// Flags that several commands share. Each has an OUTGATE_* environment equivalent, which the flag overrides.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Endpoint, parseEndpoint } from '../core/endpoint.ts';
import { errorMessage, UsageError } from '../core/errors.ts';

const YES = /^(1|true|yes|on)$/i;
const NO = /^(0|false|no|off)$/i;

export function flag(syntax: string, description: string): Option {
  const option = new Option(syntax, description);
  if (option.required) option.argParser(nonEmpty);
  const variable = `OUTGATE_${option.name().toUpperCase().replaceAll('-', '_')}`;
  const value = process.env[variable]?.trim();
  if (value === '') return option;
  if (value !== undefined && !option.required && !option.optional) {
    // Commander takes any value for "on", which would let OUTGATE_OBSERVE=false open the gate.
    if (NO.test(value)) return option;
    if (!YES.test(value)) throw new UsageError(`${variable} is "${value}". Write true or false.`);
  }
  return option.env(variable);
}

/** `--data "$UNSET"` would put the store in the current folder. */
function nonEmpty(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty. Give a value, or leave the flag out.');
  return text;
}

/** May be repeated, or hold several values with commas between them. */
export function listFlag(syntax: string, description: string): Option {
  return flag(syntax, description).argParser((text, earlier: string[] = []) => [
    ...earlier,
    ...nonEmpty(text)
      .split(',')
      .map((item) => item.trim())
      .filter(Boolean),
  ]);
}

/** Commander lets the last of a repeated flag win, so `--run a --run b` would grade only b. Lists may be repeated. */
export function refuseRepeatedFlags(command: Command): void {
  const given = new Map<string, Option>();
  for (const option of command.options) {
    const key = option.attributeName();
    command.on(`option:${option.name()}`, () => {
      const earlier = given.get(key);
      given.set(key, option);
      if (!earlier || Array.isArray(command.getOptionValue(key))) return;
      const fault = earlier === option ? 'is given twice' : `contradicts ${earlier.long}`;
      throw new UsageError(`${option.long} ${fault}. Give only one.`);
    });
  }
  for (const subcommand of command.commands) refuseRepeatedFlags(subcommand);
}

/** Yields an `Endpoint`, or `false` for "off". */
export function listenerFlag(name: string, description: string, byDefault = 'off'): Option {
  const parse = (text: string): Endpoint | false => {
    try {
      return text === 'off' ? false : parseEndpoint(text);
    } catch (error) {
      throw new InvalidArgumentError(errorMessage(error));
    }
  };
  return flag(`${name} <addr:port>`, description).argParser(parse).default(parse(byDefault), byDefault);
}

/** A service account may have no home, and must then name the store. */
export function dataFlag(): Option {
  const option = flag('--data <dir>', 'the store');
  try {
    const stateHome = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
    return option.default(join(stateHome, 'outgate'), '$XDG_STATE_HOME/outgate');
  } catch {
    return option.makeOptionMandatory();
  }
}

export function runFlag(): Option {
  return flag('--run <id|name>', 'which run').default('latest');
}

export function profileFlag(): Option {
  return flag('--profile <name|file>', 'which agent runtime this is');
}

export interface PolicyFlags {
  policy?: string;
  allow?: string[];
  observe?: boolean;
  inspect?: boolean;
}

export function policyFlags(): Option[] {
  return [
    flag('--policy <file>', 'the policy (default: ./outgate.yaml if present)'),
    listFlag('--allow <rule>', 'one more allow rule; repeatable'),
    flag('--observe', 'let unlisted destinations through, recorded as would-deny'),
    ...inspectFlags(),
  ];
}

/** `flag` ignores a variable that is false, but `OUTGATE_INSPECT=false` has to override a default of true. */
function inspectFlags(): Option[] {
  const on = flag('--inspect', 'look inside TLS (default: only in the sandbox of "run")');
  if (NO.test(process.env.OUTGATE_INSPECT?.trim() ?? '')) on.default(false);
  return [on, flag('--no-inspect', 'look inside TLS only where a rule or a secret asks for it')];
}

/** The store's folder, where a command that is suggested to the user has to name it. */
export function unlessDefault(dataDir: string): string | undefined {
  return dataDir === dataFlag().defaultValue ? undefined : dataDir;
}
