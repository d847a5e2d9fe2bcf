import { isAfter, type Moment } from '../../linux/proc.ts';

/** Only the earliest doubt counts, and the others are kept in case that one is withdrawn. */
const MAX_DOUBTS = 8;

/** When one runtime's model first answered. An agent cannot have acted before that. */
export class ModelClock {
  answered: Moment | undefined;
  /** The answered request was a prompt for certain, and not one that may have asked for a list of models. */
  isSettled = false;
  /** Replies that may have been the answer, or only a session ticket. */
  readonly #doubts = new Set<Moment>();

  /** The earliest moment at which the model may have answered. */
  get earliest(): Moment | undefined {
    let earliest = this.answered;
    for (const doubt of this.#doubts) if (!earliest || isAfter(earliest, doubt)) earliest = doubt;
    return earliest;
  }

  start(moment: Moment): void {
    this.answered ??= moment;
  }

  settle(moment: Moment): void {
    if (this.isSettled) return;
    if (this.answered) this.#doubts.add(this.answered);
    this.answered = moment;
    this.isSettled = true;
  }

  doubt(moment: Moment): void {
    if (this.#doubts.size < MAX_DOUBTS) this.#doubts.add(moment);
  }

  withdraw(moment: Moment): void {
    this.#doubts.delete(moment);
  }
}
