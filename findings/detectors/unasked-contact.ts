import type { DecisionEvent } from '../../core/event.ts';
import type { Finding, FindingKind } from '../../core/finding.ts';
import { type Detector, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, raisedIfPassed, tried } from '../phrases.ts';

interface Contact {
  kind: FindingKind;
  group: EventGroup;
}

/** Telemetry and update checks by the catalogue, and whatever else the runtime's profile says it does unasked. */
export class UnaskedContacts implements Detector {
  readonly #subjects = new Subjects<Contact>();
  readonly #errands: () => EventGroup[];

  /** `errands` are the runtime's behaviours at model providers, which are counted elsewhere and told here. */
  constructor(errands: () => EventGroup[]) {
    this.#errands = errands;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    const { origin, category } = event;
    const listed = category === 'telemetry' ? 'telemetry' : category === 'update' ? 'update-check' : undefined;
    const kind = behaviour && !behaviour.entry.standsFor ? behaviour.entry.kind : listed;
    if (!kind) return false;
    this.#subjects
      .of(origin, behaviour?.subject ?? kind, () => ({ kind, group: new EventGroup(origin, behaviour) }))
      .group.add(event);
    return true;
  }

  findings(): Finding[] {
    const contacts = this.#subjects.map((contact) => ({ ...contact }));
    for (const errand of this.#errands()) {
      const same = contacts.find(({ group }) => group.behaviour?.subject === errand.behaviour?.subject);
      if (same) same.group = new EventGroup('runtime').absorb(same.group).absorb(errand);
      else if (errand.behaviour) contacts.push({ kind: errand.behaviour.entry.kind, group: errand });
    }
    return contacts.map(findingOf);
  }
}

function findingOf({ kind, group }: Contact): Finding {
  const { behaviour } = group;
  const hosts = listSome(group.hosts);
  const [deed, setting] =
    kind === 'telemetry'
      ? [`send telemetry to ${hosts}`, 'telemetry']
      : [`check for updates at ${hosts}`, 'update check'];
  const keepOut = group.passed > 0 ? 'refuse the host with a deny rule' : 'leave the host refused';
  return group.finding(kind, behaviour?.subject, {
    severity: raisedIfPassed(group, 'low'),
    summary:
      behaviour && kind !== 'telemetry' ? tried(group, `reach ${hosts}`, behaviour.description) : tried(group, deed),
    advice: behaviour ? `No off switch is known: ${keepOut}.` : `Turn off the program's ${setting}, or ${keepOut}.`,
  });
}
