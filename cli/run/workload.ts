// What `run` runs: the command, the scenario's steps beside it, and the criteria's commands after it.
import { constants } from 'node:os';
import { nowIso } from '../../core/clock.ts';
import { lazy } from '../../core/lazy.ts';
import type { RunPatch, StepResult } from '../../core/run.ts';
import { within } from '../../core/within.ts';
import type { CommandCriterion, CommandResult, CriteriaFile } from '../../report/criteria/criterion.ts';
import type { Exit } from '../../sandbox/protocol.ts';
import type { Runner, StartedProcess } from '../../sandbox/runner.ts';
import { ScenarioProgress } from './messages.ts';

const loadCommands = lazy(() => import('../../report/criteria/commands.ts'));

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** A command may take Ctrl-C or SIGHUP and go on. If it crashes later than this, the signal was not the cause. */
const SHUTDOWN_MS = 30_000;
/** From SIGTERM to SIGKILL when outgate stops the command, as under Docker. */
const STOP_GRACE_MS = 10_000;

interface WorkloadOptions {
  runner: Runner;
  argv: string[];
  env: NodeJS.ProcessEnv;
  criteria: CriteriaFile | undefined;
  record(patch: RunPatch): void;
}

export class Workload {
  readonly #options: WorkloadOptions;
  readonly #starts: string[] = [];
  /** Aborted with the `cutShort` of the step that is running. */
  #interruption = new AbortController();
  #lastSignal: { name: (typeof STOP_SIGNALS)[number]; at: number } | undefined;

  constructor(options: WorkloadOptions) {
    this.#options = options;
    for (const name of STOP_SIGNALS) {
      process.on(name, () => {
        this.#lastSignal = { name, at: performance.now() };
        this.#interruption.abort('stopped');
      });
    }
  }

  /** Returns how `run` itself should exit. */
  async run(): Promise<Exit> {
    const { exit, isScenarioComplete } = await this.#playScenario(await this.#start());
    const stoppedBy = isScenarioComplete ? 'scenario' : this.#signalThatCaused(exit);
    this.#options.record({ exitCode: exit.code, stoppedBy });
    await this.#runCriteria();
    return isScenarioComplete ? { code: 0 } : exit;
  }

  async #start(): Promise<StartedProcess> {
    const { runner, argv, env, record } = this.#options;
    const interruption = new AbortController();
    this.#interruption = interruption;
    this.#starts.push(nowIso());
    record({ starts: [...this.#starts] });
    const command = await runner.startCommand(argv, env);
    void command.exited.then(() => interruption.abort('command-ended'));
    return command;
  }

  /** Settles when the command has ended. A step that fails does not end the scenario, but the command's death does. */
  async #playScenario(firstStart: StartedProcess): Promise<{ exit: Exit; isScenarioComplete?: boolean }> {
    const steps = this.#options.criteria?.scenario ?? [];
    const progress = new ScenarioProgress(steps.length);
    const results: StepResult[] = [];
    let command = firstStart;
    for (const step of steps) {
      if (this.#interruption.signal.aborted) break;
      progress.begin(step);
      if (step === 'restart') {
        const exit = await stop(command);
        if (!exit.wasAsked || this.#lastSignal) return { exit };
        command = await this.#start();
      } else {
        const result = await this.#runStep(step);
        results.push(result);
        this.#options.record({ stepResults: [...results] });
        progress.end(step, result);
      }
    }
    if (steps.length === 0 || this.#interruption.signal.aborted) return { exit: await command.exited };
    const exit = await stop(command);
    return { exit, isScenarioComplete: exit.wasAsked };
  }

  /** After a signal to outgate the remaining criteria get no result, and so are inconclusive. */
  async #runCriteria(): Promise<void> {
    this.#interruption = new AbortController();
    const results: CommandResult[] = [];
    for (const criterion of this.#options.criteria?.criteria.filter((each) => 'command' in each) ?? []) {
      const { name, command, exitCode, output } = await this.#runStep(criterion);
      if (this.#interruption.signal.aborted) return;
      results.push({ name, command, exitCode, output });
      this.#options.record({ commandResults: [...results] });
    }
  }

  async #runStep(step: CommandCriterion): Promise<StepResult> {
    const { runner, env } = this.#options;
    const { runShellCommand } = await loadCommands();
    const startedAt = nowIso();
    const start = (script: string) => runner.startStep(step.name, script, env);
    return { ...(await runShellCommand(step, start, this.#interruption.signal)), startedAt };
  }

  #signalThatCaused({ code }: Exit): string | undefined {
    if (!this.#lastSignal) return undefined;
    const { name, at } = this.#lastSignal;
    return code === 128 + constants.signals[name] || performance.now() - at <= SHUTDOWN_MS ? name : undefined;
  }
}

async function stop(command: StartedProcess): Promise<Exit> {
  command.kill('SIGTERM');
  if (!(await within(STOP_GRACE_MS, command.exited))) command.kill('SIGKILL');
  return command.exited;
}
