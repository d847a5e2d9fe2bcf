import { constants } from 'node:os';
import type { Command } from 'commander';
import { UsageError } from '../../core/errors.ts';
import { InitProcess } from '../../sandbox/init-process.ts';
import type { Exit } from '../../sandbox/protocol.ts';
import { EXIT_NO_SANDBOX, SandboxError } from '../../sandbox/requirements.ts';
import { expectRun, UnwritableStore } from '../../store/run-files.ts';
import { type RunFlags, runFlags } from '../run/flags.ts';

/** A shell tells these from an exit code: it abandons a script whose command died of Ctrl-C. None dumps core. */
const MIRRORED_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'] as const;

function exitAs({ code, signal }: Exit): never {
  const name = MIRRORED_SIGNALS.find((name) => constants.signals[name] === signal);
  // Listeners for `exit` that were added earlier still run, which they would not if the signal came first.
  if (name) process.on('exit', () => process.removeAllListeners(name).kill(process.pid, name));
  process.exit(code);
}

function checkWorkingFolder(): void {
  try {
    process.cwd();
  } catch {
    throw new UsageError('The working folder no longer exists. Start from another.');
  }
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
      const fix = 'Make room there, or name another folder with --data.';
      process.stderr.write(`outgate: no record, so the command was not started: ${error.message}\nFix: ${fix}\n`);
      return { code: EXIT_NO_SANDBOX };
    }
    if (!(error instanceof SandboxError)) throw error;
    process.stderr.write(`outgate: no sandbox, so the command was not started: ${error.message}\nFix: ${error.fix}\n`);
    return { code: EXIT_NO_SANDBOX };
  }
}

export function define(command: Command): void {
  for (const option of runFlags()) command.addOption(option);
  command
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .passThroughOptions()
    .action(async (argv: string[], flags: RunFlags) => {
      // Whoever reads standard error may go away, and the command must keep its network all the same.
      process.stderr.on('error', () => {});
      exitAs(await run(argv, flags));
    });
}
