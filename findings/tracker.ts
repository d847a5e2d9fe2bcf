import type { Profile } from '../attribution/profile.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding, FindingKind, Severity } from '../core/finding.ts';
import { type Ending, UPSTREAM_FAILURES } from '../core/vocabulary.ts';
import type { Detector } from './detector.ts';
import { DnsTunnels } from './detectors/dns-tunnel.ts';
import { FallbackDiscovery } from './detectors/fallback-discovery.ts';
import { PackageInstalls } from './detectors/package-install.ts';
import { RetryStorms } from './detectors/retry-storm.ts';
import { SecondModels } from './detectors/second-model.ts';
import { SniMismatches } from './detectors/sni-mismatch.ts';
import { UnaskedContacts } from './detectors/unasked-contact.ts';
import { KnownBehaviours } from './known-behaviours.ts';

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
  readonly #behaviours = new KnownBehaviours();
  readonly #tunnels = new DnsTunnels();
  readonly #storms = new RetryStorms();
  readonly #models = new SecondModels(this.#behaviours);
  /** The first to account for an event has it. A tunnel or a storm is a pattern on top of that. */
  readonly #detectors: Detector[] = [
    new SniMismatches(),
    new FallbackDiscovery(),
    this.#models,
    new PackageInstalls(this.#behaviours),
    new UnaskedContacts(() => this.#models.errands()),
  ];

  /** Names a runtime that is running, so that its findings carry its off switches. */
  useProfile(profile: Profile): void {
    this.#behaviours.learn(profile);
  }

  decision(event: DecisionEvent): void {
    // A stranger at the port is neither the agent nor its runtime.
    if (event.host === '' || event.searchSuffix !== undefined || event.reason === 'unauthenticated') return;
    const behaviour = this.#behaviours.behind(event);
    for (const detector of this.#detectors) if (detector.see(event, behaviour)) break;
    this.#tunnels.see(event);
    if (event.verdict === 'deny') this.#storms.inVain(event, behaviour);
  }

  transferred(event: DecisionEvent, bytesSent: number): void {
    this.#models.sent(event, bytesSent);
  }

  closed(event: DecisionEvent, { ended, durationMs }: Outcome): void {
    // A stream that breaks after minutes of work was not minutes of waiting.
    if (!FAILURES.has(ended) || ended === 'upstream-reset') return;
    this.#storms.inVain(event, this.#behaviours.behind(event), event.time + durationMs);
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
