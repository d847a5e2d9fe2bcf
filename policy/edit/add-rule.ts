// Adds an allow rule to a policy file. The edit is checked in full before it replaces the file in one step.
import {
  accessSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fsyncSync,
  openSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode, errorMessage, UsageError } from '../../core/errors.ts';
import { printable } from '../../core/text/printable.ts';
import { type Contents, checkClient, compile, complete } from '../document/contents.ts';
import { readDocument } from '../document/read-document.ts';
import { Sources } from '../document/sources.ts';
import { InvalidFileError } from '../files/problem.ts';
import { readForEditing, versionOf } from '../files/text-file.ts';
import { ruleDiagnostics } from '../lint/lint.ts';
import { RuleSet } from '../lint/rule-set.ts';
import type { Rule } from '../rules/rule.ts';
import { applySplices, looksLikeJson, planInsertion } from './insertion.ts';
import { entryOf, formatItem, type NewRule } from './new-rule.ts';

export interface AddedRule {
  /** The rule as it is written in the policy. */
  readonly item: string;
  /** The rule that allowed all of it already, if there is one. The file is then unchanged. */
  readonly alreadyAllowedBy?: string;
  /** What `lint` would say of the new rule. */
  readonly warnings: readonly string[];
}

const LOCK_RETRY_MS = 50;

/**
 * Throws a `UsageError`, and leaves the file as it is, if the edit would not load or a deny rule would void it.
 * `inPlace` gives up the single step to keep the file's inode, and with it a sandbox's read-only mount over it.
 */
export async function addAllowRule(
  path: string,
  rule: NewRule,
  { lockTimeoutMs = 10_000, inPlace = false } = {},
): Promise<AddedRule> {
  // A link stays a link, and the file behind it is replaced.
  const file = withCause(path, () => realpathSync(path));
  const stats = withCause(path, () => {
    accessSync(file, constants.W_OK);
    return statSync(file);
  });
  if (!stats.isFile()) throw new UsageError(`Cannot change ${path}: it is not a regular file.`);

  // As in git, the new file is also the lock, so two edits at once cannot lose each other's rule.
  const lock = `${file}.lock`;
  const descriptor = await acquire(lock, path, lockTimeoutMs);
  let isRenamed = false;
  try {
    const version = versionOf(file);
    const { text, encode } = readForEditing(path);
    const { edited, ...added } = withRule(text, path, rule);
    if (added.alreadyAllowedBy) return added;
    withCause(path, () => {
      writeFileSync(descriptor, encode(edited));
      // A service must still be able to read its policy after root has edited it.
      fchownSync(descriptor, process.getuid?.() === 0 ? stats.uid : -1, mayTakeGroup(stats.gid) ? stats.gid : -1);
      fchmodSync(descriptor, stats.mode);
      fsyncSync(descriptor);
      if (versionOf(file) !== version) throw new Error('it was edited meanwhile. Try again');
      if (inPlace) writeFileSync(file, encode(edited), { flush: true });
      else renameSync(lock, file);
    });
    isRenamed = !inPlace;
    return added;
  } finally {
    closeSync(descriptor);
    if (!isRenamed) rmSync(lock, { force: true });
  }
}

/** Writes a new policy that has this one rule. */
export function createPolicy(path: string, rule: NewRule): AddedRule {
  const { edited, ...added } = withRule('', path, rule);
  withCause(path, () => writeFileSync(path, edited, { flag: 'wx' }));
  return added;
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

async function acquire(lock: string, path: string, timeoutMs: number): Promise<number> {
  for (let waited = 0; ; waited += LOCK_RETRY_MS) {
    try {
      return openSync(lock, 'wx', 0o600);
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw cannotChange(path, error);
      if (waited >= timeoutMs)
        throw new UsageError(
          `Cannot change ${path}: another edit holds ${lock}. If none is under way, remove that file.`,
        );
    }
    await sleep(LOCK_RETRY_MS);
  }
}

function mayTakeGroup(group: number): boolean {
  return process.getuid?.() === 0 || (process.getgroups?.().includes(group) ?? false);
}

function withCause<T>(path: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw cannotChange(path, error);
  }
}

function cannotChange(path: string, error: unknown): UsageError {
  const causes: Record<string, string> = {
    ENOENT: 'there is no such file. Write one with "outgate init"',
    EACCES: 'permission to write it, or its folder, is denied',
    EROFS: 'it is on a read-only file system',
    EBUSY: 'it is mounted by itself, and cannot be replaced. Edit it where it is mounted from',
  };
  return new UsageError(`Cannot change ${path}: ${causes[errorCode(error) ?? ''] ?? errorMessage(error)}.`);
}
