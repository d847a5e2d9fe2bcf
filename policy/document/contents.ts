import { UsageError } from '../../core/errors.ts';
import type { Mode } from '../../core/vocabulary.ts';
import { builtInCatalog, builtInEntries, Catalog, type CatalogEntry } from '../catalog.ts';
import { type NamedClient, NamedClients } from '../clients.ts';
import { InvalidFileError, spellingAdvice } from '../files/problem.ts';
import { namedModels } from '../known-models.ts';
import type { Policy } from '../policy.ts';
import { RulePolicy } from '../rule-policy.ts';
import type { Rule } from '../rules/rule.ts';
import type { Secret } from '../secrets.ts';
import { readRules } from './read-rules.ts';
import type { Sources } from './sources.ts';

/** All that a policy says, with its presets and lists spelled out. */
export interface Contents {
  readonly mode: Mode;
  /** The file's text, with tokens hidden. */
  readonly text: string | undefined;
  /** Whether TLS is inspected where no rule says. */
  readonly inspect: boolean | undefined;
  readonly rules: readonly Rule[];
  readonly secrets: readonly Secret[];
  /** Additions to the built-in catalogue. */
  readonly catalog: readonly CatalogEntry[];
  readonly clients: readonly NamedClient[];
  readonly requiresClient: boolean;
}

export interface Overrides {
  allow?: readonly string[];
  observe?: boolean;
  inspect?: boolean;
  /** A sandboxed command trusts outgate's authority, and has no token to send whatever `require-client` says. */
  sandboxed?: boolean;
}

export const NO_CONTENTS: Contents = {
  mode: 'enforce',
  text: undefined,
  inspect: undefined,
  rules: [],
  secrets: [],
  catalog: [],
  clients: [],
  requiresClient: false,
};

/** Adds what the flags say. Throws if they, or anything read before them, had a mistake: no policy applies in part. */
export function complete(
  contents: Contents,
  { allow = [], observe, inspect, sandboxed }: Overrides,
  sources: Sources,
): Contents {
  const extra = allow.flatMap((text) => readRules(text, { effect: 'allow', place: { file: '--allow' } }, sources));
  if (sources.problems.length > 0) throw new InvalidFileError(sources.problems);
  return {
    ...contents,
    mode: observe ? 'observe' : contents.mode,
    inspect: inspect ?? contents.inspect ?? sandboxed,
    rules: [...contents.rules, ...extra],
    requiresClient: contents.requiresClient && !sandboxed,
  };
}

export function compile({ mode, inspect = false, rules, secrets, catalog, clients, requiresClient }: Contents): Policy {
  return new RulePolicy({
    mode,
    inspect,
    rules,
    secrets,
    catalog: catalog.length === 0 ? builtInCatalog() : new Catalog([...catalog, ...builtInEntries()]),
    clients: new NamedClients(clients, !requiresClient),
    namedModels: namedModels(catalog, rules),
  });
}

/** Throws a `UsageError` for a client that a flag names and the policy does not. */
export function checkClient(client: string | undefined, { clients }: Contents): void {
  const names = clients.map(({ name }) => name);
  if (client === undefined || names.includes(client)) return;
  const advice = names.length > 0 ? spellingAdvice(client, names) : 'It names none.';
  throw new UsageError(`The policy has no client "${client}". ${advice}`);
}
