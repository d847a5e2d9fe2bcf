import { now, nowIso } from '../core/clock.ts';
import type { ModelCall, ToolCallSpan } from '../core/conversation.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import type { RunPatch } from '../core/run.ts';
import { ThrottledWarning } from '../core/throttled-warning.ts';
import { within } from '../core/within.ts';
import { HEARTBEAT_MS } from './facts.ts';
import { removeRunFiles, UnwritableStore } from './run-files.ts';
import { markStart } from './starts.ts';
import { EventQueue } from './write/event-queue.ts';
import { Outbox, type RecorderOptions } from './write/outbox.ts';

/** How long an event waits when little is going on. */
const QUIET_DELAY_MS = 50;
/** Under load a longer wait folds more events. Each must be on disk within a second, which leaves half for the write. */
const BUSY_DELAY_MS = 500;
const BUSY_DECISIONS = 100;
/** A queue this full is written at once: its events are not folding anyway. */
const EAGER_FULLNESS = 0.1;
const RETRY_MS = 1_000;
/** How long `flush` and `close` wait for a disk that does not answer. */
const DISK_TIMEOUT_MS = 8_000;
/** Sealing reads the whole file, which for a kept run may be many gigabytes. */
const SEAL_TIMEOUT_MS = 10 * 60_000;

/** How the next write was scheduled. A `fixed` one is under way or is a retry, and new events do not reschedule it. */
type Plan = 'heartbeat' | 'soon' | 'fixed';

/** Records one run. Once it is open, no method throws or blocks, whatever happens to the disk. */
export class Recorder implements Required<EventSink> {
  readonly #queue = new EventQueue();
  readonly #outbox: Outbox;
  readonly #losses: ThrottledWarning;
  #writes = Promise.resolve(true);
  #plan: Plan = 'fixed';
  #timer: NodeJS.Timeout | undefined;
  #hasChanges = false;
  #wasBusy = false;
  #closing: Promise<void> | undefined;

  constructor(options: RecorderOptions) {
    this.#outbox = new Outbox(this.#queue, options);
    markStart(this.#outbox.path, options.run.name);
    this.#losses = new ThrottledWarning((count) =>
      options.onTrouble(`Events lost because the store could not take them: ${count}.`),
    );
    this.#schedule('fixed', 0);
  }

  /** Decisions that will never be stored. */
  get dropped(): number {
    return this.#outbox.dropped;
  }

  /** Rejects if the run's file cannot be written, so that `run` starts nothing unrecorded. Only its start marker is then left. */
  async open(): Promise<void> {
    const outbox = this.#outbox;
    outbox.isQuiet = true;
    // After a failed write, retention removes what is past its limits, which may make room for a second try.
    const isWritten = (await this.flush()) || (outbox.failure !== undefined && (await this.flush()));
    if (isWritten) {
      outbox.isQuiet = false;
      return;
    }
    clearTimeout(this.#timer);
    this.#closing = Promise.resolve();
    outbox.giveUp();
    try {
      removeRunFiles(outbox);
    } catch {
      // A folder that cannot be written has no file to remove.
    }
    throw new UnwritableStore(outbox.failure ?? `The disk of ${outbox.path} does not answer.`);
  }

  decision(event: DecisionEvent): void {
    this.#queue.decision(event);
    this.#onChange();
  }

  transferred(event: DecisionEvent, bytesSent: number, bytesReceived: number): void {
    this.#queue.transferred(event, bytesSent, bytesReceived);
    this.#onChange();
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    this.#queue.closed(event, outcome);
    this.#onChange();
  }

  modelCall(call: ModelCall): void {
    this.#queue.modelCall(call);
    this.#onChange();
  }

  /** Replaces what was stored of this call before. */
  toolCall(call: ToolCallSpan): void {
    this.#queue.toolCall(call);
    this.#onChange();
  }

  update(patch: RunPatch): void {
    this.#outbox.change(patch);
    this.#onChange();
  }

  /** Replaces the stored findings. */
  saveFindings(findings: Finding[]): void {
    this.#outbox.change({ findings });
    this.#onChange();
  }

  /** Whether all that was queued before the call can now be read from the store. */
  async flush(): Promise<boolean> {
    return (await within(DISK_TIMEOUT_MS, this.#closing?.then(() => this.dropped === 0) ?? this.#write())) ?? false;
  }

  /** Ends and seals the run. Whatever could not be stored is counted in `dropped`, and reported. */
  close(patch: RunPatch = {}): Promise<void> {
    this.#closing ??= this.#finish(patch);
    return this.#closing;
  }

  async #finish(patch: RunPatch): Promise<void> {
    this.#outbox.change({ endedAt: nowIso(), ...patch });
    clearTimeout(this.#timer);
    const delivery = this.#writes.then(() => this.#outbox.deliverLast());
    const isDelivered = await within(DISK_TIMEOUT_MS, delivery);
    if (isDelivered !== undefined) await within(SEAL_TIMEOUT_MS, this.#outbox.closeFile(isDelivered));
    this.#outbox.giveUp();
    this.#losses.settle(this.dropped);
  }

  #onChange(): void {
    this.#hasChanges = true;
    if (this.#plan === 'fixed') return;
    if (this.#queue.fullness >= EAGER_FULLNESS) this.#schedule('fixed', 0);
    else if (this.#plan === 'heartbeat') {
      // Busy batches end on the half second, since events of different seconds do not fold.
      this.#schedule('soon', this.#wasBusy ? BUSY_DELAY_MS - (now() % BUSY_DELAY_MS) : QUIET_DELAY_MS);
    }
  }

  #schedule(plan: Plan, delayMs: number): void {
    clearTimeout(this.#timer);
    if (this.#closing) return;
    this.#plan = plan;
    this.#timer = setTimeout(() => this.#write(), delayMs).unref();
  }

  #write(): Promise<boolean> {
    this.#writes = this.#writes.then(async () => {
      clearTimeout(this.#timer);
      this.#plan = 'fixed';
      this.#hasChanges = false;
      this.#wasBusy = this.#queue.waiting >= BUSY_DECISIONS;
      const isWritten = await this.#outbox.deliver();
      this.#losses.update(this.dropped);
      if (isWritten) this.#schedule('heartbeat', HEARTBEAT_MS);
      else this.#schedule('fixed', RETRY_MS);
      if (this.#hasChanges) this.#onChange();
      return isWritten;
    });
    return this.#writes;
  }
}
