import { isAfter, type Moment } from '../../linux/proc.ts';

/** Only the first counts. The others stand ready in case it is withdrawn. */
const MAX_DOUBTS = 8;

/** When one runtime's model first answered. An agent cannot have acted before that. */
export class ModelClock {
  answered: Moment | undefined;
  /** What was answered was a prompt, and not just a request that may have been for a list of models. */
  isSettled = false;
  /** Replies that may have been the answer, or only a session ticket. */
  readonly #doubts = new Set<Moment>();

  /** Before this, the model had not answered for certain. */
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
