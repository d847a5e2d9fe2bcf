import { formatList } from '../../core/text/format.ts';
import { type Contents, compile } from '../document/contents.ts';
import type { Problem } from '../files/problem.ts';
import type { Host } from '../host.ts';
import type { LoadedPolicy } from '../load.ts';
import { LAYOUTS } from '../packages/ecosystems.ts';
import { registryOf } from '../packages/package-url.ts';
import type { Destination, Policy, Request } from '../policy.ts';
import { formatPattern, formatTarget, hostIn, isExact, type Pattern } from '../rules/pattern.ts';
import { portsOf, type Rule } from '../rules/rule.ts';
import type { Secret } from '../secrets.ts';
import { isSharedHosting, risksOf } from './risks.ts';
import { RuleSet } from './rule-set.ts';

/** A warning is likely a mistake. A note is a limit of what the policy can promise. */
export interface Diagnostic extends Problem {
  readonly level: 'error' | 'warning' | 'note';
}

/** What is worth saying about a policy that loads, in the order of its lines. */
export function lintPolicy(loaded: LoadedPolicy): Diagnostic[] {
  return [...overallDiagnostics(loaded), ...ruleDiagnostics(loaded, loaded.policy)].sort(
    (a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0),
  );
}

/** The diagnostics that are about rules and secrets. */
export function ruleDiagnostics(contents: Contents, policy = compile(contents)): Diagnostic[] {
  const { rules, secrets } = contents;
  const ruleSet = new RuleSet(rules, policy.catalog);
  const entries = byEntry(rules);
  const risks = rules
    .filter((rule) => !rule.preset)
    .flatMap((rule) => risksOf(rule, policy.catalog).map((message) => diagnostic('warning', rule, message)));
  return [
    ...entries.flatMap((entry) => idleDiagnostic(entry, ruleSet) ?? []),
    ...entries.flatMap((entry) => requestDiagnostic(entry, policy) ?? []),
    ...risks,
    ...secrets.flatMap((secret) => secretDiagnostics(secret, rules, ruleSet)),
    ...forgeryDiagnostics(contents, ruleSet),
  ];
}

function overallDiagnostics({ path = '--allow', mode, isEmpty, clients }: LoadedPolicy): Diagnostic[] {
  const diagnostics: Diagnostic[] = [];
  if (mode === 'observe') {
    diagnostics.push({
      level: 'warning',
      file: path,
      message: 'The mode is observe, so unlisted destinations get through.',
    });
  } else if (isEmpty) {
    diagnostics.push({ level: 'note', file: path, message: 'No rule allows anything, so everything is refused.' });
  }
  for (const { name, from, tokenDigest, hasClearToken, place } of clients) {
    const warn = (message: string) =>
      diagnostics.push({ level: 'warning', ...place, message: `Client "${name}" ${message}` });
    if (hasClearToken) warn('has its token in clear. Write token: { env: NAME }, { file: PATH } or { sha256: HEX }.');
    if (!tokenDigest && from?.some((source) => source.kind === 'range' && source.range.prefix === 0)) {
      warn('is anyone who can connect, which makes outgate an open proxy and resolver. Narrow it, or add a token.');
    }
  }
  return diagnostics;
}

/** The rules of a preset were written as one, and are judged as one. */
function byEntry(rules: readonly Rule[]): Rule[][] {
  const entries = new Map<object, Rule[]>();
  for (const rule of rules) entries.set(rule.place, [...(entries.get(rule.place) ?? []), rule]);
  return [...entries.values()];
}

function idleDiagnostic(entry: Rule[], ruleSet: RuleSet): Diagnostic | undefined {
  const [rule] = entry;
  if (!rule) return undefined;
  const warn = (message: string) => diagnostic('warning', rule, `${nameOf(rule)} ${message}`);
  const denial = entry.every((part) => ruleSet.denyingRule(part)) && ruleSet.denyingRule(rule);
  if (denial) return warn(`is shadowed by the deny rule ${denial.label}, and allows nothing.`);
  const bypass = entry.map((part) => ruleSet.bypassingRule(part)).find(Boolean);
  if (bypass)
    return warn(`is shadowed by ${bypass.label}, which allows every request, so its limits keep nothing out there.`);
  const wider = entry.every((part) => ruleSet.shadowingRule(part)) && ruleSet.shadowingRule(rule);
  if (!wider) return undefined;
  const limitsLess = rule.origin && !wider.origin ? ', which is for every origin' : '';
  return warn(`is shadowed by ${wider.label}${limitsLess}, and changes nothing.`);
}

/** Keys about inspection and requests that will not do what their writer expects. */
function requestDiagnostic(entry: Rule[], policy: Policy): Diagnostic | undefined {
  const [rule] = entry;
  if (!rule) return undefined;
  const warn = (message: string) => diagnostic('warning', rule, `${nameOf(rule)} ${message}`);
  if (rule.effect === 'deny' && rule.filters.some(({ readOnly }) => readOnly)) {
    return warn('is denied for reads, and not for writes. To allow only reads, put read-only on its allow rule.');
  }
  const requests = entry.flatMap((part): Request[] => {
    const host = sampleHost(part.pattern);
    const { client, origin = 'unknown' } = part;
    return host ? (portsOf(part) ?? [{ first: 443 }]).map(({ first }) => ({ host, port: first, origin, client })) : [];
  });
  const overruling = rule.inspect === 'off' && requests.map((request) => policy.vetUninspected(request)).find(Boolean);
  if (overruling) return warn(`is inspected despite "inspect: false", as ${overruling.rule ?? 'a secret'} needs it.`);
  const isUnreadable = ({ host, port }: Destination) => {
    const known = policy.catalog.find(host, port);
    const isOwnEntry = known && known.operator === formatPattern(known.pattern);
    return known ? !isOwnEntry && registryOf(known.operator) === 'any' : rule.preset !== undefined;
  };
  if (rule.filters.some(({ packages }) => packages) && requests.length > 0 && requests.every(isUnreadable)) {
    return warn(`has "packages", but outgate reads package names only for ${formatList(Object.keys(LAYOUTS))}.`);
  }
  return undefined;
}

function secretDiagnostics({ name, hosts, place }: Secret, rules: readonly Rule[], ruleSet: RuleSet): Diagnostic[] {
  const isAllow = ({ effect }: Rule) => effect === 'allow';
  return hosts.flatMap((target) => {
    const { pattern } = target;
    const warn = (message: string): Diagnostic => ({
      level: 'warning',
      ...place,
      message: `The secret ${name} is for ${formatTarget(target)}, ${message}`,
    });
    if (isSharedHosting(pattern))
      return warn('where anyone can put a server that would get it. List the hosts in use.');
    const isBelow = (rule: Rule) =>
      !isExact(pattern) && formatPattern(rule.pattern).endsWith(formatPattern(pattern).replace(/^[^.]*/, ''));
    const isAllowed = ruleSet.around(pattern).some(isAllow) || rules.some((rule) => isAllow(rule) && isBelow(rule));
    return isAllowed ? [] : warn('which no rule allows. A secret opens no host: add an allow rule.');
  });
}

/** One host that the pattern covers. */
function sampleHost(pattern: Pattern): Host | undefined {
  if (pattern.kind === 'range') return undefined;
  return pattern.kind === 'subdomains' || pattern.kind === 'label'
    ? { kind: 'name', text: formatPattern(pattern) }
    : hostIn(pattern);
}

/** A hostile agent can pass itself off as the runtime. These notes name the rules that it would then get past. */
function forgeryDiagnostics({ rules, mode }: Contents, ruleSet: RuleSet): Diagnostic[] {
  const openToRuntime = (rule: Rule) => rule.effect === 'allow' && rule.origin !== 'agent';
  const aroundAnAllow = new Set(rules.filter(openToRuntime).flatMap((rule) => ruleSet.around(rule.pattern)));
  const isForgeable = (rule: Rule) => {
    const around = ruleSet.around(rule.pattern);
    if (rule.effect === 'deny') {
      const isOtherwiseOpen = mode === 'observe' || aroundAnAllow.has(rule) || around.some(openToRuntime);
      return rule.origin === 'agent' && isOtherwiseOpen && !ruleSet.shadowingRule(rule);
    }
    if (rule.origin !== 'runtime' || ruleSet.denyingRule(rule)) return false;
    return !around.some((other) => ruleSet.subsumes(other, { ...rule, origin: 'agent' }));
  };
  return byEntry(rules.filter((rule) => rule.origin && isForgeable(rule))).flatMap(([rule]) => {
    if (!rule) return [];
    const gain = rule.effect === 'allow' ? 'is allowed to the runtime only' : 'is denied to the agent only';
    return diagnostic('note', rule, `${nameOf(rule)} ${gain}. A hostile agent that forges its origin can reach it.`);
  });
}

function nameOf(rule: Rule): string {
  return rule.preset ? `The preset ${rule.preset}` : formatTarget(rule);
}

function diagnostic(level: Diagnostic['level'], { place }: Rule, message: string): Diagnostic {
  return { level, ...place, message };
}
