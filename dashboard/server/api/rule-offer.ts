// The allow rule that the detail panel offers for one refused event.
import { isAbsolute } from 'node:path';
import { UsageError } from '../../../core/errors.ts';
import type { DecisionEvent } from '../../../core/event.ts';
import { parseMethod } from '../../../policy/document/read-rules.ts';
import { describeRule, literalPath, type NewRule } from '../../../policy/edit/new-rule.ts';
import { isLocalhost, parseHost } from '../../../policy/host.ts';
import { parsePathPattern } from '../../../policy/requests/path.ts';
import { READS } from '../../../policy/requests/request-filter.ts';
import { needsPrivate, proposeRule } from '../../../report/suggest/advice.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { EventDetail } from '../../api.ts';
import type { ParametersOf } from './parameters.ts';

/**
 * A refused name is never resolved, not even here, because the query itself could carry data out. So only its form can
 * show that it is private: a single label, or a suffix that exists only on private networks.
 */
const PRIVATE_NAME = /^[^.]+$|\.(?:internal|intranet|local|localdomain|lan|corp|home|home\.arpa|svc)$/;

/** An install takes several requests, so a package is allowed by its name and not by one of its paths. */
function requestKeysOf({ method, path, package: named }: DecisionEvent): Partial<NewRule> | undefined {
  // Without `methods`, a rule lets a package be fetched and not published.
  if (named) return { packages: [named.name], methods: method && !READS.includes(method) ? [method] : undefined };
  return method && path?.startsWith('/') ? { methods: [method], paths: [literalPath(path)] } : undefined;
}

/** A client may send a method or a path that no policy accepts, such as a path with `..` or `//` at its start. */
function isWritable({ methods, paths }: Partial<NewRule>): boolean {
  try {
    methods?.forEach(parseMethod);
    paths?.forEach(parsePathPattern);
    return true;
  } catch (error) {
    if (error instanceof UsageError) return false;
    throw error;
  }
}

export function offerRule(
  reader: RunReader,
  event: DecisionEvent,
  choices: ParametersOf<'event'>,
): EventDetail['advice'] {
  if (event.verdict === 'allow') return null;
  const isName = parseHost(event.host)?.kind === 'name' && !isLocalhost(event.host);
  const isKnownPrivate = needsPrivate(event);
  const isPrivate = isKnownPrivate || (isName && (choices.private ?? PRIVATE_NAME.test(event.host)));
  const proposal = proposeRule(event, reader.findings(), { isPrivate });
  if (proposal.kind === 'warning') return proposal;

  const requestKeys = requestKeysOf(event);
  const anyRequest = { ...proposal.rule, client: event.client };
  const rule = { ...anyRequest, ...(!choices.anyRequest && requestKeys) };
  const { policyPath, kind, state } = reader.run();
  if (!isWritable(rule)) {
    const { command } = describeRule(anyRequest, { policyPath });
    const text = `No rule can name this method and path. Correct the client, or allow any request to this port: \`${command}\``;
    return { kind: 'warning', text };
  }
  const described = describeRule(rule, { policyPath, policyText: reader.policyText() });
  const inNewFile = { yaml: `allow:\n${described.yaml}`, position: 'in a new file, `outgate.yaml`' };
  const cautions = [
    proposal.caution,
    rule.paths?.[0]?.includes('*') &&
      'Part of the path was not recorded, so the rule allows anything in its place. Write the real value over the stars to narrow it.',
    rule.packages && "The package's dependencies need rules too, as does any other host that serves its files.",
  ];
  return {
    kind: 'rule',
    ...described,
    ...(policyPath === undefined && inNewFile),
    caution: cautions.filter(Boolean).join(' ') || undefined,
    needsStartFolder: !isAbsolute(policyPath ?? ''),
    appliesAtOnce: kind === 'serve' && state === 'live' && policyPath !== undefined,
    choices: {
      private: isName && !isKnownPrivate ? isPrivate : undefined,
      anyRequest: requestKeys && Boolean(choices.anyRequest),
    },
  };
}
