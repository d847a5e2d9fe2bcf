// squid.conf. Squid takes the first `http_access` line whose ACLs all match, while in a policy a deny rule always wins.
import { isIPv6 } from 'node:net';
import { formatList } from '../../core/text/format.ts';
import { builtInCatalog } from '../catalog.ts';
import { formatScalar } from '../edit/new-rule.ts';
import { isLocalhost, MAX_PORT } from '../host.ts';
import { RuleSet } from '../lint/rule-set.ts';
import { parseTarget } from '../rules/parse-target.ts';
import { formatPattern, isNumeric, type Pattern } from '../rules/pattern.ts';
import type { Effect } from '../rules/rule.ts';
import { asRanges, Draft, overlapsOf, type SourceItem } from './draft.ts';
import { noteDefaultPorts } from './settings.ts';
import {
  type AccessLine,
  type Acl,
  isHostLimit,
  isPortLimit,
  isUnconditional,
  parseSquidConfig,
  UNREAD_DIRECTIVES,
  unlessInvalid,
} from './squid-config.ts';

/** Squid's own ACLs for places that outgate refuses without a rule, with the addresses that each stands for. */
const LOCAL_PLACES = new Map([
  ['to_localhost', /^(?:127\.|0\.0\.0\.0$|::1?$)/],
  ['to_linklocal', /^(?:169\.254\.|fe[89ab]\w:)/],
]);
const BLOCK_LIST_NAME = /block|black|den[iy]|bad|ban|forbid/i;
const ALL_ADDRESSES = /^(?:all|ipv4|ipv6)$/i;
const ALL_PORTS = Array.from({ length: MAX_PORT }, (_, index) => index + 1);

/** In a `dstdomain` list, a leading dot includes the subdomains as it does in a policy. The rest is compared as text. */
export function addSquidDomain(effect: Effect, item: SourceItem, draft: Draft, keys = {}): void {
  if (/[*:/]|\.$/.test(item.text) && !isIPv6(item.text)) {
    const cause = 'A wildcard is a leading dot there, and a name has no port, range or final dot.';
    draft.note('left out', item, `Squid matches no host with it. ${cause}`);
  } else {
    draft.add(effect, item, { host: item.text, ...keys });
  }
}

function addValues(effect: Effect, { type, values }: Acl, draft: Draft, keys = {}): void {
  for (const item of values) {
    if (type === 'dstdomain') addSquidDomain(effect, item, draft, keys);
    else if (ALL_ADDRESSES.test(item.text)) draft.skip(effect, item, 'It stands for a whole family of addresses.');
    else draft.add(effect, item, { host: item.text, ...keys });
  }
}

export function importSquid(text: string, file: string, draft: Draft): void {
  const { acls, accesses, unread } = parseSquidConfig(text, file);
  for (const item of unread) draft.skip('deny', item, UNREAD_DIRECTIVES.get(item.text) ?? '');
  if (accesses.length === 0) importBareAcls(acls, draft);
  const allows = accesses.filter(({ effect, hosts }) => effect === 'allow' && hosts.length > 0);
  // Where one source has all the hosts, they go into the shared list, which `run` and `explain` use too.
  const isShared = new Set(allows.map(({ sources }) => sources.map(({ name }) => name).join())).size <= 1;

  const end = accesses.findIndex((access) => access.effect === 'deny' && isUnconditional(access));
  const reached = end < 0 ? accesses : accesses.slice(0, end);
  for (const [index, access] of reached.entries()) {
    const deniesLocalPlace = access.effect === 'deny' && access.others.some((name) => LOCAL_PLACES.has(name));
    if (deniesLocalPlace || access.others.includes('manager')) continue;
    const denials = reached.slice(0, index).filter(({ effect }) => effect === 'deny');
    // A denial matters only to the allow lines below it.
    const matters = allows.length === 0 || reached.slice(index).some(({ effect }) => effect === 'allow');
    const obstacle =
      access.effect === 'allow' ? addAllow(access, denials, isShared, draft) : matters && addDeny(access, draft);
    if (obstacle) draft.skip(access.effect, access.item, obstacle);
  }
  if (!isShared) noteNestedSources(acls, draft);
  for (const { item } of accesses.slice(reached.length + 1)) draft.note('note', item, 'Squid never reaches this line.');
  const last = accesses.at(-1);
  if (end < 0 && last?.effect === 'deny') {
    draft.note('narrower', last.item, 'After a last line that denies, Squid allows all else. A policy refuses it.');
  }
  if (!reached.some((access) => access.effect === 'deny' && isPortLimit(access))) noteDefaultPorts(file, draft);
}

/** Returns why the line cannot be carried over, if it cannot. `denials` are the deny lines above it. */
function addAllow(access: AccessLine, denials: AccessLine[], isShared: boolean, draft: Draft): string | undefined {
  const { item, others, hasPorts, fitsPort } = access;
  // `deny !listed` makes a later `allow` one for the listed hosts alone.
  const limits = denials.filter(isHostLimit).flatMap(({ exceptHosts }) => exceptHosts);
  const [hosts, ...moreHosts] = new Set([...access.hosts, ...limits]);
  const [source, ...moreSources] = access.sources;
  if (others.length > 0) return `A policy has no condition like ${others.join(' or ')}.`;
  if (!hosts) return 'It allows every host. List the hosts in use, or find them with "mode: observe".';
  if (moreHosts.length + moreSources.length > 0) return 'It needs two lists to match at once, which a rule cannot say.';

  const portLimits = denials.filter(isPortLimit);
  const isOpen = (port: number, isTunnel?: boolean) =>
    (fitsPort?.(port, isTunnel) ?? true) && !portLimits.some((limit) => limit.fitsPort?.(port, isTunnel));
  const open = ALL_PORTS.filter((port) => isOpen(port));
  const kept = hasPorts ? open : open.filter((port) => port === 80 || port === 443);
  if (kept.length === 0) return 'Neither 80 nor 443 is open to it. Write its hosts with their ports.';
  // The stock configuration keeps tunnels to 443, and lets plain HTTP go to any high port.
  const isLost = (port: number) => port !== 443 && isOpen(port, false) && !isOpen(port);
  if (portLimits.length > 0 && (kept.length < open.length || ALL_PORTS.some(isLost))) {
    const ports = formatList(asRanges(kept).map(String));
    draft.note('narrower', item, `Its hosts are open on ${ports} only. Add other ports as HOST:8080.`);
  }

  const needsClient = source && !(isShared && source.name === 'localhost');
  const client = needsClient ? addClient(source, draft) : undefined;
  if (needsClient && !client) return 'Its sources are not addresses or ranges of their own.';
  if (client && isShared) draft.note('wider', item, `Programs on this machine get these hosts too, beside ${client}.`);
  if (hosts.type === 'dst') draft.note('narrower', item, 'An address rule admits no name that resolves to it.');

  for (const acl of access.exceptHosts) addDenials(acl, {}, draft);
  const keys = { ports: kept.join() === '80,443' ? undefined : asRanges(kept), client: isShared ? undefined : client };
  const start = draft.entries.length;
  addValues('allow', hosts, draft, keys);
  for (const { item: host, rule } of draft.entries.slice(start)) {
    const denial = denials.find(({ others }) => others.some((name) => isLocalPlace(name, rule.pattern)));
    if (denial) draft.note('wider', host, `This rule opens it, though "${denial.item.text}" came first.`);
  }
  return undefined;
}

function isLocalPlace(aclName: string, pattern: Pattern): boolean {
  const text = formatPattern(pattern);
  const address = isNumeric(pattern) ? text : isLocalhost(text) ? '127.0.0.1' : '';
  return LOCAL_PLACES.get(aclName)?.test(address) ?? false;
}

/** Squid gives a source the hosts of every range that holds it. A policy makes it the client with the narrowest range. */
function noteNestedSources(acls: Map<string, Acl>, draft: Draft): void {
  const sources = new Draft();
  for (const acl of acls.values())
    if (draft.clients.has(acl.name)) addValues('allow', acl, sources, { client: acl.name });
  const ranges = new RuleSet(
    sources.entries.map(({ rule }) => rule),
    builtInCatalog(),
  );
  for (const { item, rule } of sources.entries) {
    const outer = ranges.around(rule.pattern).find(({ client }) => client !== rule.client);
    if (outer)
      draft.note('narrower', item, `It is the client ${rule.client} alone, and loses the hosts of ${outer.client}.`);
  }
}

/** Returns why the line cannot be carried over, if it cannot. Limits on ports and hosts are applied by `addAllow`. */
function addDeny(access: AccessLine, draft: Draft): string | undefined {
  const { hosts, exceptHosts, sources, others, fitsPort, item } = access;
  if (isPortLimit(access) || isHostLimit(access)) return undefined;
  if (!hosts[0]) return 'Only denials by dstdomain, dst and port are read.';
  if (hosts.length > 1 || exceptHosts.length + sources.length + others.length > 0) {
    draft.note('narrower', item, `${hosts[0].name} is now denied whatever the line's other conditions say.`);
  }
  const ports = fitsPort && asRanges(ALL_PORTS.filter((port) => fitsPort(port)));
  if (ports?.length !== 0) addDenials(hosts[0], { ports }, draft);
  return undefined;
}

/** In Squid the allow lines above a denial won over it, so each that overlaps it gets a note. */
function addDenials(acl: Acl, keys: object, draft: Draft): void {
  const allowed = draft.entries.filter(({ effect }) => effect === 'allow');
  const start = draft.entries.length;
  addValues('deny', acl, draft, keys);
  const denials = draft.entries.slice(start);
  for (const [denial, earlier] of overlapsOf(denials, allowed)) {
    for (const { item } of new Set(earlier)) {
      draft.note('narrower', item, `The deny rule for ${denial.item.text} now wins over it, wherever the two overlap.`);
    }
  }
}

/** A snippet with no `http_access` does not say what its lists are for, so their names decide. */
function importBareAcls(acls: Map<string, Acl>, draft: Draft): void {
  for (const { name, type, values } of acls.values()) {
    const effect = BLOCK_LIST_NAME.test(name) ? 'deny' : 'allow';
    const item = { text: `acl ${name}`, place: values[0]?.place ?? { file: '' } };
    if (name === 'localhost') continue;
    if (type !== 'dstdomain') {
      draft.skip(effect, item, 'Without an http_access line, only dstdomain lists are read.');
      continue;
    }
    draft.note('note', item, `No http_access line uses it, so it is taken for hosts to ${effect}.`);
    for (const value of values) addSquidDomain(effect, value, draft);
  }
}

/** The client's name, or nothing where its sources cannot be a client's. */
function addClient({ name, values }: Acl, draft: Draft): string | undefined {
  const sources = values.flatMap((item) => {
    const pattern = unlessInvalid(() => parseTarget(item.text).pattern);
    if (pattern && isNumeric(pattern)) return formatScalar(formatPattern(pattern));
    if (!draft.clients.has(name))
      draft.note('left out', item, 'A source is one address, or a range such as 192.0.2.0/24.');
    return [];
  });
  const isTaken = (source: string) =>
    [...draft.clients].some(([other, identity]) => other !== name && identity.split(/[\s,[\]]+/).includes(source));
  if (sources.length === 0 || sources.some(isTaken) || !/^\w[\w.-]{0,62}$/.test(name)) return undefined;
  draft.clients.set(name, `from: [${sources.join(', ')}]`);
  return name;
}
