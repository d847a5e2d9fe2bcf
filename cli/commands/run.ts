import { accessSync, constants as files } from 'node:fs';
import { constants } from 'node:os';
import { parseArgs } from 'node:util';
import type { Command } from 'commander';
import { errorCode, UsageError } from '../../core/errors.ts';
import { InitProcess } from '../../sandbox/init-process.ts';
import type { Exit } from '../../sandbox/protocol.ts';
import { EXIT_NO_SANDBOX, SandboxError } from '../../sandbox/requirements.ts';
import { expectRun, UnwritableStore } from '../../store/run-files.ts';
import { dataFlag } from '../flags.ts';
import { type RunFlags, runFlags } from '../run/flags.ts';

/**
 * When one of these signals ends the command, outgate ends by it too, since a shell abandons a script only if its command
 * died of the Ctrl-C. None of them dumps core.
 */
const MIRRORED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'] as const;

function exitAs({ code, signal }: Exit): never {
  const name = MIRRORED_SIGNALS.find((name) => constants.signals[name] === signal);
  // Listeners for `exit` that were added earlier still run, which they would not if the signal came first.
  if (name) process.on('exit', () => process.removeAllListeners(name).kill(process.pid, name));
  process.exit(code);
}

/** `sudo -u` keeps the caller's folder, which the other account often cannot reach. No policy there could be guarded. */
function checkWorkingFolder(): void {
  try {
    accessSync(process.cwd(), files.X_OK);
  } catch (error) {
    const fault = errorCode(error) === 'EACCES' ? 'is closed to this account' : 'no longer exists';
    throw new UsageError(`The working folder ${fault}. Start from another.`);
  }
}

function notStarted(lack: string, cause: string, fix: string): Exit {
  process.stderr.write(`outgate: ${lack}, so the command was not started: ${cause}\nFix: ${fix}\n`);
  return { code: EXIT_NO_SANDBOX };
}

async function run(argv: string[], flags: RunFlags): Promise<Exit> {
  expectRun(flags.data, flags.name);
  const needsSandbox = (['transparent', 'publish', 'hide', 'unmask'] as const).find((name) => flags[name]);
  if (!flags.sandbox && needsSandbox) throw new UsageError(`--${needsSandbox} means nothing with --no-sandbox.`);
  checkWorkingFolder();
  try {
    // The init boots while the rest of outgate is loaded.
    const init = flags.sandbox ? new InitProcess() : undefined;
    const { supervise } = await import('../run/supervise.ts');
    return await supervise(argv, flags, init);
  } catch (error) {
    if (error instanceof UnwritableStore) {
      return notStarted('no record', error.message, 'Make room there, or name another folder with --data.');
    }
    if (error instanceof SandboxError) return notStarted('no sandbox', error.message, error.fix);
    throw error;
  }
}

/** A command line that is refused is a start that failed too. Commander stops at its first fault, so it is read anew. */
function expectRefusedRun(exitCode: number): void {
  if (exitCode === 0) return;
  const options = { data: { type: 'string' }, name: { type: 'string' } } as const;
  const { values } = parseArgs({ options, strict: false });
  const given = (...choices: unknown[]) =>
    choices.find((choice): choice is string => typeof choice === 'string' && choice.trim() !== '');
  const data = given(values.data, process.env.OUTGATE_DATA, dataFlag().defaultValue);
  if (data !== undefined) expectRun(data, given(values.name, process.env.OUTGATE_NAME));
}

export function define(command: Command): void {
  process.on('exit', expectRefusedRun);
  for (const option of runFlags()) command.addOption(option);
  command
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .passThroughOptions()
    .action(async (argv: string[], flags: RunFlags) => {
      process.off('exit', expectRefusedRun);
      // Whoever reads standard error may go away, and the command must keep its network all the same.
      process.stderr.on('error', () => {});
      exitAs(await run(argv, flags));
    });
}
