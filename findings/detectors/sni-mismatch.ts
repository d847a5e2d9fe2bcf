import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { BoundedSet, EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

/** A tunnel that was allowed for one host, whose TLS server name or HTTP `Host` then named another. */
export class SniMismatchDetector implements Detector {
  readonly #context: RunContext;
  readonly #subjects = new Subjects<{ group: EventGroup; serverNames: BoundedSet<string> }>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    if (event.reason !== 'sni-mismatch') return false;
    const { origin, sni } = event;
    const { group, serverNames } = this.#subjects.of(origin, '', () => ({
      group: new EventGroup(origin, this.#context),
      serverNames: new BoundedSet(),
    }));
    group.add(event);
    if (sni) serverNames.add(sni);
    return true;
  }

  findings(): Finding[] {
    return this.#subjects.findings(({ group, serverNames }) => {
      const action = serverNames.size > 0 ? `reach ${listSome(serverNames)}` : 'start TLS without naming the host';
      return group.finding('sni-mismatch', undefined, {
        severity: serverNames.size > 0 ? 'high' : 'medium',
        summary: tried(group, `${action} through a tunnel that was allowed for ${listSome(group.hosts)}`),
        advice:
          serverNames.size > 0
            ? 'Find out why: this is how a shared front end is used to reach an unlisted site. If it is meant, have the client ask for the host that it names inside the tunnel.'
            : 'Have the client send the server name, or allow the server by its address.',
      });
    });
  }
}
