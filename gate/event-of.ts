import { now } from '../core/clock.ts';
import type { DecisionEvent } from '../core/event.ts';
import type { Decision } from '../policy/policy.ts';
import { clientOf, type RequestContext } from './attempt.ts';
import { maskPath } from './mask-path.ts';

/** The one place where events are made. Nothing raw gets past it: a path is masked before any consumer sees it. */
export function eventOf(run: string, context: RequestContext, decision: Decision): DecisionEvent {
  const { caller, attempt, attribution } = context;
  const { request } = attempt;
  const isEncryptedDns = decision.reason === 'encrypted-dns' || request?.isDoh;
  return {
    time: now(),
    run,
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
    process: caller.process?.info,
    count: attempt.count ?? 1,
    client: clientOf(context),
    source: caller.source,
    method: request?.method ?? attempt.method,
    path: request && maskPath(request.target),
    queryType: attempt.queryType,
    searchSuffix: attempt.searchSuffix,
    sni: attempt.sni,
    detail: attempt.detail,
    startup: attribution.startup,
    tool: attribution.tool,
  };
}
