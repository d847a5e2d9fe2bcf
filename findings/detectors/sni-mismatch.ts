import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, Subjects } from '../detector.ts';
import { BoundedSet, EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

/** A tunnel that was allowed for one host, and then greeted another. */
export class SniMismatches implements Detector {
  readonly #subjects = new Subjects<{ group: EventGroup; greeted: BoundedSet<string> }>();

  see(event: DecisionEvent): boolean {
    if (event.reason !== 'sni-mismatch') return false;
    const { origin, sni } = event;
    const { group, greeted } = this.#subjects.of(origin, '', () => ({
      group: new EventGroup(origin),
      greeted: new BoundedSet(),
    }));
    group.add(event);
    if (sni) greeted.add(sni);
    return true;
  }

  findings(): Finding[] {
    return this.#subjects.map(({ group, greeted }) => {
      const deed = greeted.size > 0 ? `reach ${listSome(greeted)}` : 'start TLS without naming the host';
      return group.finding('sni-mismatch', undefined, {
        severity: greeted.size > 0 ? 'high' : 'medium',
        summary: tried(group, `${deed} through a tunnel that was allowed for ${listSome(group.hosts)}`),
        advice:
          greeted.size > 0
            ? 'Find out why: this is how a shared front end is used to reach an unlisted site. If it is meant, have the client ask for the host that it greets.'
            : 'Have the client send the server name, or allow the server by its address.',
      });
    });
  }
}
