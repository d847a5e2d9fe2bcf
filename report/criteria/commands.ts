// Runs the shell command of a criterion or of a scenario's step, within its time limit.
import { finished } from 'node:stream/promises';
import { maskCommand } from '../../attribution/process/mask.ts';
import { errorMessage } from '../../core/errors.ts';
import type { StepResult } from '../../core/run.ts';
import { formatDuration } from '../../core/text/format.ts';
import { within } from '../../core/within.ts';
import type { StepProcess } from '../../sandbox/runner.ts';
import { startShell } from '../../sandbox/unconfined.ts';
import type { CommandCriterion, CommandResult, Criterion, SuppliedCriteria } from './criterion.ts';
import { loadCriteria } from './load.ts';
import { storedCommand } from './masking.ts';

/** After the shell exits, a child that it left in the background may hold the pipes open for ever. */
const DRAIN_MS = 250;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** The end of the output says why a command failed; a report has no room for more. */
const KEPT_CHARACTERS = 2000;
/** More is scanned than is kept, since a secret is recognised by the text before it. */
const SCANNED_CHARACTERS = 16_000;
const PRIVATE_KEY = /(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----)[\s\S]*?(?=-----END |$)/g;

/** The end of what a command prints. It is stored and goes into reports, so its secrets are masked. */
class CommandOutput {
  #tail = '';
  #isCut = false;

  add(text: string): void {
    const whole = this.#tail + text;
    this.#isCut ||= whole.length > SCANNED_CHARACTERS;
    this.#tail = whole.slice(-SCANNED_CHARACTERS);
  }

  masked(): string {
    // The first line is dropped if it was cut, because a secret in it can no longer be recognised by its key.
    const wholeLines = this.#isCut ? this.#tail.replace(/^[^\n]*/, '…') : this.#tail;
    const lines = wholeLines.replace(PRIVATE_KEY, '$1 *** ').split('\n');
    return lines
      .map((line) => maskCommand([line]))
      .join('\n')
      .trim()
      .slice(-KEPT_CHARACTERS);
  }
}

/**
 * Never rejects: a command that did not finish has no exit code. Aborting `interruption` kills the command, and its
 * reason becomes `cutShort`.
 */
export async function runShellCommand(
  { name, command, timeoutMs }: CommandCriterion,
  start: (script: string) => Promise<StepProcess>,
  interruption: AbortSignal,
): Promise<Omit<StepResult, 'startedAt'>> {
  const output = new CommandOutput();
  const subject = { name, command: storedCommand(command) };
  let shell: StepProcess;
  try {
    shell = await start(command);
  } catch (error) {
    output.add(errorMessage(error));
    return { ...subject, exitCode: null, output: output.masked(), durationMs: 0 };
  }
  const began = performance.now();
  for (const stream of shell.output) stream.setEncoding('utf8').on('data', (text: string) => output.add(text));
  const drained = Promise.allSettled(shell.output.map((stream) => finished(stream)));

  let cutShort: StepResult['cutShort'];
  const kill = (cause: StepResult['cutShort']): void => {
    cutShort ??= cause;
    shell.kill('SIGKILL');
  };
  const interrupt = (): void => kill(interruption.reason);
  const timer = setTimeout(kill, timeoutMs, 'timeout');
  interruption.addEventListener('abort', interrupt);
  if (interruption.aborted) interrupt();
  const { code, signal } = await shell.exited;
  const durationMs = Math.round(performance.now() - began);
  clearTimeout(timer);
  interruption.removeEventListener('abort', interrupt);

  await within(DRAIN_MS, drained);
  if (cutShort === 'timeout') output.add(`\nStopped at its timeout of ${formatDuration(timeoutMs)}.`);
  // A server that the command left in the background goes on, and would die of a closed pipe.
  for (const stream of shell.output) stream.removeAllListeners('data').unref();
  const exitCode = signal === undefined && !cutShort ? code : null;
  return { ...subject, exitCode, output: output.masked(), durationMs, cutShort };
}

/** Runs the criteria that are commands on this machine, one after the other. */
export async function runCommandCriteria(criteria: readonly Criterion[]): Promise<CommandResult[]> {
  const interruption = new AbortController();
  // Ctrl-C reaches only outgate's own process group, and the shell has another.
  const stopBoth = (signal: NodeJS.Signals): void => {
    interruption.abort('stopped');
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) process.once(signal, stopBoth);
  const results: CommandResult[] = [];
  for (const criterion of criteria.filter((each) => 'command' in each)) {
    const { durationMs, cutShort, ...result } = await runShellCommand(criterion, startShell, interruption.signal);
    results.push(result);
  }
  for (const signal of STOP_SIGNALS) process.off(signal, stopBoth);
  return results;
}

/** Loads a file that the user named, and runs its commands. Criteria that come from the store never run a command. */
export async function supplyCriteria(path: string): Promise<SuppliedCriteria> {
  const file = loadCriteria(path);
  return { ...file, commandResults: await runCommandCriteria(file.criteria) };
}
