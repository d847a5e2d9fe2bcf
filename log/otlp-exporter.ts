import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { type IOtlpExportDelegate, OTLPExporterError } from '@opentelemetry/otlp-exporter-base';
import { convertLegacyHttpOptions, createOtlpHttpExportDelegate } from '@opentelemetry/otlp-exporter-base/node-http';
import { JsonLogsSerializer, LogsExporterMetricsHelper, ProtobufLogsSerializer } from '@opentelemetry/otlp-transformer';
import { detectResources, envDetector, type Resource, resourceFromAttributes } from '@opentelemetry/resources';
import { now } from '../core/clock.ts';
import { errorMessage } from '../core/errors.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { FindingNews } from '../core/finding-news.ts';
import { ThrottledWarning } from '../core/throttled-warning.ts';
import { within } from '../core/within.ts';
import { closingFields } from './line-format.ts';
import type { OtlpSettings } from './otlp-settings.ts';

/** Tens of thousands of records. */
const QUEUE_CHARACTERS = 12 * 2 ** 20;
/** Encoded, this is well under the request size that collectors take by default. */
const BATCH_CHARACTERS = 2 ** 18;
const LINGER_MS = 500;
/** OpenTelemetry retries a request until its time-out. In a longer outage, the batch is offered again this often. */
const OUTAGE_PAUSE_MS = 30_000;
const CLOSE_MS = 2_000;

const SEVERITY_NUMBERS = { INFO: 9, WARN: 13 };
const SCOPE = { name: 'outgate' };
const ENCODINGS = {
  'http/json': { serializer: JsonLogsSerializer, contentType: 'application/json' },
  'http/protobuf': { serializer: ProtobufLogsSerializer, contentType: 'application/x-protobuf' },
};

type LogRecord = Parameters<typeof JsonLogsSerializer.serializeRequest>[0][number];

interface QueuedRecord {
  time: number;
  severity: keyof typeof SEVERITY_NUMBERS;
  body: 'decision' | 'closed' | 'finding';
  /** As JSON, which gives the record a size and frees the objects that it came from. */
  attributes: string;
}

export interface OtlpOptions {
  run: string;
  onTrouble(message: string): void;
}

/** Sends decisions, endings and findings to a collector as OTLP logs. They wait out an outage while there is room. */
export class OtlpExporter implements EventSink {
  /** Records that will never reach the collector. */
  dropped = 0;
  readonly #collector: string;
  readonly #options: OtlpOptions;
  readonly #resource: Resource;
  readonly #client: IOtlpExportDelegate<LogRecord[]>;
  readonly #news = new FindingNews();
  readonly #losses: ThrottledWarning;
  readonly #closing = new AbortController();
  readonly #queue: QueuedRecord[] = [];
  #characters = 0;
  #sending: Promise<void> | undefined;
  #isFailing = false;

  constructor(settings: OtlpSettings, options: OtlpOptions) {
    this.#collector = `The OTLP collector at ${settings.url.origin}`;
    this.#options = options;
    const own = { 'service.name': 'outgate', 'service.instance.id': options.run, 'host.name': hostname() };
    this.#resource = resourceFromAttributes(own).merge(detectResources({ detectors: [envDetector] }));
    this.#client = createClient(settings, (rejected) => this.#lose(rejected));
    this.#losses = new ThrottledWarning((count) =>
      options.onTrouble(`Records that never reached the OTLP collector: ${count}.`),
    );
  }

  decision(event: DecisionEvent): void {
    this.#add(event.time, event.verdict === 'allow' ? 'INFO' : 'WARN', 'decision', { ...event, time: undefined });
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    this.#add(now(), 'INFO', 'closed', closingFields(event, outcome));
  }

  findings(snapshot: readonly Finding[]): void {
    for (const finding of this.#news.in(snapshot))
      this.#add(now(), 'WARN', 'finding', { run: this.#options.run, ...finding });
  }

  /** Makes one last attempt, and counts what is left. */
  async close(timeoutMs = CLOSE_MS): Promise<void> {
    this.#closing.abort();
    if (this.#sending) await within(timeoutMs, this.#sending);
    this.dropped += this.#queue.splice(0).length;
    this.#losses.settle(this.dropped);
  }

  #add(time: number, severity: QueuedRecord['severity'], body: QueuedRecord['body'], fields: object): void {
    if (this.#characters >= QUEUE_CHARACTERS) return void this.#lose(1);
    const attributes = JSON.stringify(fields);
    this.#queue.push({ time, severity, body, attributes });
    this.#characters += attributes.length;
    this.#sending ??= this.#sendAll();
  }

  async #sendAll(): Promise<void> {
    await this.#pause(LINGER_MS);
    while (this.#queue.length > 0) {
      const isLastTry = this.#closing.signal.aborted;
      const batch = this.#nextBatch();
      const error = await this.#send(batch);
      this.#reportChange(error);
      const isRefused = error instanceof OTLPExporterError && error.code !== undefined;
      if (error && !isRefused) {
        if (isLastTry) break;
        await this.#pause(OUTAGE_PAUSE_MS);
        continue;
      }
      const settled = this.#queue.splice(0, batch.length);
      for (const { attributes } of settled) this.#characters -= attributes.length;
      if (isRefused) this.#lose(settled.length);
    }
    this.#sending = undefined;
  }

  #nextBatch(): QueuedRecord[] {
    let characters = 0;
    const last = this.#queue.findIndex(({ attributes }) => {
      characters += attributes.length;
      return characters >= BATCH_CHARACTERS;
    });
    return this.#queue.slice(0, last + 1 || undefined);
  }

  /** Yields the error, if there was one. */
  #send(batch: QueuedRecord[]): Promise<Error | undefined> {
    const records = batch.map((record) => toLogRecord(record, this.#resource));
    return new Promise((resolve) => this.#client.export(records, ({ error }) => resolve(error)));
  }

  /** Cut short by `close`. */
  async #pause(delayMs: number): Promise<void> {
    await sleep(delayMs, undefined, { signal: this.#closing.signal, ref: false }).catch(() => {});
  }

  #reportChange(error: Error | undefined): void {
    if (this.#isFailing === (error !== undefined)) return;
    this.#isFailing = !this.#isFailing;
    const news = error ? `is not taking records: ${errorMessage(error)}` : 'takes records again';
    this.#options.onTrouble(`${this.#collector} ${news}.`);
  }

  #lose(records: number): void {
    this.dropped += records;
    this.#losses.update(this.dropped);
  }
}

/** Built as OpenTelemetry's ready-made exporters are. Those keep to themselves how many records a collector rejected. */
function createClient({ url, protocol }: OtlpSettings, onRejected: (records: number) => void) {
  const { serializer, contentType } = ENCODINGS[protocol];
  const counting: typeof serializer = {
    serializeRequest: serializer.serializeRequest,
    deserializeResponse(data) {
      const response = serializer.deserializeResponse(data);
      const rejected = Number(response.partialSuccess?.rejectedLogRecords);
      if (rejected > 0) onRejected(rejected);
      return response;
    },
  };
  const options = convertLegacyHttpOptions({ url: url.href }, 'LOGS', 'v1/logs', { 'Content-Type': contentType });
  return createOtlpHttpExportDelegate(
    options,
    counting,
    'otlp_http_log_exporter',
    LogsExporterMetricsHelper,
    undefined,
  );
}

function toLogRecord({ time, severity, body, attributes }: QueuedRecord, resource: Resource): LogRecord {
  const hrTime: LogRecord['hrTime'] = [Math.floor(time / 1000), (time % 1000) * 1e6];
  return {
    hrTime,
    hrTimeObserved: hrTime,
    severityNumber: SEVERITY_NUMBERS[severity],
    severityText: severity,
    eventName: `outgate.${body}`,
    body,
    // A lone surrogate is not UTF-8, and a strict collector would refuse the whole batch for it.
    attributes: JSON.parse(attributes, (_, value) =>
      typeof value === 'string' ? value.replace(/\p{Cs}/gu, '\ufffd') : value,
    ),
    droppedAttributesCount: 0,
    resource,
    instrumentationScope: SCOPE,
  };
}
