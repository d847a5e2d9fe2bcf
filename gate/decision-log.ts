import { now } from '../core/clock.ts';
import type { DecisionEvent, EventSink } from '../core/event.ts';
import { maskPath } from '../core/text/mask-path.ts';
import type { Decision } from '../policy/policy.ts';
import { clientOf, type RequestContext } from './attempt.ts';
import { Challenges } from './challenges.ts';

export interface Denial {
  event: DecisionEvent;
  /** The client may try again with a token. */
  challenge: boolean;
}

/** The one place where events are made. A path loses its secrets here, before any consumer sees it. */
export class DecisionLog {
  readonly sink: Required<EventSink>;
  readonly challenges = new Challenges((event) => this.sink.decision(event));
  readonly #run: string;
  readonly #hideSecrets: (text: string) => string;

  constructor(run: string, sink: Required<EventSink>, hideSecrets: (text: string) => string) {
    this.#run = run;
    this.sink = sink;
    this.#hideSecrets = hideSecrets;
  }

  record(context: RequestContext, decision: Decision): DecisionEvent {
    const event = this.eventOf(context, decision);
    this.sink.decision(event);
    return event;
  }

  deny(context: RequestContext, decision: Decision): Denial {
    const { identity } = context;
    const challenge = decision.reason === 'unauthenticated' && !identity.admitted && identity.challenge;
    return { event: this.record(context, decision), challenge };
  }

  /** Refuses a new attempt. A client that has shown no token yet may still answer the challenge. */
  denyOrChallenge(context: RequestContext, decision: Decision): Denial {
    const { identity, caller, attempt } = context;
    const mayRetry = !identity.admitted && identity.challenge && caller.token === undefined;
    if (!mayRetry || (attempt.channel !== 'connect' && attempt.channel !== 'http')) return this.deny(context, decision);
    const event = this.eventOf(context, decision);
    this.challenges.hold(context, event);
    return { event, challenge: true };
  }

  /** Makes an event without recording it. The compiler requires a line here for every field that an event has. */
  eventOf(context: RequestContext, decision: Decision): DecisionEvent {
    const { caller, attempt, attribution, secret } = context;
    const { request } = attempt;
    const isEncryptedDns = decision.reason === 'encrypted-dns' || request?.isDoh;
    return {
      time: now(),
      run: this.#run,
      channel: attempt.channel,
      verdict: decision.verdict,
      reason: decision.reason,
      rule: decision.rule,
      host: attempt.host?.text ?? '',
      port: attempt.port,
      address: attempt.address,
      protocol: attempt.protocol,
      origin: attribution.origin,
      evidence: attribution.evidence,
      category: isEncryptedDns ? 'encrypted-dns' : (attribution.category ?? context.category),
      process: context.process,
      count: attempt.count ?? 1,
      client: clientOf(context),
      source: caller.source,
      method: request?.method ?? attempt.method,
      path: request && maskPath(this.#hideSecrets(request.target)),
      queryType: attempt.queryType,
      searchSuffix: attempt.searchSuffix,
      sni: attempt.sni,
      detail: attempt.detail ? this.#hideSecrets(attempt.detail) : decision.detail,
      startup: attribution.startup,
      tool: attribution.tool,
      package: context.package,
      secret: secret?.name,
      secretMisuse: secret?.isMisuse || undefined,
      step: attribution.step,
      bytesSent: attempt.bytesSent,
    } satisfies Record<keyof DecisionEvent, unknown>;
  }
}
