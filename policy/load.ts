import { lstatSync } from 'node:fs';
import { scopeOf } from './address-scope.ts';
import { type Contents, compile, complete, NO_CONTENTS, type Overrides } from './document/contents.ts';
import { Sources } from './document/sources.ts';
import type { Destination, Policy } from './policy.ts';
import { hostIn } from './rules/pattern.ts';
import { portsOf, type Rule } from './rules/rule.ts';

export const DEFAULT_POLICY_FILE = 'outgate.yaml';

export interface LoadOptions extends Overrides {
  /** The file. By default `./outgate.yaml`, if that is there. */
  policy?: string;
  /** For commands that serve no client: tokens and secrets are not read from variables or files. */
  withoutSecrets?: boolean;
}

export interface LoadedPolicy extends Contents {
  readonly policy: Policy;
  /** The file as it was named, if there is one. */
  readonly path: string | undefined;
  /** Absolute paths of the policy and of every list, token file and secret file that it names. */
  readonly files: readonly string[];
  /** The version of each of them that was read. */
  readonly versions: ReadonlyMap<string, string>;
  readonly ruleCount: number;
  /** True where no rule allows anything. */
  readonly isEmpty: boolean;
  /** Each port of `localhost` or of a loopback address that a rule lists, with the host as the rule names it. */
  readonly localhostPorts: readonly Destination[];
}

/** Throws `UsageError` for a file that cannot be read, and its subclass `InvalidFileError` for one with mistakes. */
export async function loadPolicy(options: LoadOptions, sources = new Sources()): Promise<LoadedPolicy> {
  // A dangling link is a policy that has gone missing, which is not the same as having none.
  const hasDefault = () => lstatSync(DEFAULT_POLICY_FILE, { throwIfNoEntry: false }) !== undefined;
  const path = options.policy ?? (hasDefault() ? DEFAULT_POLICY_FILE : undefined);
  let written = NO_CONTENTS;
  if (path !== undefined) {
    // The YAML parser and zod take longer to load than the rest of a policy, so flags alone do without them.
    const { readDocument } = await import('./document/read-document.ts');
    written = readDocument(sources.read(path), path, sources, options.withoutSecrets);
  }
  const contents = complete(written, options, sources);
  const allowRules = contents.rules.filter((rule) => rule.effect === 'allow');
  return {
    ...contents,
    policy: compile(contents),
    path,
    files: [...sources.versions.keys()],
    versions: sources.versions,
    ruleCount: contents.rules.length,
    isEmpty: allowRules.length === 0,
    localhostPorts: localhostPorts(allowRules),
  };
}

function localhostPorts(rules: readonly Rule[]): Destination[] {
  const found = new Map<string, Destination>();
  for (const rule of rules) {
    const { pattern } = rule;
    if (pattern.kind === 'range' || pattern.kind === 'subdomains' || pattern.kind === 'label') continue;
    const host = hostIn(pattern);
    if (host.kind === 'name' ? host.text !== 'localhost' : scopeOf(host) !== 'loopback') continue;
    for (const { first, last } of portsOf(rule) ?? []) {
      for (let port = first; port <= last; port++) found.set(`${host.text} ${port}`, { host, port });
    }
  }
  return [...found.values()];
}
