import type { DecisionEvent } from '../core/event.ts';
import type { Finding, FindingKind } from '../core/finding.ts';
import { type Detector, Subjects } from './detector.ts';
import type { Habit } from './habits.ts';
import { Tally } from './tally.ts';
import { raisedIfPassed, some, tried } from './voice.ts';

interface Contact {
  kind: FindingKind;
  tally: Tally;
}

/** Telemetry and update checks by the catalogue, and whatever else the runtime's profile says it does unasked. */
export class UnaskedContacts implements Detector {
  readonly #subjects = new Subjects<Contact>();
  readonly #errands: () => Tally[];

  /** `errands` are the runtime's habits at model providers, which are counted elsewhere and told here. */
  constructor(errands: () => Tally[]) {
    this.#errands = errands;
  }

  see(event: DecisionEvent, habit: Habit | undefined): boolean {
    const { origin, category } = event;
    const listed = category === 'telemetry' ? 'telemetry' : category === 'update' ? 'update-check' : undefined;
    const kind = habit && !habit.entry.standsFor ? habit.entry.kind : listed;
    if (!kind) return false;
    this.#subjects
      .of(origin, habit?.subject ?? kind, () => ({ kind, tally: new Tally(origin, habit) }))
      .tally.add(event);
    return true;
  }

  findings(): Finding[] {
    const contacts = this.#subjects.map((contact) => ({ ...contact }));
    for (const errand of this.#errands()) {
      const same = contacts.find(({ tally }) => tally.habit?.subject === errand.habit?.subject);
      if (same) same.tally = new Tally('runtime').absorb(same.tally).absorb(errand);
      else if (errand.habit) contacts.push({ kind: errand.habit.entry.kind, tally: errand });
    }
    return contacts.map(findingOf);
  }
}

function findingOf({ kind, tally }: Contact): Finding {
  const { habit } = tally;
  const hosts = some(tally.hosts);
  const [deed, setting] =
    kind === 'telemetry'
      ? [`send telemetry to ${hosts}`, 'telemetry']
      : [`check for updates at ${hosts}`, 'update check'];
  const keepOut = tally.passed > 0 ? 'refuse the host with a deny rule' : 'leave the host refused';
  return tally.finding(kind, habit?.subject, {
    severity: raisedIfPassed(tally, 'low'),
    summary: habit && kind !== 'telemetry' ? tried(tally, `reach ${hosts}`, habit.description) : tried(tally, deed),
    advice: habit ? `No off switch is known: ${keepOut}.` : `Turn off the program's ${setting}, or ${keepOut}.`,
  });
}
