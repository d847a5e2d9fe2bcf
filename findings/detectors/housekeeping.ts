import type { DecisionEvent } from '../../core/event.ts';
import type { Finding, FindingKind } from '../../core/finding.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

const MAX_PATHS = 16;
const KIND_BY_CATEGORY: Partial<Record<string, FindingKind>> = { telemetry: 'telemetry', update: 'update-check' };

interface Housekeeping {
  kind: FindingKind;
  events: EventGroup;
  /** Connections to model providers, by host. Those to the main model turn out to be model calls. */
  atProviders: Map<string, EventGroup>;
  paths: Map<string, { host: string; path: string }>;
}

/** Telemetry and update checks by their category, and whatever else the runtime's profile says it does unasked. */
export class HousekeepingDetector implements Detector {
  readonly #context: RunContext;
  readonly #subjects = new Subjects<Housekeeping>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    const { origin, category, host, path } = event;
    const kind = behaviour && !behaviour.entry.standsFor ? behaviour.entry.kind : KIND_BY_CATEGORY[category];
    if (!kind) return false;
    const newGroup = () => new EventGroup(origin, this.#context, behaviour);
    const { events, atProviders, paths } = this.#subjects.of(origin, behaviour?.subject ?? kind, () => ({
      kind,
      events: newGroup(),
      atProviders: new Map(),
      paths: new Map(),
    }));
    if (category === 'model' && !atProviders.has(host)) atProviders.set(host, newGroup());
    ((category === 'model' && atProviders.get(host)) || events).add(event);

    const { models, behaviours } = this.#context;
    if (path && (behaviour?.entry.paths.length || models.has(host) || behaviours.isNeeded(host))) {
      for (const pattern of behaviour?.entry.paths.length ? behaviour.entry.paths : [path]) {
        if (paths.size < MAX_PATHS) paths.set(host + pattern, { host, path: pattern });
      }
    }
    return true;
  }

  findings(): Finding[] {
    const mainHost = this.#context.models.main?.host;
    return this.#subjects.findings(({ kind, events, atProviders, paths }) => {
      const all = new EventGroup(events.origin, this.#context).absorb(events);
      for (const [host, group] of atProviders) if (host !== mainHost) all.absorb(group);
      return all.count > 0 ? describe(kind, all, [...paths.values()]) : undefined;
    });
  }
}

function describe(kind: FindingKind, group: EventGroup, paths: NonNullable<Finding['paths']>): Finding {
  const { behaviour } = group;
  const hosts = listSome(group.hosts);
  const [action, setting] =
    kind === 'telemetry'
      ? [`send telemetry to ${hosts}`, 'telemetry']
      : [`check for updates at ${hosts}`, 'update check'];
  const target = paths.length > 0 ? 'path' : 'host';
  const keepOut = group.passed > 0 ? `refuse the ${target} with a deny rule` : `leave the ${target} refused`;
  const finding = group.finding(kind, behaviour?.subject, {
    severity: raisedIfPassed(group, 'low'),
    summary:
      behaviour && kind !== 'telemetry' ? tried(group, `reach ${hosts}`, behaviour.description) : tried(group, action),
    advice: behaviour ? `No off switch is known: ${keepOut}.` : `Turn off the program's ${setting}, or ${keepOut}.`,
  });
  return { ...finding, paths: paths.length > 0 ? paths : undefined };
}
