import type { Histogram, Registry } from 'prom-client';
import type { ModelCall } from '../core/conversation.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import { FINDING_KINDS, type Finding } from '../core/finding.ts';
import { FindingNews } from '../core/finding-news.ts';
import { opensConnection } from '../core/public-event.ts';
import { CATEGORIES, CHANNELS, ORIGINS, REASONS, UPSTREAM_FAILURES, VERDICTS } from '../core/vocabulary.ts';
import { Counts, type Labelled, type LabelSets } from './counts.ts';

const DECISION_LABELS = {
  channel: CHANNELS,
  verdict: VERDICTS,
  origin: ORIGINS,
  category: CATEGORIES,
  reason: REASONS,
};
const CONNECT_SECONDS = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10];
/** prom-client loads at the first scrape, or once this many connect times wait for it. */
const EARLY_CONNECT_TIMES = 10_000;
/** The default of 10 ms would wake an idle process a hundred times a second. */
const EVENT_LOOP_SAMPLE_MS = 100;

type Source = Pick<Counts<LabelSets>, 'labelNames' | 'series'> | (() => number);

/** Numbers that others keep. */
export interface OutsideCounts {
  dropped(): number;
  logDropped?(): number;
  otlpDropped?(): number;
  pendingApprovals?(): number;
}

/** The Prometheus metrics of a run. Every label comes from a closed set, so no client can make the series grow. */
export class Metrics implements Required<EventSink> {
  readonly contentType = 'text/plain; version=0.0.4; charset=utf-8';
  readonly #outside: OutsideCounts;
  readonly #decisions = new Counts(DECISION_LABELS, isUsualDecision);
  readonly #bytes = new Counts({ direction: ['sent', 'received'], origin: ORIGINS } as const);
  readonly #open = new Counts({ origin: ORIGINS });
  readonly #findings = new Counts({ kind: FINDING_KINDS, origin: ORIGINS });
  readonly #reloads = new Counts({ result: ['success', 'failure'] } as const);
  readonly #upstreamErrors = new Counts({ cause: UPSTREAM_FAILURES });
  readonly #modelCalls = new Counts({ result: ['success', 'failure'] } as const);
  readonly #modelTokens = new Counts({ direction: ['input', 'output'] } as const);
  readonly #news = new FindingNews();
  #registry: Promise<Registry> | undefined;
  #connectTimes: Histogram | undefined;
  /** Seconds, kept only until prom-client has loaded. */
  readonly #earlyConnectTimes: number[] = [];

  constructor(outside: OutsideCounts) {
    this.#outside = outside;
  }

  decision(event: DecisionEvent): void {
    this.#decisions.add(event, event.count);
    if (opensConnection(event)) this.#open.add(event);
    else if (event.bytesSent) this.#bytes.add({ direction: 'sent', origin: event.origin }, event.bytesSent);
  }

  transferred({ origin }: DecisionEvent, bytesSent: number, bytesReceived: number): void {
    this.#bytes.add({ direction: 'sent', origin }, bytesSent);
    this.#bytes.add({ direction: 'received', origin }, bytesReceived);
  }

  closed(event: DecisionEvent, { ended, connectMs }: Outcome): void {
    if (opensConnection(event)) this.#open.add(event, -1);
    const cause = UPSTREAM_FAILURES.find((failure) => failure === ended);
    if (cause) this.#upstreamErrors.add({ cause });
    if (connectMs === undefined) return;
    if (this.#connectTimes) this.#connectTimes.observe(connectMs / 1000);
    else if (this.#earlyConnectTimes.push(connectMs / 1000) === EARLY_CONNECT_TIMES) void this.#load();
  }

  modelCall({ succeeded, inputTokens = 0, outputTokens = 0, step }: ModelCall): void {
    if (step !== undefined) return;
    this.#modelCalls.add({ result: succeeded ? 'success' : 'failure' });
    // The counts come from the model's reply, and prom-client throws on a counter that is negative.
    if (inputTokens > 0) this.#modelTokens.add({ direction: 'input' }, inputTokens);
    if (outputTokens > 0) this.#modelTokens.add({ direction: 'output' }, outputTokens);
  }

  findings(snapshot: readonly Finding[]): void {
    for (const finding of this.#news.in(snapshot)) this.#findings.add(finding);
  }

  policyReloaded(result: 'success' | 'failure'): void {
    this.#reloads.add({ result });
  }

  async render(): Promise<string> {
    return (await this.#load()).metrics();
  }

  #load(): Promise<Registry> {
    this.#registry ??= this.#register();
    return this.#registry;
  }

  async #register(): Promise<Registry> {
    const { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } = await import('prom-client');
    const registry = new Registry();
    const registers = [registry];
    const publish = (name: string, help: string, source: Source) => {
      const Kind = name.endsWith('_total') ? Counter : Gauge;
      const labelNames = typeof source === 'function' ? [] : source.labelNames;
      const metric: { reset(): void; inc(labels: Record<string, string>, value: number): void } = new Kind({
        name,
        help,
        labelNames,
        registers,
        collect() {
          metric.reset();
          if (typeof source === 'function') metric.inc({}, source());
          else for (const [labels, value] of source.series()) metric.inc(labels, value);
        },
      });
    };
    const { dropped, logDropped = () => 0, otlpDropped = () => 0, pendingApprovals = () => 0 } = this.#outside;
    publish('outgate_decisions_total', 'Decisions made.', this.#decisions);
    publish('outgate_bytes_total', 'Bytes relayed, as the client sent or received them.', this.#bytes);
    publish('outgate_open_connections', 'Tunnels and HTTP requests under way.', this.#open);
    publish('outgate_pending_approvals', 'Questions that wait for a person.', pendingApprovals);
    publish('outgate_findings_total', 'Findings that appeared, or came back after five quiet minutes.', this.#findings);
    publish('outgate_policy_reloads_total', 'Attempts to reload the policy.', this.#reloads);
    publish('outgate_upstream_errors_total', 'Allowed attempts that failed upstream.', this.#upstreamErrors);
    publish('outgate_model_calls_total', 'Inference requests whose reply was read.', this.#modelCalls);
    publish('outgate_model_tokens_total', 'Tokens, as the replies of models count them.', this.#modelTokens);
    publish('outgate_events_dropped_total', 'Decisions that the store could not take.', dropped);
    publish('outgate_log_lines_dropped_total', 'Log lines that standard output could not take.', logDropped);
    publish('outgate_otlp_records_dropped_total', 'Log records that never reached the collector.', otlpDropped);
    const help = 'Time to connect upstream, observed when the connection ends.';
    this.#connectTimes = new Histogram({
      name: 'outgate_upstream_connect_seconds',
      help,
      buckets: CONNECT_SECONDS,
      registers,
    });
    for (const seconds of this.#earlyConnectTimes.splice(0)) this.#connectTimes.observe(seconds);
    collectDefaultMetrics({ register: registry, eventLoopMonitoringPrecision: EVENT_LOOP_SAMPLE_MS });
    return registry;
  }
}

/** Of the thousands of combinations, those that an alert is likely to watch. */
function isUsualDecision({ channel, verdict, category, reason }: Labelled<typeof DECISION_LABELS>): boolean {
  if (channel !== 'connect' && channel !== 'dns') return false;
  if (verdict === 'allow') return reason === 'listed' && category === 'other';
  if (verdict !== 'deny') return false;
  return category === 'encrypted-dns'
    ? reason === category
    : reason === 'unlisted' && ['other', 'package-registry'].includes(category);
}
