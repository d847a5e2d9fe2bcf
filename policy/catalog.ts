import { readFileSync } from 'node:fs';
import { lazy } from '../core/lazy.ts';
import { packageFile } from '../core/package-file.ts';
import { CATEGORIES, type Category } from '../core/vocabulary.ts';
import { addressBehind } from './address-scope.ts';
import type { Host } from './host.ts';
import { HostIndex } from './rules/host-index.ts';
import { parseTarget } from './rules/parse-target.ts';
import { coversPort, type RuleTarget } from './rules/pattern.ts';

export type CatalogCategory = Exclude<Category, 'other'>;
export const CATALOG_CATEGORIES = CATEGORIES.filter((category) => category !== 'other');

export interface CatalogEntry extends RuleTarget {
  readonly category: CatalogCategory;
  /** The provider, resolver operator or package ecosystem. For a user's own entry, the entry as written. */
  readonly operator: string;
}

/** DNS over TLS and over QUIC, on any host. */
export const ENCRYPTED_DNS_PORT = 853;

/** What is known about hosts, whatever the rules say of them. */
export class Catalog {
  readonly #index = new HostIndex<CatalogEntry>();

  /** Of two entries for the same name, the earlier one counts. */
  constructor(entries: Iterable<CatalogEntry>) {
    for (const entry of entries) this.#index.add(entry.pattern, entry);
  }

  /** The most specific entry, except that nothing hides a resolver. With no port given, entries of any port count. */
  find(host: Host, port?: number): CatalogEntry | undefined {
    return this.findResolver(host, port) ?? this.#entriesFor(host).find((entry) => isOnPort(entry, port));
  }

  findResolver(host: Host, port?: number): CatalogEntry | undefined {
    return this.#entriesFor(host).find((entry) => entry.category === 'encrypted-dns' && isOnPort(entry, port));
  }

  #entriesFor(host: Host): readonly CatalogEntry[] {
    const own = this.#index.find(host);
    const behind = host.kind === 'address' ? addressBehind(host) : undefined;
    return behind ? [...own, ...this.#index.find(behind)] : own;
  }
}

function isOnPort({ ports }: CatalogEntry, port: number | undefined): boolean {
  return port === undefined || coversPort(ports, port);
}

let builtIn: Catalog | undefined;

export const builtInEntries = lazy((): readonly CatalogEntry[] =>
  CATALOG_CATEGORIES.flatMap((category) => {
    const text = readFileSync(packageFile(`policy/data/${category}.json`), 'utf8');
    const { operators } = JSON.parse(text) as { operators: Record<string, string[]> };
    return Object.entries(operators).flatMap(([operator, hosts]) =>
      hosts.map((host) => ({ ...parseTarget(host), category, operator })),
    );
  }),
);

export function builtInCatalog(): Catalog {
  builtIn ??= new Catalog(builtInEntries());
  return builtIn;
}
