import { isIP } from 'node:net';
import { isLoopback } from '../../core/endpoint.ts';
import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { isLocalhost } from '../../policy/host.ts';
import { registrableDomain } from '../../policy/public-suffix.ts';
import { type Detector, OTHERS, type RunContext, Subjects } from '../detector.ts';
import { EventGroup, MAX_LISTED } from '../event-group.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

/** The evidence of traffic that came from a runtime's tree with no sign of a tool, and so may be the runtime's. */
const MAY_BE_RUNTIME = new Set([
  'own-process',
  'helper-process',
  'long-lived-child',
  'unmarked-child',
  'unclear-timing',
  'inherited-label',
]);

/** What the runtime contacts by itself, where neither the catalogue nor its profile says what for. It comes last. */
export class UnaskedContactDetector implements Detector {
  readonly #context: RunContext;
  readonly #domains = new Subjects<Map<string, EventGroup>>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    const { origin, evidence, category, host, reason } = event;
    if (origin !== 'runtime' && !MAY_BE_RUNTIME.has(evidence)) return false;
    if (category === 'messaging' || reason === 'malformed' || reason === 'limit') return false;
    if (isOnThisMachine(host) || this.#context.behaviours.isNeeded(host) || isAllowedByName(event)) return false;
    const domain = (!isIP(host) && registrableDomain(host)) || host;
    const hosts = this.#domains.of(origin, domain, () => new Map());
    const key = hosts.size < MAX_LISTED || hosts.has(host) ? host : OTHERS;
    const group = hosts.get(key) ?? new EventGroup(origin, this.#context);
    hosts.set(key, group);
    group.add(event);
    return true;
  }

  /** A host may show only later, by the requests inside its tunnel, whether it serves a model. */
  findings(): Finding[] {
    return this.#domains.findings((hosts, domain) => {
      const groups = [...hosts].flatMap(([host, group]) => (this.#context.models.servesModel(host) ? [] : group));
      const [first] = groups;
      return first && describe(EventGroup.join(first.origin, this.#context, groups), domain);
    });
  }
}

function isOnThisMachine(host: string): boolean {
  return isIP(host) ? isLoopback(host) : isLocalhost(host);
}

/** A wildcard or a preset lets a host through without saying that anyone needs it. */
function isAllowedByName({ rule, host, reason }: DecisionEvent): boolean {
  if (reason !== 'listed' || !rule || rule.includes('(preset ')) return false;
  // A rule is written as its host, perhaps with a final dot, and then a port or its place.
  // An IPv6 address has brackets before a port.
  if (!rule.startsWith(host)) return rule.startsWith(`[${host}]`);
  const rest = rule.slice(host.length);
  return rest.startsWith(' ') || rest.startsWith('. ') || (rest.startsWith(':') && !host.includes(':'));
}

function describe(group: EventGroup, subject: string): Finding {
  const keepOut = group.passed > 0 ? 'refuse it with a deny rule' : 'leave it refused';
  const why = group.origin === 'runtime' ? 'nothing says what for' : "it may be the runtime's own doing";
  return group.finding('unasked-contact', subject, {
    severity: raisedIfPassed(group, 'low'),
    summary: tried(group, `reach ${listSome(group.hosts)}`, why),
    advice: `Find out what it is for. If it is needed, allow it by its exact name. If not, turn it off and ${keepOut}.`,
  });
}
