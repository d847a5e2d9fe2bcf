import { isIPv6 } from 'node:net';
import { type Command, InvalidArgumentError } from 'commander';
import { formatAuthority } from '../../core/endpoint.ts';
import { UsageError } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { REFUSAL_TEXT } from '../../core/text/refusal-text.ts';
import { type Category, ORIGINS, type Origin, type Verdict } from '../../core/vocabulary.ts';
import { spellingAdvice } from '../../policy/files/problem.ts';
import { type Host, parseAuthority, parseHost } from '../../policy/host.ts';
import { type LoadedPolicy, loadPolicy } from '../../policy/load.ts';
import type { Decision, Destination, Policy, Request } from '../../policy/policy.ts';
import { flag, type PolicyFlags, policyFlags } from '../flags.ts';

interface ExplainFlags extends PolicyFlags {
  origin: Origin;
  client?: string;
  resolvesTo?: Host;
  json?: boolean;
}

/** In the fields of an event. */
interface Explanation extends Omit<Decision, 'rule'> {
  rule: string | null;
  host: string;
  port: number | null;
  category: Category;
}

const VERDICT_TEXT: Record<Verdict, string> = {
  allow: 'is allowed',
  deny: 'is refused',
  'would-deny': 'gets through only because the mode is observe',
};

const WEB_URL = /^((?:http|ws)s?):\/\/(?:[^/?#]*@)?([^/?#]*)/i;

export function define(command: Command): void {
  command.argument('<host[:port]>', 'the destination, or a URL; port 443 by default');
  for (const option of policyFlags()) command.addOption(option);
  command
    .addOption(flag('--origin <origin>', 'whose traffic it is').choices(ORIGINS).default('unknown'))
    .addOption(flag('--client <name>', 'which named client asks'))
    .addOption(flag('--resolves-to <address>', 'suppose that the name has this address').argParser(parseAddress))
    .addOption(flag('--json', 'print one JSON object'))
    .action(explain);
}

async function explain(written: string, flags: ExplainFlags): Promise<void> {
  const loaded = await loadPolicy({ ...flags, withoutSecrets: true });
  const { policy } = loaded;
  const { origin, client, resolvesTo } = flags;
  checkClient(client, loaded);
  const destination = parseDestination(written);
  const { verdict, reason, rule } = destination
    ? decide(policy, { ...destination, origin, client }, resolvesTo)
    : policy.refusal('malformed');
  const explanation: Explanation = {
    verdict,
    reason,
    rule: rule ?? null,
    host: destination?.host.text ?? '',
    port: destination?.port ?? null,
    category: destination ? policy.categoryOf(destination.host, destination.port) : 'other',
  };
  if (verdict === 'deny') process.exitCode = 1;
  if (flags.json) return console.log(JSON.stringify(explanation));

  const subject = destination ? formatAuthority(destination.host.text, destination.port) : written;
  const cause = reason === 'listed' ? '' : `: ${REFUSAL_TEXT[reason]}`;
  const name = destination?.host.kind === 'name' ? destination.host.text : undefined;
  const operator = destination && policy.catalog.find(destination.host, destination.port)?.operator;
  const facts = {
    verdict,
    reason,
    rule,
    origin: origin === 'unknown' ? 'unknown (choose with --origin)' : origin,
    client,
    category: operator ? `${explanation.category} (${operator})` : explanation.category,
    dns: name && (policy.decideLookup(name, client).verdict === 'deny' ? 'refused' : 'answered'),
    address: name && verdict !== 'deny' && !resolvesTo && 'checked once the name resolves (try --resolves-to)',
    hint: !destination && 'write one HOST, HOST:PORT or https:// URL',
    policy: loaded.path ?? (loaded.isEmpty ? 'none, so everything is refused' : 'flags only'),
  };
  console.log(printable(`${subject} ${VERDICT_TEXT[verdict]}${cause}.`));
  for (const [label, fact] of Object.entries(facts)) if (fact) console.log(printable(`  ${label.padEnd(9)} ${fact}`));
}

function decide(policy: Policy, request: Request, address: Host | undefined): Decision {
  const decision = policy.decide(request);
  if (decision.verdict === 'deny' || !address || request.host.kind === 'address') return decision;
  return policy.vetAddress(request, address) ?? decision;
}

function parseDestination(text: string): Destination | undefined {
  if (isIPv6(text)) return parseAuthority(`[${text}]`, 443);
  const [, scheme = '', authority = text] = WEB_URL.exec(text) ?? [];
  return parseAuthority(authority, /^(?:http|ws)$/i.test(scheme) ? 80 : 443);
}

function parseAddress(text: string): Host {
  const host = parseHost(text);
  if (host?.kind !== 'address') throw new InvalidArgumentError('Write an IP address.');
  return host;
}

function checkClient(client: string | undefined, { clients }: LoadedPolicy): void {
  const names = clients.map(({ name }) => name);
  if (client === undefined || names.includes(client)) return;
  const advice = names.length > 0 ? spellingAdvice(client, names) : 'It names none.';
  throw new UsageError(`The policy has no client "${client}". ${advice}`);
}
