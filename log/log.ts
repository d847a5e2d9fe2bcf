import type { Writable } from 'node:stream';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding } from '../core/finding.ts';
import { FindingNews } from '../core/finding-news.ts';
import { ThrottledWarning } from '../core/throttled-warning.ts';
import type { LineFormat } from './line-format.ts';
import { LineOutput } from './line-output.ts';
import { printableLines, TEXT_FORMAT } from './text-format.ts';

type Stream = Writable & { isTTY?: boolean };

/** Readable lines on a terminal, and pino's anywhere else. */
export async function openLog(
  run: string,
  output: Stream = process.stdout,
  errors: Stream = process.stderr,
): Promise<Log> {
  const format = output.isTTY ? TEXT_FORMAT : new (await import('./json-format.ts')).JsonFormat(run);
  return new Log(format, output, errors);
}

/** The log of `serve`. It takes over both streams: from here on, neither can block or end the process. */
export class Log implements EventSink {
  readonly #format: LineFormat;
  readonly #output: LineOutput;
  readonly #errors: LineOutput;
  /** With the log sent elsewhere, whoever sits at the terminal should still see warnings. */
  readonly #isWatchedOnErrors: boolean;
  readonly #news = new FindingNews();
  readonly #losses: ThrottledWarning;
  readonly #resolverFailures = new ThrottledWarning((count) =>
    this.warn(
      `The upstream resolver is failing, so allowed names do not resolve (${count} so far). Check --upstream-dns.`,
    ),
  );
  #failedQueries = 0;
  #cause = '';

  constructor(format: LineFormat, output: Stream, errors: Stream) {
    this.#format = format;
    this.#isWatchedOnErrors = errors.isTTY === true && !output.isTTY;
    this.#errors = new LineOutput(errors);
    this.#losses = new ThrottledWarning((count) =>
      this.#writeToErrors(
        `Standard output is losing log lines (${this.#cause}): ${count} so far. Enforcement and the store go on.`,
      ),
    );
    this.#output = new LineOutput(output, (cause) => {
      this.#cause = cause;
      this.#losses.update(this.dropped);
    });
  }

  /** Lines that standard output did not take. */
  get dropped(): number {
    return this.#output.dropped;
  }

  decision(event: DecisionEvent): void {
    const line = this.#format.decision(event);
    if (line) this.#output.write(line);
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    if (outcome.ended === 'resolver-failed') this.#resolverFailures.update(++this.#failedQueries);
    const line = this.#format.closed(event, outcome);
    if (line) this.#output.write(line);
  }

  findings(snapshot: readonly Finding[]): void {
    for (const finding of this.#news.in(snapshot)) this.#output.write(this.#format.finding(finding));
  }

  info(text: string): void {
    this.#output.write(this.#format.notice('info', text));
  }

  warn(text: string): void {
    this.#output.write(this.#format.notice('warn', text));
    if (this.#isWatchedOnErrors || this.dropped > 0) this.#writeToErrors(text);
  }

  async close(): Promise<void> {
    await this.#output.close();
    this.#losses.settle(this.dropped);
    await this.#errors.close();
  }

  #writeToErrors(text: string): void {
    this.#errors.write(`outgate: ${printableLines(text)}\n`);
  }
}
