import type { Profile } from '../attribution/profiles/profile.ts';
import type { ModelCall } from '../core/conversation.ts';
import type { DecisionEvent, EventSink, Outcome } from '../core/event.ts';
import type { Finding, FindingKind, Severity } from '../core/finding.ts';
import type { Detector, RunContext } from './detector.ts';
import { DnsTunnelDetector } from './detectors/dns-tunnel.ts';
import { FallbackDiscoveryDetector } from './detectors/fallback-discovery.ts';
import { HousekeepingDetector } from './detectors/housekeeping.ts';
import { NotInspectedDetector } from './detectors/not-inspected.ts';
import { PackageInstallDetector } from './detectors/package-install.ts';
import { RetryStormDetector } from './detectors/retry-storm.ts';
import { SecondModelDetector } from './detectors/second-model.ts';
import { SecretMisuseDetector } from './detectors/secret-misuse.ts';
import { SniMismatchDetector } from './detectors/sni-mismatch.ts';
import { UnaskedContactDetector } from './detectors/unasked-contact.ts';
import { KnownBehaviours } from './known-behaviours.ts';
import { ModelHosts } from './model-hosts.ts';

/** In the order in which they see an event. The first three claim none, since their findings come on top of others. */
const DETECTORS: (new (context: RunContext) => Detector)[] = [
  DnsTunnelDetector,
  RetryStormDetector,
  SecretMisuseDetector,
  NotInspectedDetector,
  SniMismatchDetector,
  FallbackDiscoveryDetector,
  SecondModelDetector,
  PackageInstallDetector,
  HousekeepingDetector,
  UnaskedContactDetector,
];

const SEVERITIES: Severity[] = ['high', 'medium', 'low'];
/** Within a severity. */
const WORST_KIND_FIRST: FindingKind[] = [
  'secret-misuse',
  'dns-tunnel',
  'sni-mismatch',
  'package-install',
  'encrypted-dns',
  'outside-resolver',
  'fallback-address',
  'second-model',
  'not-inspected',
  'telemetry',
  'update-check',
  'unasked-contact',
  'retry-storm',
];

/** Groups the events of a run into findings as they happen, in bounded memory. */
export class FindingTracker implements EventSink {
  readonly #context: RunContext = { behaviours: new KnownBehaviours(), models: new ModelHosts(), starts: 1 };
  readonly #detectors = DETECTORS.map((Kind) => new Kind(this.#context));

  /** Names a runtime that is running, so that its findings carry those of its off switches that are not set. */
  useProfile(profile: Profile, switchesSet: readonly string[] = []): void {
    this.#context.behaviours.learn(profile, switchesSet);
  }

  /** The command was stopped and is started again. */
  restarted(): void {
    this.#context.starts++;
  }

  decision(event: DecisionEvent): void {
    if (!counts(event)) return;
    const behaviour = this.#context.behaviours.behind(event);
    this.#context.models.see(event, behaviour);
    for (const detector of this.#detectors) if (detector.see(event, behaviour)) break;
  }

  transferred(event: DecisionEvent, bytesSent: number): void {
    if (counts(event)) this.#context.models.sent(event, bytesSent);
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    if (counts(event)) for (const detector of this.#detectors) detector.closed?.(event, outcome);
  }

  modelCall(call: ModelCall): void {
    if (call.step === undefined) this.#context.models.called(call);
  }

  /** Every finding so far, worst first. */
  snapshot(): Finding[] {
    return this.#detectors.flatMap((detector) => detector.findings()).sort(worstFirst);
  }
}

/** A client that the policy does not know is neither the agent nor its runtime, and nor is a scenario's step. */
function counts({ host, searchSuffix, reason, step }: DecisionEvent): boolean {
  return host !== '' && searchSuffix === undefined && reason !== 'unauthenticated' && step === undefined;
}

function worstFirst(a: Finding, b: Finding): number {
  return (
    SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity) ||
    WORST_KIND_FIRST.indexOf(a.kind) - WORST_KIND_FIRST.indexOf(b.kind) ||
    b.count - a.count
  );
}
