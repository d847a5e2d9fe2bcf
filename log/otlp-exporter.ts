import { setTimeout as sleep } from 'node:timers/promises';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { FindingNews } from '../core/finding-news.ts';
import { ThrottledWarning } from '../core/throttled-warning.ts';
import { within } from '../core/within.ts';
import { closingFields } from './closing-fields.ts';
import { logRecord, logsRequest } from './otlp-encoding.ts';
import { post } from './otlp-post.ts';
import type { OtlpSettings } from './otlp-settings.ts';

/** About ten thousand records. */
const QUEUE_CHARACTERS = 12 * 2 ** 20;
/** Well under the request size that collectors take by default. */
const BATCH_CHARACTERS = 2 ** 20;
const LINGER_MS = 500;
const FIRST_RETRY_MS = 500;
const LAST_RETRY_MS = 30_000;
const CLOSE_MS = 3_000;

export interface OtlpOptions {
  run: string;
  onTrouble(message: string): void;
}

/** Sends decisions, endings and findings to a collector as OTLP logs. They wait out an outage while there is room. */
export class OtlpExporter implements EventSink {
  /** Records that will never reach the collector. */
  dropped = 0;
  readonly #settings: OtlpSettings;
  readonly #options: OtlpOptions;
  readonly #news = new FindingNews();
  readonly #losses: ThrottledWarning;
  readonly #closing = new AbortController();
  readonly #queue: string[] = [];
  #characters = 0;
  #sending: Promise<void> | undefined;
  #isFailing = false;

  constructor(settings: OtlpSettings, options: OtlpOptions) {
    this.#settings = { ...settings, resource: { 'service.instance.id': options.run, ...settings.resource } };
    this.#options = options;
    this.#losses = new ThrottledWarning((count) =>
      options.onTrouble(`Records that never reached the OTLP collector: ${count}.`),
    );
  }

  decision(event: DecisionEvent): void {
    this.#add(event.time, event.verdict === 'allow' ? 'INFO' : 'WARN', 'decision', { ...event, time: undefined });
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    this.#add(Date.now(), 'INFO', 'closed', closingFields(event, outcome));
  }

  findings(snapshot: readonly Finding[]): void {
    for (const finding of this.#news.in(snapshot))
      this.#add(Date.now(), 'WARN', 'finding', { run: this.#options.run, ...finding });
  }

  /** Makes one last attempt, and counts what is left. */
  async close(): Promise<void> {
    this.#closing.abort();
    if (this.#sending) await within(CLOSE_MS, this.#sending);
    this.dropped += this.#queue.splice(0).length;
    this.#losses.settle(this.dropped);
  }

  #add(...record: Parameters<typeof logRecord>): void {
    if (this.#characters >= QUEUE_CHARACTERS) return void this.#lose(1);
    const text = logRecord(...record);
    this.#queue.push(text);
    this.#characters += text.length;
    this.#sending ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    let retryMs = FIRST_RETRY_MS;
    await this.#pause(LINGER_MS);
    while (this.#queue.length > 0) {
      const isLastTry = this.#closing.signal.aborted;
      const { records, characters } = this.#nextBatch();
      const delivery = await post(this.#settings, logsRequest(this.#settings.resource, records));
      this.#tellOfChange(delivery.kind === 'accepted' ? undefined : delivery.cause);
      if (delivery.kind === 'retry') {
        if (isLastTry) break;
        // The jitter keeps a fleet from returning to a recovering collector in step.
        await this.#pause(Math.min(LAST_RETRY_MS, Math.max(delivery.afterMs, retryMs * (0.5 + Math.random()))));
        retryMs = Math.min(LAST_RETRY_MS, retryMs * 2);
        continue;
      }
      retryMs = FIRST_RETRY_MS;
      this.#characters -= characters;
      const { length } = this.#queue.splice(0, records.length);
      this.#lose(delivery.kind === 'accepted' ? Math.min(delivery.rejected, length) : length);
    }
    this.#sending = undefined;
  }

  #nextBatch(): { records: string[]; characters: number } {
    const batch = { records: [] as string[], characters: 0 };
    for (const record of this.#queue) {
      if (batch.characters >= BATCH_CHARACTERS) break;
      batch.records.push(record);
      batch.characters += record.length;
    }
    return batch;
  }

  /** Cut short by `close`. */
  async #pause(delayMs: number): Promise<void> {
    await sleep(delayMs, undefined, { signal: this.#closing.signal, ref: false }).catch(() => {});
  }

  #tellOfChange(failure: string | undefined): void {
    if (this.#isFailing === (failure !== undefined)) return;
    this.#isFailing = !this.#isFailing;
    const collector = `The OTLP collector at ${this.#settings.url.origin}`;
    this.#options.onTrouble(
      failure ? `${collector} is not taking records: ${failure}.` : `${collector} takes records again.`,
    );
  }

  #lose(records: number): void {
    this.dropped += records;
    this.#losses.update(this.dropped);
  }
}
