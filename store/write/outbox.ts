import { nowIso, readClocks } from '../../core/clock.ts';
import type { RunFacts } from '../../core/run.ts';
import { type Facts, thisProcess } from '../facts.ts';
import { nextRunFilePath } from '../run-files.ts';
import { type EncodedBatch, encodeBatch } from './batch.ts';
import type { EventQueue } from './event-queue.ts';
import type { RetentionLimits } from './retention.ts';
import { WriterLink } from './writer-link.ts';

/** Each try waits briefly for a lock, so together they outlast another program's short transaction. */
const LAST_TRIES = 3;

export interface RecorderOptions {
  directory: string;
  run: RunFacts;
  /** Without it nothing is ever removed. */
  retention?: RetentionLimits;
  /** Gets whole sentences for the operator: failures, recoveries, losses and what retention removed. */
  onTrouble(message: string): void;
}

/** Gets the queue's batches to the writer, and accounts for every decision: stored, still unsaved, or dropped. */
export class Outbox {
  readonly facts: Facts;
  readonly path: string;
  /** Why the last write failed. */
  failure: string | undefined;
  /** Set while the caller deals with a failure itself. */
  isQuiet = false;
  readonly #options: RecorderOptions;
  readonly #queue: EventQueue;
  readonly #link: WriterLink;
  #changedFacts: Partial<Facts> | undefined;
  /** Taken from the queue, and kept until the writer confirms it. */
  #held: { batch: EncodedBatch | undefined; decisions: number } | undefined;
  #batchNumber = 0;
  #stored = 0;
  #lost = 0;

  constructor(queue: EventQueue, options: RecorderOptions) {
    const { directory, retention, run, onTrouble } = options;
    this.facts = { ...run, owner: thisProcess() };
    this.#options = options;
    this.#queue = queue;
    this.path = nextRunFilePath(directory, run);
    this.#link = new WriterLink(
      () => ({ directory, path: this.path, limits: retention, facts: this.facts }),
      onTrouble,
    );
  }

  get dropped(): number {
    return this.#queue.dropped + this.#lost;
  }

  change(patch: Partial<Facts>): void {
    Object.assign(this.facts, patch);
    this.#changedFacts = { ...this.#changedFacts, ...patch };
  }

  /** Whether all that waited at the time of the call is now stored. Calls must not overlap. */
  async deliver(): Promise<boolean> {
    // A batch that failed earlier goes first, since later ones may amend its rows.
    if (this.#held && !(await this.#send())) return false;
    const decisions = this.#queue.waiting;
    const batch = this.#queue.take();
    if (batch || this.#changedFacts) this.#batchNumber++;
    this.#held = { batch: batch && encodeBatch(batch), decisions };
    return this.#send();
  }

  /** `deliver`, with a few tries. */
  async deliverLast(): Promise<boolean> {
    for (let tries = 0; tries < LAST_TRIES; tries++) if (await this.deliver()) return true;
    return false;
  }

  /** A run whose last batch is missing gets no seal. */
  async closeFile(isDelivered: boolean): Promise<void> {
    await this.#link.send(isDelivered ? 'seal' : 'close');
  }

  /** What is still unsaved is lost. */
  giveUp(): void {
    this.#lost += this.#unsaved;
    this.#link.stop();
  }

  get #unsaved(): number {
    return this.#queue.waiting + (this.#held?.decisions ?? 0);
  }

  async #send(): Promise<boolean> {
    const changed = this.#changedFacts;
    this.#changedFacts = undefined;
    const reply = await this.#link.send({
      batch: this.#held?.batch,
      facts: {
        ...changed,
        batch: this.#batchNumber,
        lastSeenAt: nowIso(),
        heartbeat: readClocks(),
        eventsDropped: this.dropped,
        callsDropped: this.#queue.callsDropped,
      },
      droppedIfFailed: this.dropped + this.#unsaved,
    });
    const { directory, onTrouble } = this.#options;
    if (reply.kind === 'gone') {
      onTrouble(
        `This run's file in ${directory} ${reply.message}. A new one starts here; earlier events count as lost.`,
      );
      this.#lost += this.#stored;
      this.#stored = 0;
      this.change(this.facts);
      return false;
    }
    if (reply.kind === 'failed') {
      this.#changedFacts = Object.assign({}, changed, this.#changedFacts);
      const cause = `The store in ${directory} cannot be written: ${reply.message}.`;
      if (!this.failure && !this.isQuiet)
        onTrouble(`${cause} Enforcement goes on, and events wait in memory while there is room.`);
      this.failure = cause;
      return false;
    }
    if (this.failure && !this.isQuiet) onTrouble(`The store in ${directory} is being written again.`);
    this.failure = undefined;
    this.#stored += this.#held?.decisions ?? 0;
    this.#held = undefined;
    return true;
  }
}
