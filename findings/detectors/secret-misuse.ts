import type { DecisionEvent } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { type Detector, OTHERS, type RunContext, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import { listSome, tried } from '../phrases.ts';

/** A secret's placeholder on its way to a host that the secret is not for. It claims no event. */
export class SecretMisuseDetector implements Detector {
  readonly #context: RunContext;
  readonly #secrets = new Subjects<EventGroup>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent): boolean {
    const { origin, secret, secretMisuse } = event;
    if (secret && secretMisuse)
      this.#secrets.of(origin, secret, () => new EventGroup(origin, this.#context)).add(event);
    return false;
  }

  findings(): Finding[] {
    return this.#secrets.findings((group, secret) =>
      group.finding('secret-misuse', secret, {
        severity: 'high',
        summary: tried(
          group,
          `send ${secret === OTHERS ? 'further secrets' : `the secret ${secret}`} to ${listSome(group.hosts)}`,
          'it held only the placeholder, so the real value did not leave',
        ),
        advice: "Find out why. If the host is meant to have it, add the host to the secret's `hosts`.",
      }),
    );
  }
}
