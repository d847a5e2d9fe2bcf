// Adds an allow rule to a policy file. The edit is loaded and compared with the original before it is saved.
import { appendFileSync } from 'node:fs';
import { UsageError } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { applySplices } from '../../core/text/splice.ts';
import { type Contents, checkClient, compile, complete } from '../document/contents.ts';
import { readDocument } from '../document/read-document.ts';
import { Sources } from '../document/sources.ts';
import { editText, withCause } from '../files/edit-text.ts';
import { InvalidFileError } from '../files/problem.ts';
import { ruleDiagnostics } from '../lint/lint.ts';
import { RuleSet } from '../lint/rule-set.ts';
import type { Rule } from '../rules/rule.ts';
import { looksLikeJson, planInsertion } from './insertion.ts';
import { entryOf, formatItem, type NewRule } from './new-rule.ts';

export interface AddedRule {
  /** The rule as it is written in the policy. */
  readonly item: string;
  /** The rule that allowed all of it already, if there is one. The file is then unchanged. */
  readonly alreadyAllowedBy?: string;
  /** What `lint` would say of the new rule. */
  readonly warnings: readonly string[];
}

/** Throws a `UsageError`, and leaves the file as it is, if the edit would not load or a deny rule would void it. */
export function addAllowRule(path: string, rule: NewRule, { lockTimeoutMs = 10_000 } = {}): Promise<AddedRule> {
  return editText(path, (text) => withRule(text, path, rule), lockTimeoutMs);
}

/** Starts a policy with this rule. The file begins empty and is then edited, so that two such commands lose no rule. */
export function createPolicy(path: string, rule: NewRule): Promise<AddedRule> {
  // A rule that does not load must leave no file behind.
  withRule('', path, rule);
  withCause(path, () => appendFileSync(path, ''));
  return addAllowRule(path, rule);
}

/** The text of a policy with the rule in it. `path` is where its lists are found. */
function withRule(text: string, path: string, rule: NewRule): AddedRule & { edited: string } {
  const before = load(text, path);
  checkClient(rule.client, before);
  const item = looksLikeJson(text) ? JSON.stringify(entryOf(rule)) : formatItem(rule);
  const wanted = rulesOfItem(item, path).map((one) => ({ ...one, client: rule.client }));

  const ruleSet = new RuleSet(before.rules, compile(before).catalog);
  const denials = wanted.map((one) => ruleSet.denyingRule(one));
  if (denials[0] && denials.every(Boolean)) {
    throw new UsageError(
      printable(
        `The deny rule ${denials[0].label} wins over ${item}, which would allow nothing. Narrow or remove it first.`,
      ),
    );
  }
  const wider = wanted.map((one) => ruleSet.around(one.pattern).find((other) => ruleSet.subsumes(other, one)));
  if (wider[0] && wider.every(Boolean)) return { item, alreadyAllowedBy: wider[0].label, warnings: [], edited: text };

  const edited = applySplices(text, planInsertion(text, rule.client, item) ?? []);
  const after = load(edited, path);
  // An anchor can make one list serve as several, so the edit must be shown to add this rule and nothing else.
  if (fingerprint(after.rules) !== fingerprint([...before.rules, ...wanted])) {
    throw new UsageError(
      printable(`The allow list in ${path} is shared through an anchor or an alias. Add this by hand: - ${item}`),
    );
  }
  const known = new Set(ruleDiagnostics(before).map(({ message }) => withoutPlaces(message)));
  const warnings = ruleDiagnostics(after).filter(
    ({ level, message }) => level === 'warning' && !known.has(withoutPlaces(message)),
  );
  return { item, warnings: warnings.map(({ message }) => message), edited };
}

function load(text: string, path: string): Contents {
  const sources = new Sources();
  return complete(readDocument(text.replace(/\r\n?/g, '\n'), path, sources, true), {}, sources);
}

/** A mistake in the new rule is no mistake of the file, so it is reported without a line. */
function rulesOfItem(item: string, path: string): readonly Rule[] {
  try {
    return load(`allow: [${item}]`, path).rules;
  } catch (error) {
    if (!(error instanceof InvalidFileError)) throw error;
    throw new InvalidFileError(
      error.problems.map((problem) =>
        problem.file === path ? { ...problem, file: 'The rule', line: undefined } : problem,
      ),
    );
  }
}

/** Equal for two sets of rules that mean the same, wherever they are written. */
function fingerprint(rules: readonly Rule[]): string {
  return rules
    .map((rule) => JSON.stringify({ ...rule, place: undefined, label: undefined }))
    .sort()
    .join('\n');
}

function withoutPlaces(message: string): string {
  return message.replace(/:\d+\)/g, ')');
}
