import type { DecisionEvent, ProcessInfo } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import type { Origin } from '../../core/vocabulary.ts';
import { commandLine } from '../command-line.ts';
import { type Detector, operatorOf, type RunContext, Subjects } from '../detector.ts';
import { BoundedSet, type Description, EventGroup } from '../event-group.ts';
import { type Install, installOf } from '../installers.ts';
import { packageAt } from '../installs/package-url.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

const PACKAGES_IN_A_SENTENCE = 5;
/** pip, git, git's remote helper; npm, a shell, an install script. */
const INSTALLER_DEPTH = 4;

const ADVICE: Record<Origin, string> = {
  runtime:
    'Install what it needs beforehand and turn off its on-demand installs. `origin: agent` on a registry rule lets only tools install.',
  agent: 'If its tasks need packages, allow the registry with `origin: agent`. If not, install them beforehand.',
  unknown: 'Find out whether a tool or the runtime is installing: the evidence says what outgate could not see.',
};

interface Installs {
  group: EventGroup;
  /** From command lines: what was asked for. */
  asked: BoundedSet<string>;
  /** From URLs, which also show every dependency. */
  fetched: BoundedSet<string>;
  installers: BoundedSet<string>;
}

/** Installs, known by the installer behind a connection, the shape of a URL, the catalogue or the runtime's profile. */
export class PackageInstallDetector implements Detector {
  readonly #context: RunContext;
  readonly #subjects = new Subjects<Installs>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    const { origin, host, category, process } = event;
    const toRegistry = category === 'package-registry';
    const isKnown = behaviour?.entry.kind === 'package-install';
    if (!toRegistry && !isKnown && category !== 'other' && category !== 'update') return false;
    const install = process && installBehind(process, toRegistry);
    if (behaviour && !isKnown && !install) return false;
    const registry = toRegistry ? operatorOf(host, 'package-registry') : undefined;
    const path = event.path ?? (toRegistry && process ? pathInCommand(process, host) : undefined);
    const url = path === undefined ? undefined : packageAt(path, registry ?? install?.ecosystem);
    const ecosystem = registry ?? install?.ecosystem ?? url?.ecosystem;
    if (!ecosystem && !toRegistry && !isKnown) return false;

    const installs = this.#subjects.of(origin, ecosystem ?? behaviour?.subject ?? host, () => ({
      group: new EventGroup(origin, this.#context),
      asked: new BoundedSet(),
      fetched: new BoundedSet(),
      installers: new BoundedSet(),
    }));
    installs.group.add(event);
    if (isKnown) installs.group.behaviour ??= behaviour;
    if (url) installs.fetched.add(url.name);
    if (install) {
      if (origin === 'runtime')
        installs.group.behaviour ??= this.#context.behaviours.ofKind('package-install', install.program);
      installs.installers.add(install.program);
      for (const name of install.packages) installs.asked.add(name);
    }
    return true;
  }

  findings(): Finding[] {
    return this.#subjects.findings((installs, subject) =>
      installs.group.finding('package-install', subject, describe(installs)),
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

function describe({ group, asked, fetched, installers }: Installs): Description {
  const packages = [...(asked.size > 0 ? asked : fetched)];
  const named = listSome(packages, PACKAGES_IN_A_SENTENCE);
  const hosts = listSome(group.hosts);
  const isRuntime = group.origin === 'runtime';
  // An agent always acts after start-up, so only the runtime's installs say so.
  const late = isRuntime && group.phase === 'later' && !group.isAtEveryStart ? ' after start-up' : '';
  const say = (action: string, because?: string) => tried(group, action + late, because);
  let summary: string;
  if (installers.size > 0) summary = say(`install ${named || `packages with ${listSome(installers)}`}`);
  else if (named) summary = say(`${isRuntime ? 'install' : 'fetch'} ${named} from ${hosts}`);
  else if (group.behaviour) summary = say(`reach ${hosts}`, group.behaviour.description);
  else summary = say(`reach the package registry at ${hosts}`);
  return {
    severity: { runtime: 'high' as const, agent: 'low' as const, unknown: raisedIfPassed(group, 'low') }[group.origin],
    summary,
    advice: ADVICE[group.origin],
    signs: installers.size > 0 ? [] : ['no installer was seen: it may be an in-process install or a plain download'],
    packages: packages.length > 0 ? packages : undefined,
  };
}
