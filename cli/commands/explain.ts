import { isIPv6 } from 'node:net';
import { type Command, InvalidArgumentError } from 'commander';
import { formatAuthority } from '../../core/endpoint.ts';
import { printable, printableJson } from '../../core/text/printable.ts';
import { REFUSAL_TEXT } from '../../core/text/refusal-text.ts';
import { ORIGINS, type Origin, type Verdict } from '../../core/vocabulary.ts';
import { stricter } from '../../gate/decide.ts';
import { checkClient } from '../../policy/document/contents.ts';
import { parseMethod } from '../../policy/document/read-rules.ts';
import { type Host, parseAuthority, parseHost } from '../../policy/host.ts';
import { type LoadedPolicy, loadPolicy } from '../../policy/load.ts';
import type { Decision, Inspection, Policy, Request } from '../../policy/policy.ts';
import { otherSpellingsOf } from '../../policy/rules/rule-index.ts';
import { isDoh } from '../../proxy/http/doh.ts';
import { flag, type PolicyFlags, policyFlags } from '../flags.ts';

interface ExplainFlags extends PolicyFlags {
  origin: Origin;
  client?: string;
  method?: string;
  resolvesTo?: Host;
  json?: boolean;
}

const VERDICT_TEXT: Record<Verdict, string> = {
  allow: 'is allowed',
  deny: 'is refused',
  'would-deny': 'gets through only because the mode is observe',
};

const INSPECTION_TEXT: Record<Inspection, string | undefined> = {
  off: undefined,
  on: 'inspected',
  required: 'inspected for a request rule or a secret; what cannot be read is refused',
};

/** The path is taken as it is written. A URL parser would resolve the `..` that the policy has to judge. */
const WEB_URL = /^((?:http|ws)s?):\/\/(?:[^/?#]*@)?([^/?#]*)([^#]*)/i;

export function define(command: Command): void {
  command.argument('<url|host[:port]>', 'a whole request, or a connection; port 443 by default');
  for (const option of policyFlags()) command.addOption(option);
  command
    .addOption(flag('--method <method>', 'the method of the request (default: GET)'))
    .addOption(flag('--origin <origin>', 'whose traffic it is').choices(ORIGINS).default('unknown'))
    .addOption(flag('--client <name>', 'which named client asks'))
    .addOption(flag('--resolves-to <address>', 'suppose that the name has this address').argParser(parseAddress))
    .addOption(flag('--json', 'print one JSON object'))
    .action(explain);
}

async function explain(written: string, flags: ExplainFlags): Promise<void> {
  const loaded = await loadPolicy({ ...flags, withoutSecrets: true });
  const { policy } = loaded;
  checkClient(flags.client, loaded);
  // A program on this machine that sends no token may still be a named client, by its address.
  const local = policy.identifyClient(undefined, undefined);
  const client = flags.client ?? (local.admitted ? local.client : undefined);
  const request = parseRequest(written, { ...flags, client });
  const decision = request ? decide(policy, request, flags.resolvesTo) : policy.refusal('malformed');
  const { verdict, reason, rule, detail } = decision;
  if (verdict === 'deny') process.exitCode = 1;
  if (flags.json) return console.log(printableJson(eventFields(policy, request, decision)));

  const authority = request && formatAuthority(request.host.text, request.port);
  const subject = request?.http ? `${request.http.method} ${authority}${pathOf(request)}` : (authority ?? written);
  const cause = reason === 'listed' ? '' : `: ${REFUSAL_TEXT[reason]}`;
  const facts = {
    verdict,
    reason,
    detail,
    rule,
    origin: flags.origin === 'unknown' ? 'unknown (choose with --origin)' : flags.origin,
    client,
    ...(request
      ? factsOf(loaded, request, decision, flags.resolvesTo)
      : { hint: 'write one HOST, HOST:PORT or https:// URL' }),
    policy: loaded.path ?? (loaded.isEmpty ? 'none, so everything is refused' : 'flags only'),
  };
  console.log(printable(`${subject} ${VERDICT_TEXT[verdict]}${cause}.`));
  for (const [label, fact] of Object.entries(facts)) if (fact) console.log(printable(`  ${label.padEnd(9)} ${fact}`));
}

function decide(policy: Policy, request: Request, address: Host | undefined): Decision {
  const { host, http } = request;
  const asDoh = http && isDoh(http.target, [], http.method) ? policy.vetVisibleDoh(request) : undefined;
  const decision = stricter(policy.decide(request), asDoh);
  if (decision.verdict === 'deny' || !address || host.kind === 'address') return decision;
  return policy.vetAddress(request, address) ?? decision;
}

function eventFields(policy: Policy, request: Request | undefined, { verdict, reason, rule, detail }: Decision) {
  const wanted = request && policy.packageOf(request);
  return {
    verdict,
    reason,
    rule: rule ?? null,
    detail,
    host: request?.host.text ?? '',
    port: request?.port ?? null,
    category: request ? policy.categoryOf(request.host, request.port) : 'other',
    method: request?.http?.method,
    path: request && pathOf(request),
    package: wanted && { ecosystem: wanted.ecosystem, name: wanted.name, version: wanted.version },
  };
}

function factsOf(loaded: LoadedPolicy, request: Request, { verdict }: Decision, address: Host | undefined) {
  const { policy } = loaded;
  const { host, port, client } = request;
  const isName = host.kind === 'name';
  const passes = verdict !== 'deny';
  const category = policy.categoryOf(host, port);
  const operator = policy.catalog.find(host, port)?.operator;
  const wanted = policy.packageOf(request);
  const aliases = address ? [address] : [];
  const hasRequestRules = policy.vetUninspected(request, aliases)?.rule !== undefined;
  return {
    category: operator ? `${category} (${operator})` : category,
    package: wanted && `${wanted.name} ${wanted.version ?? 'metadata'} (${wanted.ecosystem})`,
    dns: isName && (policy.decideLookup(host.text, client).verdict === 'deny' ? 'refused' : 'answered'),
    address: isName && passes && !address && 'checked once the name resolves (try --resolves-to)',
    requests: passes && !request.http && hasRequestRules && 'each is decided by itself (try a URL, and --method)',
    tls: passes && INSPECTION_TEXT[policy.inspectionOf(request, aliases)],
    secrets:
      passes &&
      policy
        .secretsFor(request)
        .map(({ name }) => name)
        .join(', '),
    sandbox: !passes && servedInSandbox(loaded, request),
  };
}

/** In the sandbox of `run`, `localhost` and its addresses are one socket, which either spelling of a rule opens. */
function servedInSandbox({ policy, localhostPorts }: LoadedPolicy, request: Request): string | undefined {
  const spellings = otherSpellingsOf(request.host).map(({ text }) => text);
  const listed = localhostPorts.filter(({ host, port }) => port === request.port && spellings.includes(host.text));
  const rule = listed
    .map(({ host }) => policy.decide({ ...request, host }))
    .find(({ verdict }) => verdict === 'allow')?.rule;
  return rule && `allowed under "run", where this is the same socket as ${rule}`;
}

function parseRequest(text: string, { origin, client, method }: ExplainFlags): Request | undefined {
  const [url, scheme = '', authority = isIPv6(text) ? `[${text}]` : text, rest = ''] = WEB_URL.exec(text) ?? [];
  const destination = parseAuthority(authority, /^(?:http|ws)$/i.test(scheme) ? 80 : 443);
  if (!destination) return undefined;
  if (!url && !method) return { ...destination, origin, client };
  // A client escapes whatever is not ASCII.
  const target = (rest.startsWith('/') ? rest : `/${rest}`).replace(/[^!-~]+/g, encodeURIComponent);
  const headers = /^ws/i.test(scheme) ? { upgrade: 'websocket' } : {};
  return { ...destination, origin, client, http: { method: parseMethod(method ?? 'GET'), target, headers } };
}

function pathOf({ http }: Request): string | undefined {
  return http?.target.split('?')[0];
}

function parseAddress(text: string): Host {
  const host = parseHost(text);
  if (host?.kind !== 'address') throw new InvalidArgumentError('Write an IP address.');
  return host;
}
