import type { Profile } from '../attribution/profile.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding, FindingKind, Severity } from '../core/finding.ts';
import { type Ending, UPSTREAM_FAILURES } from '../core/vocabulary.ts';
import type { Detector } from './detector.ts';
import { DnsTunnels } from './dns-tunnels.ts';
import { FallbackDiscovery } from './fallback-discovery.ts';
import { Habits } from './habits.ts';
import { PackageInstalls } from './installs/package-installs.ts';
import { RetryStorms } from './retry-storms.ts';
import { SecondModels } from './second-models.ts';
import { SniMismatches } from './sni-mismatches.ts';
import { UnaskedContacts } from './unasked-contacts.ts';

const SEVERITIES: Severity[] = ['high', 'medium', 'low'];
/** Within a severity. */
const WORST_KIND_FIRST: FindingKind[] = [
  'dns-tunnel',
  'sni-mismatch',
  'package-install',
  'encrypted-dns',
  'outside-resolver',
  'fallback-address',
  'second-model',
  'telemetry',
  'update-check',
  'retry-storm',
];
const FAILURES = new Set<Ending>(UPSTREAM_FAILURES);

/** Groups the events of a run into findings as they happen, in bounded memory. */
export class FindingTracker implements EventSink {
  readonly #habits = new Habits();
  readonly #tunnels = new DnsTunnels();
  readonly #storms = new RetryStorms();
  readonly #models = new SecondModels(this.#habits);
  /** The first to account for an event has it. A tunnel or a storm is a pattern on top of that. */
  readonly #detectors: Detector[] = [
    new SniMismatches(),
    new FallbackDiscovery(),
    this.#models,
    new PackageInstalls(this.#habits),
    new UnaskedContacts(() => this.#models.errands()),
  ];

  /** Names a runtime that is running, so that its findings carry its off switches. */
  useProfile(profile: Profile): void {
    this.#habits.learn(profile);
  }

  decision(event: DecisionEvent): void {
    // A stranger at the port is neither the agent nor its runtime.
    if (event.host === '' || event.searchSuffix !== undefined || event.reason === 'unauthenticated') return;
    const habit = this.#habits.behind(event);
    for (const detector of this.#detectors) if (detector.see(event, habit)) break;
    this.#tunnels.see(event);
    if (event.verdict === 'deny') this.#storms.inVain(event, habit);
  }

  transferred(event: DecisionEvent, bytesSent: number): void {
    this.#models.sent(event, bytesSent);
  }

  closed(event: DecisionEvent, { ended, durationMs }: Outcome): void {
    // A stream that breaks after minutes of work was not minutes of waiting.
    if (!FAILURES.has(ended) || ended === 'upstream-reset') return;
    this.#storms.inVain(event, this.#habits.behind(event), event.time + durationMs);
  }

  /** Every finding so far, worst first. */
  snapshot(): Finding[] {
    return [...this.#detectors, this.#tunnels, this.#storms]
      .flatMap((detector) => detector.findings())
      .sort(worstFirst);
  }
}

function worstFirst(a: Finding, b: Finding): number {
  return (
    SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    WORST_KIND_FIRST.indexOf(a.kind) - WORST_KIND_FIRST.indexOf(b.kind) ||
    b.count - a.count
  );
}
