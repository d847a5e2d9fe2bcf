import type { DecisionEvent, ProcessInfo } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import type { Origin } from '../../core/vocabulary.ts';
import { commandLine } from '../command-line.ts';
import { type Detector, operatorOf, Subjects } from '../detector.ts';
import type { Habit, Habits } from '../habits.ts';
import { Few, Tally, type Telling } from '../tally.ts';
import { raisedIfPassed, some, tried } from '../voice.ts';
import { type Install, installOf } from './installers.ts';
import { packageAt } from './package-url.ts';

const PACKAGES_IN_A_SENTENCE = 5;
/** pip, git, git's remote helper; npm, a shell, an install script. */
const INSTALLER_DEPTH = 4;

const ADVICE: Record<Origin, string> = {
  runtime:
    'Install what it needs beforehand and turn off its on-demand installs. `origin: agent` on a registry rule lets only tools install.',
  agent: 'If its tasks need packages, allow the registry with `origin: agent`. If not, install them beforehand.',
  unknown: 'Run it under `outgate run`, or declare the origin, to learn whether a tool or the runtime is installing.',
};

interface Installs {
  tally: Tally;
  /** From command lines: what was asked for. */
  asked: Few<string>;
  /** From URLs, which also show every dependency. */
  fetched: Few<string>;
  installers: Few<string>;
}

/** Installs, known by the installer behind a connection, the shape of a URL, the catalogue or the runtime's profile. */
export class PackageInstalls implements Detector {
  readonly #habits: Habits;
  readonly #subjects = new Subjects<Installs>();

  constructor(habits: Habits) {
    this.#habits = habits;
  }

  see(event: DecisionEvent, habit: Habit | undefined): boolean {
    const { origin, host, category, process } = event;
    const toRegistry = category === 'package-registry';
    const isHabit = habit?.entry.kind === 'package-install';
    if (!toRegistry && !isHabit && category !== 'other' && category !== 'update') return false;
    const install = process && installBehind(process, toRegistry);
    if (habit && !isHabit && !install) return false;
    const registry = toRegistry ? operatorOf(host, 'package-registry') : undefined;
    const path = event.path ?? (toRegistry && process ? pathInCommand(process, host) : undefined);
    const url = path === undefined ? undefined : packageAt(path, registry ?? install?.ecosystem);
    const ecosystem = registry ?? install?.ecosystem ?? url?.ecosystem;
    if (!ecosystem && !toRegistry && !isHabit) return false;

    const installs = this.#subjects.of(origin, ecosystem ?? habit?.subject ?? host, () => ({
      tally: new Tally(origin),
      asked: new Few(),
      fetched: new Few(),
      installers: new Few(),
    }));
    installs.tally.add(event);
    if (isHabit) installs.tally.habit ??= habit;
    if (url) installs.fetched.add(url.name);
    if (install) {
      if (origin === 'runtime') installs.tally.habit ??= this.#habits.ofKind('package-install', install.program);
      installs.installers.add(install.program);
      for (const name of install.packages) installs.asked.add(name);
    }
    return true;
  }

  findings(): Finding[] {
    return this.#subjects.map((installs, subject) =>
      installs.tally.finding('package-install', subject, tell(installs)),
    );
  }
}

/** The outermost installer wins, since pip starts another pip for build dependencies that nobody asked for. */
function installBehind(process: ProcessInfo, toRegistry: boolean): Install | undefined {
  for (let depth = Math.min(INSTALLER_DEPTH, process.parents.length) - 1; depth >= 0; depth--) {
    const install = installOf(commandLine(process.parents[depth]?.command ?? ''));
    if (install?.action === 'installs') return install;
  }
  const own = installOf(commandLine(process.command));
  if (!own || own.action === 'other') return undefined;
  // Bun runs what it fetched in its own process. The others start a child.
  return own.action === 'runs' && own.program.startsWith('bun') && !toRegistry ? undefined : own;
}

function pathInCommand({ command }: ProcessInfo, host: string): string | undefined {
  const origin = `://${host}/`;
  const url = commandLine(command).args.find((word) => word.includes(origin));
  return url?.slice(url.indexOf(origin) + origin.length - 1).replace(/[?#].*/, '');
}

function tell({ tally, asked, fetched, installers }: Installs): Telling {
  const packages = [...(asked.size > 0 ? asked : fetched)];
  const named = some(packages, PACKAGES_IN_A_SENTENCE);
  const hosts = some(tally.hosts);
  const isRuntime = tally.origin === 'runtime';
  // Of the agent it goes without saying: it acts only once the model has answered.
  const late = isRuntime && tally.phase === 'later' ? ' after start-up' : '';
  const say = (deed: string, because?: string) => tried(tally, deed + late, because);
  let summary: string;
  if (installers.size > 0) summary = say(`install ${named || `packages with ${some(installers)}`}`);
  else if (named) summary = say(`${isRuntime ? 'install' : 'fetch'} ${named} from ${hosts}`);
  else if (tally.habit) summary = say(`reach ${hosts}`, tally.habit.description);
  else summary = say(`reach the package registry at ${hosts}`);
  return {
    severity: { runtime: 'high' as const, agent: 'low' as const, unknown: raisedIfPassed(tally, 'low') }[tally.origin],
    summary,
    advice: ADVICE[tally.origin],
    signs: installers.size > 0 ? [] : ['no installer was seen: it may be an in-process install or a plain download'],
    packages: packages.length > 0 ? packages : undefined,
  };
}
