import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Readable } from 'node:stream';
import { errorMessage } from '../../core/errors.ts';
import { formatDuration } from '../../core/text/format.ts';
import { CommandOutput } from './command-output.ts';
import type { CommandCriterion, CommandResult, Criterion } from './criterion.ts';

/** After the shell exits, a child that it left in the background may hold the pipes open for ever. */
const DRAIN_MS = 250;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

export interface Launch {
  /** Goes before the shell on the command line, to drop privileges or enter a sandbox. */
  prefix?: string[];
  env?: NodeJS.ProcessEnv;
  cwd?: string;
}

const onWindows = process.platform === 'win32';

async function runCommand({ name, command, timeoutMs }: CommandCriterion, launch: Launch): Promise<CommandResult> {
  const { prefix = [], env, cwd } = launch;
  const [program = command, ...args] = onWindows ? [] : [...prefix, '/bin/sh', '-c', command];
  const kill = (): void => {
    if (child.pid !== undefined) process.kill(onWindows ? child.pid : -child.pid, 'SIGKILL');
  };
  // Ctrl-C reaches only outgate's own process group.
  const stopBoth = (signal: NodeJS.Signals): void => {
    kill();
    process.kill(process.pid, signal);
  };
  // Before the command starts, or a signal in between would end outgate alone.
  for (const signal of STOP_SIGNALS) process.once(signal, stopBoth);
  const stopListening = (): void => {
    for (const signal of STOP_SIGNALS) process.off(signal, stopBoth);
  };
  const output = new CommandOutput();
  let child: ChildProcessByStdio<null, Readable, Readable>;
  try {
    // In a process group of its own, so that a time-out also ends what the shell started.
    child = spawn(program, args, {
      env,
      cwd,
      shell: onWindows,
      detached: !onWindows,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
  } catch (error) {
    stopListening();
    output.add(errorMessage(error));
    return { name, command, exitCode: null, output: output.masked() };
  }
  const streams = [child.stdout, child.stderr];
  for (const stream of streams) stream.setEncoding('utf8').on('data', (text: string) => output.add(text));
  child.on('error', (error) => output.add(errorMessage(error)));

  let timer = setTimeout(() => {
    output.add(`\nStopped at its timeout of ${formatDuration(timeoutMs)}.`);
    kill();
  }, timeoutMs);
  const stopWatching = (): void => {
    clearTimeout(timer);
    stopListening();
  };
  child.on('exit', () => {
    stopWatching();
    timer = setTimeout(() => {
      for (const stream of streams) stream.destroy();
    }, DRAIN_MS);
  });
  return new Promise((resolve) => {
    child.on('close', (code) => {
      stopWatching();
      resolve({ name, command, exitCode: child.pid === undefined ? null : code, output: output.masked() });
    });
  });
}

/** Runs the criteria that are commands, one after the other. Never rejects: a command that did not finish has no exit code. */
export async function runCommandCriteria(
  criteria: readonly Criterion[],
  launch: Launch = {},
): Promise<CommandResult[]> {
  const results: CommandResult[] = [];
  for (const criterion of criteria) {
    if ('command' in criterion) results.push(await runCommand(criterion, launch));
  }
  return results;
}
