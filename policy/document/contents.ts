import type { Mode } from '../../core/vocabulary.ts';
import { builtInCatalog, builtInEntries, Catalog, type CatalogEntry } from '../catalog.ts';
import { Clients, type NamedClient } from '../clients.ts';
import { InvalidFileError } from '../files/problem.ts';
import { namedModels } from '../known-models.ts';
import type { Policy } from '../policy.ts';
import { RulePolicy } from '../rule-policy.ts';
import type { Rule } from '../rules/rule.ts';
import { readRules } from './read-rules.ts';
import type { Sources } from './sources.ts';

/** All that a policy says, with its presets and lists spelled out. */
export interface Contents {
  readonly mode: Mode;
  /** The file's text, with tokens hidden. */
  readonly text: string | undefined;
  readonly rules: readonly Rule[];
  /** Additions to the built-in catalogue. */
  readonly catalog: readonly CatalogEntry[];
  readonly clients: readonly NamedClient[];
  readonly requiresClient: boolean;
}

export interface Overrides {
  allow?: readonly string[];
  observe?: boolean;
  /** A sandboxed command has no token to send, and is served whatever `require-client` says. */
  sandboxed?: boolean;
}

export const NO_CONTENTS: Contents = {
  mode: 'enforce',
  text: undefined,
  rules: [],
  catalog: [],
  clients: [],
  requiresClient: false,
};

/** Adds what the flags say. Throws if they, or anything read before them, had a mistake: no policy applies in part. */
export function complete(
  contents: Contents,
  { allow = [], observe, sandboxed }: Overrides,
  sources: Sources,
): Contents {
  const extra = allow.flatMap((text) => readRules(text, { effect: 'allow', place: { file: '--allow' } }, sources));
  if (sources.problems.length > 0) throw new InvalidFileError(sources.problems);
  return {
    ...contents,
    mode: observe ? 'observe' : contents.mode,
    rules: [...contents.rules, ...extra],
    requiresClient: contents.requiresClient && !sandboxed,
  };
}

export function compile({ mode, rules, catalog, clients, requiresClient }: Contents): Policy {
  return new RulePolicy({
    mode,
    rules,
    catalog: catalog.length === 0 ? builtInCatalog() : new Catalog([...catalog, ...builtInEntries()]),
    clients: new Clients(clients, !requiresClient),
    namedModels: namedModels(catalog, rules),
  });
}
