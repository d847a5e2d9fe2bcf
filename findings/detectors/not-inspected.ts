import { LRUCache } from 'lru-cache';
import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { UNVERIFIED_SERVER } from '../../core/text/refusal-text.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { BoundedSet, EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

const MAX_CAUSES = 3;
const MAX_RULES_SHOWN = 3;
const MAX_CLIENTS = 32;
const REMEMBERED_CLIENTS = 1024;
const HTTPS_PORT = 443;
const TRUST_ADVICE = "If its authority is yours, name that certificate in outgate's `NODE_EXTRA_CA_CERTS`. ";

interface Refusals {
  group: EventGroup;
  causes: BoundedSet<string>;
  rules: BoundedSet<string>;
  clients: BoundedSet<string>;
}

/** Connections to an allowed host that were refused because they could not be inspected. */
export class NotInspectedDetector implements Detector {
  readonly #context: RunContext;
  readonly #hosts = new Subjects<Refusals>();
  /** Pairs of a process and a host between which a request was inspected. */
  readonly #inspected = new LRUCache<string, true>({ max: REMEMBERED_CLIENTS });

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    const { origin, host, reason, detail } = event;
    if (event.channel === 'https' && event.process) this.#inspected.set(clientOf(event), true);
    if (reason !== 'not-inspected') return false;
    const { group, causes, rules, clients } = this.#hosts.of(origin, host, () => ({
      group: new EventGroup(origin, this.#context),
      causes: new BoundedSet(MAX_CAUSES),
      rules: new BoundedSet(MAX_RULES_SHOWN),
      clients: new BoundedSet(MAX_CLIENTS),
    }));
    group.add(event);
    clients.add(clientOf(event));
    if (detail) causes.add(detail);
    rules.add(exemptionFor(event));
    return true;
  }

  findings(): Finding[] {
    return this.#hosts.findings(({ group, causes, rules, clients }, subject) => {
      // A client that accepts the certificate may still open a spare connection and close it unused.
      if (clients.size < MAX_CLIENTS && [...clients].every((client) => this.#inspected.has(client))) return undefined;
      return group.finding('not-inspected', subject, {
        severity: 'medium',
        summary: tried(
          group,
          `reach ${listSome(group.hosts)} in a way that cannot be inspected`,
          [...causes].join('; '),
        ),
        advice:
          ([...causes].some((cause) => cause.endsWith(UNVERIFIED_SERVER)) ? TRUST_ADVICE : '') +
          `To let it through unread, add ${listSome(rules)} under \`allow\`. ` +
          'Request rules and secrets need inspection, so such a host can have neither.',
      });
    });
  }
}

function clientOf({ process, host, port }: DecisionEvent): string {
  return `${process?.pid} ${host} ${port}`;
}

function exemptionFor({ host, port }: DecisionEvent): string {
  const ports = port === undefined || port === HTTPS_PORT ? '' : `, ports: [${port}]`;
  return `\`- { host: ${host.includes(':') ? `"${host}"` : host}${ports}, inspect: false }\``;
}
