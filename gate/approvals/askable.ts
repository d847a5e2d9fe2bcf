import { readStat } from '../../linux/proc.ts';
import { scopeOf } from '../../policy/address-scope.ts';
import { type Host, isLocalhost } from '../../policy/host.ts';
import type { Decision, Policy } from '../../policy/policy.ts';
import type { Resolver } from '../../resolver/resolver.ts';
import { TYPE } from '../../resolver/wire.ts';
import { clientOf } from '../attempt.ts';
import { type DecidableContext, decide, isLiftedByApproval } from '../decide.ts';
import { type Approvals, WEB_PORTS } from './approvals.ts';

/** Names that stand for a private network or a cloud's metadata service, wherever they are resolved. */
const PRIVATE_NAME = /(?:^|\.)(?:internal|local|localdomain|arpa)$|^(?:metadata|instance-data)$|^metadata\.goog$/;
const APPROVED: Decision = { verdict: 'allow', reason: 'approved' };

/**
 * Whether a person may be asked about a refusal. They are asked only where the lack of a rule is all that is wrong, so
 * never about a deny rule, encrypted DNS, or an address that is known to be private.
 */
export function isAskable(
  policy: Policy,
  resolver: Resolver,
  approvals: Approvals,
  context: DecidableContext,
  refusal: Decision,
): boolean {
  const { attempt } = context;
  if (attempt.channel === 'packet' || !isLiftedByApproval(refusal)) return false;
  if (attempt.channel === 'dns' ? attempt.searchSuffix : attempt.tunnel) return false;
  const { host, port } = attempt;
  // After a refusal a client tries the same name under its search list, which is no new question.
  const isRetry = (suffix: string) =>
    host.text.endsWith(`.${suffix}`) && approvals.hasAskedAbout(host.text.slice(0, -suffix.length - 1));
  if (attempt.channel === 'dns' && resolver.searchList.some(isRetry)) return false;
  if (policy.categoryOf(host, port) === 'encrypted-dns') return false;
  if (host.kind === 'name' && (isLocalhost(host.text) || PRIVATE_NAME.test(host.text))) return false;
  const chosen = attempt.channel === 'dns' ? undefined : attempt.originalDestination;
  const addresses = host.kind === 'address' ? [host] : chosen ? [chosen] : knownAddresses(resolver, host);
  if (addresses.length > 0 && addresses.every((address) => scopeOf(address) !== 'public')) return false;
  const isDenied = (port: number): boolean => {
    const request = { host, port, origin: context.attribution.origin, client: clientOf(context) };
    const onAddresses = host.kind === 'name' ? addresses.map((address) => policy.vetAddress(request, address)) : [];
    return [policy.decide(request), ...onAddresses].some((decision) => decision?.reason === 'deny-rule');
  };
  if ((port === undefined ? WEB_PORTS : [port]).some(isDenied)) return false;
  return decide(policy, context, APPROVED).verdict === 'allow';
}

/** A DNS query has no connection whose end would show that its client has left, but its process may have ended. */
export function isAbandonedQuery({ attempt, process }: DecidableContext): boolean {
  return attempt.channel === 'dns' && process !== undefined && (readStat(process.pid)?.hasEnded ?? true);
}

/** The addresses that can be learnt with no query: from the hosts file, or the cache. */
function knownAddresses(resolver: Resolver, { text }: Host): Host[] {
  return [TYPE.A, TYPE.AAAA].flatMap((type) => resolver.known(text, type)?.addresses ?? []);
}
