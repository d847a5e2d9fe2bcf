import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { BoundedSet, EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

const MAX_CAUSES = 3;
const MAX_RULES_SHOWN = 3;
const HTTPS_PORT = 443;

interface Refusals {
  group: EventGroup;
  causes: BoundedSet<string>;
  rules: BoundedSet<string>;
}

/** Connections to an allowed host that were refused because they could not be inspected. */
export class NotInspectedDetector implements Detector {
  readonly #context: RunContext;
  readonly #hosts = new Subjects<Refusals>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    const { origin, host, reason, detail } = event;
    if (reason !== 'not-inspected') return false;
    const { group, causes, rules } = this.#hosts.of(origin, host, () => ({
      group: new EventGroup(origin, this.#context),
      causes: new BoundedSet(MAX_CAUSES),
      rules: new BoundedSet(MAX_RULES_SHOWN),
    }));
    group.add(event);
    if (detail) causes.add(detail);
    rules.add(exemptionFor(event));
    return true;
  }

  findings(): Finding[] {
    return this.#hosts.findings(({ group, causes, rules }, subject) =>
      group.finding('not-inspected', subject, {
        severity: 'medium',
        summary: tried(
          group,
          `reach ${listSome(group.hosts)} in a way that cannot be inspected`,
          [...causes].join('; '),
        ),
        advice:
          `To let it through unread, add ${listSome(rules)} under \`allow\`. ` +
          'Request rules and secrets need inspection, so such a host can have neither.',
      }),
    );
  }
}

function exemptionFor({ host, port }: DecisionEvent): string {
  const ports = port === undefined || port === HTTPS_PORT ? '' : `, ports: [${port}]`;
  return `\`- { host: ${host.includes(':') ? `"${host}"` : host}${ports}, inspect: false }\``;
}
