import type { Problem } from '../files/problem.ts';
import type { LoadedPolicy } from '../load.ts';
import { formatTarget } from '../rules/pattern.ts';
import type { Rule } from '../rules/rule.ts';
import { risksOf } from './risks.ts';
import { RuleSet } from './rule-set.ts';

/** A warning is likely a mistake. A note is a limit of what the policy can promise. */
export interface Diagnostic extends Problem {
  readonly level: 'error' | 'warning' | 'note';
}

/** What is worth saying about a policy that loads, in the order of its lines. */
export function lintPolicy(loaded: LoadedPolicy): Diagnostic[] {
  const { rules, policy } = loaded;
  const ruleSet = new RuleSet(rules, policy.catalog);
  const risks = rules
    .filter((rule) => rule.effect === 'allow' && !rule.preset)
    .flatMap((rule) => risksOf(rule, policy.catalog).map((message) => diagnostic('warning', rule, message)));
  return [
    ...overallDiagnostics(loaded),
    ...byEntry(rules).flatMap((entry) => idleDiagnostic(entry, ruleSet) ?? []),
    ...risks,
    ...forgeryDiagnostics(loaded, ruleSet),
  ].sort((a, b) => a.file.localeCompare(b.file) || (a.line ?? 0) - (b.line ?? 0));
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
  const denial = entry.every((part) => ruleSet.denyingRule(part)) && ruleSet.denyingRule(rule);
  if (denial)
    return diagnostic(
      'warning',
      rule,
      `${nameOf(rule)} is shadowed by the deny rule ${denial.label}, and allows nothing.`,
    );
  const wider = entry.every((part) => ruleSet.shadowingRule(part)) && ruleSet.shadowingRule(rule);
  if (!wider) return undefined;
  const limitsLess = rule.origin && !wider.origin ? ', which is for every origin' : '';
  return diagnostic(
    'warning',
    rule,
    `${nameOf(rule)} is shadowed by ${wider.label}${limitsLess}, and changes nothing.`,
  );
}

/** A hostile agent can pass itself off as the runtime. These notes name the rules that it would then get past. */
function forgeryDiagnostics({ rules, mode }: LoadedPolicy, ruleSet: RuleSet): Diagnostic[] {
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
