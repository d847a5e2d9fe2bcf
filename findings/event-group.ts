import { describeEvidence } from '../attribution/evidence.ts';
import type { DecisionEvent } from '../core/event.ts';
import type { Finding, FindingKind, Severity } from '../core/finding.ts';
import { clip } from '../core/text/format.ts';
import type { Origin } from '../core/vocabulary.ts';
import type { KnownBehaviour } from './known-behaviours.ts';

/** A finding is read by a person: past this many hosts or packages, the events tell the rest. */
export const MAX_LISTED = 32;
const MAX_EVIDENCE = 3;
const MAX_COMMAND_SHOWN = 200;

/** The part of a finding that its kind decides. */
export interface Description {
  severity: Severity;
  summary: string;
  /** What to do where the runtime's profile knows no off switch. */
  advice: string;
  /** What shows the behaviour. */
  signs?: readonly string[];
  hosts?: string[];
  packages?: string[];
}

/** A set that keeps its first members and ignores the rest. */
export class BoundedSet<Item> extends Set<Item> {
  readonly #most: number;

  constructor(most = MAX_LISTED) {
    super();
    this.#most = most;
  }

  override add(item: Item): this {
    return this.size < this.#most ? super.add(item) : this;
  }
}

/** What the events behind one finding have in common. Its size does not grow with their number. */
export class EventGroup {
  readonly hosts = new BoundedSet<string>();
  readonly origin: Origin;
  /** The runtime's known behaviour that this is a case of. */
  behaviour: KnownBehaviour | undefined;
  count = 0;
  firstAt = Number.POSITIVE_INFINITY;
  lastAt = 0;
  readonly #evidence = new BoundedSet<string>(MAX_EVIDENCE);
  readonly #commands = new BoundedSet<string>(MAX_EVIDENCE);
  #connections = 0;
  #passedConnections = 0;
  #passedLookups = 0;
  #atStartup = 0;
  #afterStartup = 0;

  readonly #run: { starts: number };
  readonly #starts = new Set<number>();

  constructor(origin: Origin, run: { starts: number }, behaviour?: KnownBehaviour) {
    this.#run = run;
    this.origin = origin;
    this.behaviour = behaviour;
  }

  static join(origin: Origin, run: { starts: number }, groups: readonly EventGroup[]): EventGroup {
    return groups.reduce((all, group) => all.absorb(group), new EventGroup(origin, run));
  }

  /** An answered DNS query gets nothing through if the connection that follows it is refused. */
  get passed(): number {
    return this.#connections > 0 ? this.#passedConnections : this.#passedLookups;
  }

  get passedAll(): boolean {
    return this.#passedConnections + this.#passedLookups === this.count;
  }

  /** Left out where it is not known when the model first answered. */
  get phase(): 'startup' | 'both' | 'later' | undefined {
    if (this.#atStartup > 0) return this.#afterStartup > 0 ? 'both' : 'startup';
    return this.#afterStartup > 0 ? 'later' : undefined;
  }

  /** The command was started more than once, and this happened each time. */
  get isAtEveryStart(): boolean {
    return this.#run.starts > 1 && this.#starts.size === this.#run.starts;
  }

  add(event: DecisionEvent, count = event.count): void {
    const passed = event.verdict === 'deny' ? 0 : count;
    this.count += count;
    this.#starts.add(this.#run.starts);
    if (event.channel === 'dns') this.#passedLookups += passed;
    else {
      this.#connections += count;
      this.#passedConnections += passed;
    }
    if (event.startup) this.#atStartup++;
    else if (event.startup === false || event.origin === 'agent' || this.#atStartup > 0) this.#afterStartup++;
    this.firstAt = Math.min(this.firstAt, event.time);
    this.lastAt = Math.max(this.lastAt, event.time);
    if (event.host) this.hosts.add(event.host);
    this.#evidence.add(event.evidence);
    if (event.process) this.#commands.add(event.process.command);
  }

  /** Takes in all that another group has seen. */
  absorb(other: EventGroup): this {
    this.behaviour ??= other.behaviour;
    this.count += other.count;
    this.firstAt = Math.min(this.firstAt, other.firstAt);
    this.lastAt = Math.max(this.lastAt, other.lastAt);
    this.#connections += other.#connections;
    this.#passedConnections += other.#passedConnections;
    this.#passedLookups += other.#passedLookups;
    this.#atStartup += other.#atStartup;
    this.#afterStartup += other.#afterStartup;
    for (const start of other.#starts) this.#starts.add(start);
    for (const host of other.hosts) this.hosts.add(host);
    for (const evidence of other.#evidence) this.#evidence.add(evidence);
    for (const command of other.#commands) this.#commands.add(command);
    return this;
  }

  finding(kind: FindingKind, subject: string | undefined, description: Description): Finding {
    const { origin, behaviour, phase } = this;
    return {
      key: [kind, origin, subject].filter(Boolean).join('/'),
      kind,
      origin,
      severity: description.severity,
      count: this.count,
      passed: this.passed,
      hosts: description.hosts ?? [...this.hosts],
      summary: description.summary,
      fix: behaviour?.fix ?? description.advice,
      firstAt: new Date(this.firstAt).toISOString(),
      lastAt: new Date(this.lastAt).toISOString(),
      evidence: [
        ...[...this.#evidence].map(asClause),
        ...[...this.#commands].map((command) => `made by ${asCode(command)}`),
        ...(description.signs ?? []),
        ...(behaviour ? [`known from its profile: ${behaviour.description}`] : []),
      ],
      offSwitches: behaviour?.offSwitches,
      packages: description.packages,
      startup: phase && phase !== 'later',
      everyStart: this.isAtEveryStart || undefined,
    };
  }
}

function asClause(evidence: string): string {
  const { strength, sentence } = describeEvidence(evidence);
  const clause = sentence.charAt(0).toLowerCase() + sentence.slice(1).replace(/\.$/, '');
  return strength === 'none' ? clause : `${clause} (${strength})`;
}

/** A backtick of the agent's would end the mark early, and let the rest pass for our words. */
function asCode(command: string): string {
  return `\`${clip(command, MAX_COMMAND_SHOWN).replaceAll('`', "'")}\``;
}
