import { type Logger, levels, pino } from 'pino';
import { now } from '../core/clock.ts';
import type { DecisionEvent, Outcome } from '../core/event.ts';
import { areDuplicates } from '../core/field-access.ts';
import type { Finding } from '../core/finding.ts';
import { isoTime, publicEvent } from '../core/public-event.ts';
import { closingFields, type LineFormat } from './line-format.ts';

const CACHED_CHARACTERS = 2 * 2 ** 20;
const CACHED_PER_HOST = 4;
/** A cache that filled up in vain only makes long-lived garbage, so it is switched off for this many lines. */
const LINES_AFTER_MISSES = 50_000;

/** A decision's line, cut at its time. */
interface Template {
  event: DecisionEvent;
  head: string;
  tail: string;
}

/** pino's lines. Traffic repeats itself, so the line of a duplicate is reused with a new time, at a tenth of the cost. */
export class JsonFormat implements LineFormat {
  readonly #run: string;
  readonly #logger: Logger;
  readonly #templates = new Map<string, Template[]>();
  #cachedCharacters = 0;
  #reuses = 0;
  #linesToPass = 0;
  #line = '';

  constructor(run: string) {
    this.#run = run;
    this.#logger = pino(
      { base: null, timestamp: false },
      {
        write: (line) => {
          this.#line = line;
        },
      },
    );
  }

  decision(event: DecisionEvent): string {
    const time = isoTime(event.time);
    for (const { event: earlier, head, tail } of this.#templates.get(event.host) ?? []) {
      if (earlier.count !== event.count || !areDuplicates(earlier, event)) continue;
      this.#reuses++;
      return head + time + tail;
    }
    const line = this.#format('info', publicEvent(event), 'decision');
    if (this.#linesToPass > 0) this.#linesToPass--;
    else this.#keepTemplate(event, line, time);
    return line;
  }

  /** Every connection has one, and these few plain fields need none of pino's serialisers. */
  closed(event: DecisionEvent, outcome: Outcome): string {
    const fields = JSON.stringify(closingFields(event, outcome)).slice(1, -1);
    return `{"level":${levels.values.info},"time":"${isoTime(now())}",${fields},"msg":"closed"}\n`;
  }

  finding(finding: Finding): string {
    return this.#format('warn', { time: isoTime(now()), run: this.#run, ...finding }, 'finding');
  }

  notice(level: 'info' | 'warn', text: string): string {
    return this.#format(level, { time: isoTime(now()), run: this.#run }, text);
  }

  #keepTemplate(event: DecisionEvent, line: string, time: string): void {
    const timeAt = line.indexOf(`"time":"${time}`) + '"time":"'.length;
    const template = { event, head: line.slice(0, timeAt), tail: line.slice(timeAt + time.length) };
    const others = this.#templates.get(event.host)?.slice(0, CACHED_PER_HOST - 1) ?? [];
    this.#templates.set(event.host, [template, ...others]);
    this.#cachedCharacters += line.length;
    if (this.#cachedCharacters < CACHED_CHARACTERS) return;
    if (this.#reuses < this.#templates.size) this.#linesToPass = LINES_AFTER_MISSES;
    this.#templates.clear();
    this.#cachedCharacters = 0;
    this.#reuses = 0;
  }

  #format(level: 'info' | 'warn', fields: object, message: string): string {
    this.#logger[level](fields, message);
    return this.#line;
  }
}
