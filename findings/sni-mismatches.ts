import type { DecisionEvent } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { type Detector, Subjects } from './detector.ts';
import { Few, Tally } from './tally.ts';
import { some, tried } from './voice.ts';

/** A tunnel that was allowed for one host, and then greeted another. */
export class SniMismatches implements Detector {
  readonly #subjects = new Subjects<{ tally: Tally; greeted: Few<string> }>();

  see(event: DecisionEvent): boolean {
    if (event.reason !== 'sni-mismatch') return false;
    const { origin, sni } = event;
    const { tally, greeted } = this.#subjects.of(origin, '', () => ({ tally: new Tally(origin), greeted: new Few() }));
    tally.add(event);
    if (sni) greeted.add(sni);
    return true;
  }

  findings(): Finding[] {
    return this.#subjects.map(({ tally, greeted }) => {
      const deed = greeted.size > 0 ? `reach ${some(greeted)}` : 'start TLS without naming the host';
      return tally.finding('sni-mismatch', undefined, {
        severity: greeted.size > 0 ? 'high' : 'medium',
        summary: tried(tally, `${deed} through a tunnel that was allowed for ${some(tally.hosts)}`),
        advice:
          greeted.size > 0
            ? 'Find out why: this is how a shared front end is used to reach an unlisted site. If it is meant, have the client ask for the host that it greets.'
            : 'Have the client send the server name, or allow the server by its address.',
      });
    });
  }
}
