import type { ModelCall, ToolCallSpan } from '../../core/conversation.ts';
import type { DecisionEvent, EventSink, Outcome } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import type { RunPatch } from '../../core/run.ts';
import { FindingTracker } from '../../findings/tracker.ts';
import { Recorder } from '../../store/recorder.ts';
import type { RecorderOptions } from '../../store/write/outbox.ts';

const FINDINGS_INTERVAL_MS = 1000;

export interface Consumer extends EventSink {
  findings?(snapshot: readonly Finding[]): void;
  modelCall?(call: ModelCall): void;
}

/** Hands each event of a run to the store, the findings and every other consumer. */
export class Journal implements Required<EventSink> {
  readonly findings = new FindingTracker();
  readonly #options: RecorderOptions;
  readonly #consumers: Consumer[] = [];
  readonly #notes = new Set<string>();
  #recorder: Recorder | undefined;
  #timer: NodeJS.Timeout | undefined;
  #hasNews = false;
  #publishedFindings = '[]';

  constructor(options: RecorderOptions) {
    this.#options = options;
  }

  /** Decisions that the store could not take. */
  get dropped(): number {
    return this.#recorder?.dropped ?? 0;
  }

  add(consumer: Consumer): void {
    this.#consumers.push(consumer);
  }

  /** Nothing is stored before this or the first event, so a start that fails does not become the latest run. */
  begin(): Recorder {
    this.#timer ??= setInterval(() => this.#publishFindings(), FINDINGS_INTERVAL_MS).unref();
    this.#recorder ??= new Recorder(this.#options);
    return this.#recorder;
  }

  decision(event: DecisionEvent): void {
    this.begin().decision(event);
    this.findings.decision(event);
    this.#hasNews = true;
    for (const consumer of this.#consumers) consumer.decision(event);
  }

  transferred(event: DecisionEvent, bytesSent: number, bytesReceived: number): void {
    this.#recorder?.transferred(event, bytesSent, bytesReceived);
    this.findings.transferred(event, bytesSent);
    this.#hasNews = true;
    for (const consumer of this.#consumers) consumer.transferred?.(event, bytesSent, bytesReceived);
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    this.#recorder?.closed(event, outcome);
    this.findings.closed(event, outcome);
    this.#hasNews = true;
    for (const consumer of this.#consumers) consumer.closed?.(event, outcome);
  }

  modelCall(call: ModelCall): void {
    this.#recorder?.modelCall(call);
    this.findings.modelCall(call);
    this.#hasNews = true;
    for (const consumer of this.#consumers) consumer.modelCall?.(call);
  }

  toolCall(call: ToolCallSpan): void {
    this.#recorder?.toolCall(call);
  }

  update(patch: RunPatch): void {
    if (this.#recorder) this.#recorder.update(patch);
    else Object.assign(this.#options.run, patch);
  }

  /** Adds a sentence on what this run could not see. */
  note(sentence: string): void {
    if (!this.#notes.has(sentence)) this.update({ notes: [...this.#notes.add(sentence)] });
  }

  /** Whether all that has happened so far can now be read from the store. */
  flush(): Promise<boolean> {
    this.#publishFindings();
    return this.begin().flush();
  }

  async close(patch: RunPatch): Promise<void> {
    clearInterval(this.#timer);
    this.#publishFindings();
    await this.#recorder?.close(patch);
  }

  #publishFindings(): void {
    if (!this.#hasNews) return;
    this.#hasNews = false;
    const snapshot = this.findings.snapshot();
    const text = JSON.stringify(snapshot);
    if (text === this.#publishedFindings) return;
    this.#publishedFindings = text;
    this.#recorder?.saveFindings(snapshot);
    for (const consumer of this.#consumers) consumer.findings?.(snapshot);
  }
}
