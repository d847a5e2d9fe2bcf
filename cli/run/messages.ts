// All that `run` prints of its own. It goes to standard error: standard output is the command's.
import type { PendingApproval } from '../../core/approval.ts';
import type { StepResult } from '../../core/run.ts';
import { formatDuration, formatList, plural } from '../../core/text/format.ts';
import { printable } from '../../core/text/printable.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import type { CommandCriterion } from '../../report/criteria/criterion.ts';
import { unlessDefault } from '../flags.ts';
import { questionNotice } from '../question-text.ts';

const CUT_SHORT = { timeout: 'timed out', 'command-ended': 'lost the command', stopped: 'was stopped' };

export function say(text: string): void {
  process.stderr.write(`outgate: ${printable(text)}\n`);
}

export function announce(
  { path, mode, ruleCount, isEmpty, policy }: LoadedPolicy,
  isolated: boolean,
  dashboard?: string,
): void {
  const source = path ? `policy ${path}` : 'no policy file';
  const enforced = isEmpty ? 'everything is refused' : 'enforcing';
  const effect = mode === 'observe' ? 'observing: unlisted destinations pass' : enforced;
  const inspection = policy.inspect
    ? 'inspecting TLS (--no-inspect turns that off)'
    : 'inspecting TLS only where a rule asks';
  const secrets = policy.secrets.map(({ name }) => name);
  const parts = [
    `${source}${ruleCount > 0 ? `, ${plural(ruleCount, 'rule')}` : ''}, ${effect}`,
    policy.usesInspection ? inspection : isolated && 'TLS is not inspected',
    secrets.length > 0 &&
      `the command gets ${secrets.length > 1 ? 'placeholders' : 'a placeholder'} for ${formatList(secrets)}`,
    !isolated && 'not isolated: clients that ignore the proxy are neither stopped nor seen',
    !isolated && secrets.length > 0 && 'the real values are within its reach',
    dashboard && `dashboard at ${dashboard}`,
  ];
  say(parts.filter(Boolean).join('; '));
}

export function announceCopies(paths: string[]): void {
  if (paths.length === 0) return;
  say(`a secret was found in ${formatList(paths)}: the command sees a read-only copy with the placeholder`);
}

/** Unlike a warning, a question cannot wait for the command to leave the terminal. */
export function announceQuestion(question: PendingApproval, dataDir: string): void {
  say(questionNotice(question, unlessDefault(dataDir)));
}

export function unlistedPort(port: number): string {
  const fix = `To reach the host's, list the port: --allow localhost:${port}`;
  return `The command found no server at localhost:${port}, because the sandbox has a localhost of its own. ${fix}`;
}

/** outgate's warnings while the command runs. Those that are held are printed when it has ended. */
export class Warnings {
  readonly #held = new Set<string>();
  #lastSaid: string | undefined;

  readonly hold = (text: string): void => void this.#held.add(text);

  /** Prints at once, unless standard error is a terminal, on which the command may be drawing. */
  readonly add = (text: string): void => {
    if (process.stderr.isTTY) this.hold(text);
    else if (text !== this.#lastSaid) say(text);
    this.#lastSaid = text;
  };

  release(): void {
    for (const text of this.#held) say(text);
  }
}

/** Shows on a terminal which step of the scenario is running, and how each went. */
export class ScenarioProgress {
  readonly #total: number;
  #number = 0;

  constructor(total: number) {
    this.#total = total;
  }

  begin(step: CommandCriterion | 'restart'): void {
    this.#number++;
    this.#say(step === 'restart' ? 'restarting the command' : `${step.name} ...`);
  }

  end({ name, maxMs }: CommandCriterion, { exitCode, durationMs, cutShort }: StepResult): void {
    const took = formatDuration(durationMs);
    const overTime = maxMs !== undefined && durationMs > maxMs ? `, over its ${formatDuration(maxMs)}` : '';
    const failure = cutShort ? CUT_SHORT[cutShort] : exitCode === null ? 'was killed' : `exited ${exitCode}`;
    this.#say(`${name}: ${exitCode === 0 ? `done in ${took}${overTime}` : `${failure} after ${took}`}`);
  }

  #say(text: string): void {
    if (process.stderr.isTTY) say(`[${this.#number}/${this.#total}] ${text}`);
  }
}
