import type { DecisionEvent, ProcessInfo } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import type { Origin } from '../../core/vocabulary.ts';
import { packageAt } from '../../policy/packages/package-url.ts';
import { commandLine } from '../command-line.ts';
import { type Detector, operatorOf, type RunContext, Subjects } from '../detector.ts';
import { BoundedSet, type Description, EventGroup } from '../event-group.ts';
import { type Install, installOf } from '../installers.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

const PACKAGES_IN_A_SENTENCE = 5;
/** pip, git, git's remote helper; npm, a shell, an install script. */
const INSTALLER_DEPTH = 4;
/** Paths that give a package's newest version, and that no installer asks for. */
const VERSION_PATH = /\/(json\/?|latest(\.json)?|dist-tags)$/;
const VERSION_COMMAND = /^(view|v|info|show|outdated|index|dist-tag|list|search)$/;

const ADVICE: Record<Origin, string> = {
  runtime:
    'Install what it needs beforehand and turn off its on-demand installs. `origin: agent` on a registry rule lets only tools install.',
  agent: 'If its tasks need packages, allow the registry with `origin: agent`. If not, install them beforehand.',
  unknown: 'Find out whether a tool or the runtime is installing: the evidence says what outgate could not see.',
};

/** One origin's traffic to one ecosystem. */
interface Registry {
  installs: EventGroup;
  checks: EventGroup;
  /** DNS queries, tunnels and index requests. They go with the installs, or with the checks where nothing else came. */
  unnamed: EventGroup;
  /** From command lines: what was asked for. */
  asked: BoundedSet<string>;
  /** From URLs, which also show every dependency. */
  fetched: BoundedSet<string>;
  checked: BoundedSet<string>;
  installers: BoundedSet<string>;
}

/** Installs and version checks, known by the installer, the requested package, the catalogue or the profile. */
export class PackageInstallDetector implements Detector {
  readonly #context: RunContext;
  readonly #registries = new Subjects<Registry>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    const { origin, host, category, process } = event;
    const toRegistry = category === 'package-registry';
    const isKnown = behaviour?.entry.kind === 'package-install';
    if (!toRegistry && !isKnown && category !== 'other' && category !== 'update') return false;
    const install = process && installBehind(process, toRegistry);
    if (behaviour && !isKnown && !install && !toRegistry) return false;
    const operator = toRegistry ? operatorOf(host, 'package-registry') : undefined;
    const path = event.path ?? (toRegistry && process ? pathInCommand(process, host) : undefined);
    const wanted = event.package ?? (path && !event.path ? packageAt(path, operator) : undefined);
    // A tunnel to a private mirror shows no ecosystem, and belongs with the requests inside it.
    const ecosystem = operator ?? (toRegistry ? host : undefined) ?? install?.ecosystem ?? wanted?.ecosystem;
    if (!ecosystem && !isKnown) return false;

    const registry = this.#registries.of(origin, ecosystem ?? behaviour?.subject ?? host, () =>
      this.#newRegistry(origin),
    );
    const isCheck = !install && isVersionCheck({ ...event, path, package: wanted }, behaviour);
    const group = isCheck ? registry.checks : install || wanted ? registry.installs : registry.unnamed;
    group.add(event);
    if (behaviour?.entry.kind === (isCheck ? 'update-check' : 'package-install')) group.behaviour ??= behaviour;
    if (wanted) (isCheck ? registry.checked : registry.fetched).add(wanted.name);
    if (install) {
      if (origin === 'runtime') group.behaviour ??= this.#context.behaviours.ofKind('package-install', install.program);
      registry.installers.add(install.program);
      for (const name of install.packages) registry.asked.add(name);
    }
    return true;
  }

  findings(): Finding[] {
    const joined = (origin: Origin, ...groups: EventGroup[]) => EventGroup.join(origin, this.#context, groups);
    return this.#registries.findings((registry, subject) => {
      const { installs, checks, unnamed, checked, fetched } = registry;
      const { origin } = installs;
      // An installer, too, reads a package's versions before it downloads one.
      const onlyChecked = [...checked].filter((name) => !fetched.has(name));
      const hasChecks = checks.count > 0 && (installs.count === 0 || onlyChecked.length > 0);
      const hasInstalls = installs.count > 0 || !hasChecks;
      const found: Finding[] = [];
      if (hasInstalls) {
        const group = joined(origin, installs, unnamed, ...(hasChecks ? [] : [checks]));
        found.push(group.finding('package-install', subject, describeInstall(group, registry)));
      }
      // A tool that looks up a version is doing its work.
      if (hasChecks && origin !== 'agent') {
        const group = hasInstalls ? checks : joined(origin, checks, unnamed);
        found.push(group.finding('update-check', subject, describeCheck(group, onlyChecked)));
      }
      return found;
    });
  }

  #newRegistry(origin: Origin): Registry {
    const group = () => new EventGroup(origin, this.#context);
    const names = () => new BoundedSet<string>();
    const groups = { installs: group(), checks: group(), unnamed: group() };
    return { ...groups, asked: names(), fetched: names(), checked: names(), installers: names() };
  }
}

/** Where a request for metadata is refused, nothing shows whether a download would have followed. */
function isVersionCheck(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
  const { process, path = '', package: wanted, verdict } = event;
  if (wanted?.version !== undefined && !VERSION_PATH.test(path)) return false;
  const command = process && commandLine(process.command);
  if (command && installOf(command) && command.args.some((word) => VERSION_COMMAND.test(word))) return true;
  if (behaviour?.entry.kind === 'update-check') return true;
  return wanted !== undefined && (VERSION_PATH.test(path) || (wanted.ecosystem === 'npm' && verdict !== 'deny'));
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

function describeInstall(group: EventGroup, { asked, fetched, installers }: Registry): Description {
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

function describeCheck(group: EventGroup, packages: string[]): Description {
  const subject = packages.length > 0 ? `of ${listSome(packages, PACKAGES_IN_A_SENTENCE)} ` : '';
  return {
    severity: raisedIfPassed(group, 'low'),
    summary: tried(group, `check for a newer version ${subject}at ${listSome(group.hosts)}`),
    advice: 'Turn off its update check. `origin: agent` on a registry rule keeps the runtime away from the registry.',
    signs: ['nothing was downloaded'],
    packages: packages.length > 0 ? packages : undefined,
  };
}
