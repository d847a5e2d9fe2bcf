import { hashOf } from '../../attribution/tools/words.ts';
import type { DecisionEvent, Outcome } from '../../core/event.ts';
import type { Finding } from '../../core/finding.ts';
import { formatDuration, plural } from '../../core/text/format.ts';
import { type Ending, perOrigin, UPSTREAM_FAILURES } from '../../core/vocabulary.ts';
import { type Detector, type RunContext, Subjects } from '../detector.ts';
import { EventGroup } from '../event-group.ts';
import type { KnownBehaviour } from '../known-behaviours.ts';
import { listSome, SUBJECT, when } from '../phrases.ts';

/** A client that waits out a 20 s time-out is still retrying. One that comes back every half minute is on a schedule. */
const MAX_GAP_MS = 25_000;
/** pip's six tries take 7.5 s. */
const SLOW_STORM = { attempts: 5, ms: 3000 };
const FAST_STORM_ATTEMPTS = 20;
/** A power of two, so that a mask picks the slot. */
const STREAK_SLOTS = 1024;
const SLOW_ENOUGH_TO_HURT_MS = 10_000;
/** A stream that is reset after minutes of work was not minutes of waiting. */
const FAILED_ATTEMPTS = new Set<Ending>(UPSTREAM_FAILURES.filter((ending) => ending !== 'upstream-reset'));

/** Attempts at one host and port that follow each other closely. A scan of its ports is no retry. */
interface Streak {
  first: DecisionEvent;
  lastAt: number;
  attempts: number;
  storm: Storm | undefined;
}

interface Storm {
  group: EventGroup;
  costMs: number;
}

/** The same destination tried again and again in vain, and the time from the first try to the last. */
export class RetryStormDetector implements Detector {
  readonly #context: RunContext;
  /** Slots by a hash of the destination, where the newer streak wins: a flood of distinct names costs one store each. */
  readonly #streaks = perOrigin(() => new Array<Streak | undefined>(STREAK_SLOTS));
  readonly #storms = new Subjects<Storm>();

  constructor(context: RunContext) {
    this.#context = context;
  }

  see(event: DecisionEvent, behaviour: KnownBehaviour | undefined): boolean {
    if (event.verdict === 'deny') this.#countFailure(event, behaviour, event.time);
    return false;
  }

  closed(event: DecisionEvent, { ended, durationMs }: Outcome): void {
    if (!FAILED_ATTEMPTS.has(ended)) return;
    this.#countFailure(event, this.#context.behaviours.behind(event), event.time + durationMs);
  }

  /** An attempt that was refused, or that failed upstream at `endedAt`. */
  #countFailure(event: DecisionEvent, behaviour: KnownBehaviour | undefined, endedAt: number): void {
    const { host, port, origin, queryType } = event;
    // One look-up sends several types of query, of which only one counts as an attempt.
    if (queryType === 'AAAA' || queryType === 'HTTPS') return;
    const slot = (hashOf(host) + (port ?? 0)) & (STREAK_SLOTS - 1);
    let streak = this.#streaks[origin][slot];
    if (streak?.first.host !== host || streak.first.port !== port || event.time - streak.lastAt > MAX_GAP_MS) {
      streak = { first: event, lastAt: event.time, attempts: 0, storm: undefined };
      this.#streaks[origin][slot] = streak;
    }
    const waitedMs = Math.max(0, endedAt - streak.lastAt);
    streak.lastAt += waitedMs;
    if (streak.storm) {
      streak.storm.costMs += waitedMs;
    } else {
      const attempts = streak.attempts + event.count;
      const spanMs = streak.lastAt - streak.first.time;
      if (attempts < FAST_STORM_ATTEMPTS && (attempts < SLOW_STORM.attempts || spanMs < SLOW_STORM.ms)) {
        streak.attempts = attempts;
        return;
      }
      streak.storm = this.#storms.of(origin, host, () => ({
        group: new EventGroup(origin, this.#context, behaviour),
        costMs: 0,
      }));
      streak.storm.costMs += spanMs;
      streak.storm.group.add(streak.first, streak.attempts);
    }
    streak.storm.group.add(event);
  }

  findings(): Finding[] {
    return this.#storms.findings(({ group, costMs }, subject) => {
      const attempts = plural(group.count, group.passed > 0 ? 'failed attempt' : 'refused attempt');
      const finding = group.finding('retry-storm', subject, {
        severity: costMs >= SLOW_ENOUGH_TO_HURT_MS ? 'medium' : 'low',
        summary: `${SUBJECT[group.origin]} spent ${formatDuration(costMs)} retrying ${listSome(group.hosts)}${when(group)}, in ${attempts}.`,
        advice:
          group.passed > 0
            ? 'The policy allows it, but it cannot be reached: look at the upstream failures.'
            : 'Allow the destination if it is needed. If not, turn off what wants it: retrying never changes a refusal.',
      });
      return { ...finding, costMs };
    });
  }
}
