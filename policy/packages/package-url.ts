// What the path of a request says about a package, and whether a rule's `packages` list it.
import { lazy } from '../../core/lazy.ts';
import { builtInEntries } from '../catalog.ts';
import { matchesGlob } from '../glob.ts';
import { readingsOf } from '../requests/path.ts';
import { type Ecosystem, LAYOUTS, type Layout } from './ecosystems.ts';

export interface PackageRequest {
  readonly ecosystem: Ecosystem;
  readonly name: string;
  /** Set only for a download. */
  readonly version?: string;
  /** False where only metadata is asked for, as in a version check. */
  readonly isDownload: boolean;
}

/** The ecosystem that a host serves, or `any` for a registry of unknown kind. */
export type Registry = Ecosystem | 'any';

/** No registry has longer paths, and this bounds the time that the layouts' expressions take. */
const MAX_PATH_LENGTH = 500;
/** Most paths on ordinary hosts are ruled out by this alone. */
const HINT =
  /simple\/|\/@|maven-metadata|[./](?:json\/?|download|whl|metadata|t?gz|zip|bz2|crate|gem|rz|[jaw]ar|klib|pom|module|[ud]?deb|apk|conda)$/;
/** npm posts the names and versions that it has installed, to hear of advisories. */
const NPM_AUDIT = /\/-\/npm\/v1\/security\/(?:advisories\/bulk|audits(?:\/quick)?)$/;

/** npm comes last, because nearly any short path could be the name of one of its packages. */
const ECOSYSTEMS = (Object.keys(LAYOUTS) as Ecosystem[]).sort((a, b) => Number(a === 'npm') - Number(b === 'npm'));

/** The registry that a catalogue entry of this operator stands for. */
export function registryOf(operator: string | undefined): Registry {
  return operator === 'Ubuntu' ? 'Debian' : (ECOSYSTEMS.find((ecosystem) => ecosystem === operator) ?? 'any');
}

/** The registries of these operators follow none of the layouts, so NuGet's `/v3/index.json` is not npm's package `v3`. */
const otherOperators = lazy(
  () =>
    new Set(
      builtInEntries().flatMap(({ category, operator }) =>
        category === 'package-registry' && registryOf(operator) === 'any' ? operator : [],
      ),
    ),
);

/** `operator` is the catalogue's, where the host is a registry. Elsewhere only unmistakable paths name a package. */
export function packageAt(path: string, operator?: string): PackageRequest | undefined {
  if (path.length > MAX_PATH_LENGTH) return undefined;
  const followsLayout = operator !== undefined && !otherOperators().has(operator);
  if (!followsLayout && !HINT.test(path)) return undefined;
  const registry = registryOf(operator);
  if (isIndexRequest('GET', path, registry)) return undefined;
  const ecosystems = ecosystemsOf(registry);
  const distinctive = firstMatch(path, ecosystems, 'distinctive');
  return distinctive ?? (followsLayout ? firstMatch(path, ecosystems, 'onRegistry') : undefined);
}

/** The same for a request's target, which has escapes and a query. */
export function packageInTarget(target: string, operator?: string): PackageRequest | undefined {
  const [path = ''] = target.split('?', 1);
  if (!path.includes('%') || path.length > MAX_PATH_LENGTH) return packageAt(path, operator);
  const decoded = readingsOf(path)?.[0];
  // Off a registry, only its escaped slash shows that a path is an npm name.
  return (decoded === undefined ? undefined : packageAt(decoded, operator)) ?? packageAt(path, operator);
}

/** Whether a request is one that a client needs whichever packages it installs. */
export function isIndexRequest(method: string, path: string, registry: Registry): boolean {
  if (path.length > MAX_PATH_LENGTH) return false;
  const ecosystems = ecosystemsOf(registry);
  if (method === 'POST') return ecosystems.includes('npm') && NPM_AUDIT.test(path);
  if (method !== 'GET' && method !== 'HEAD') return false;
  return path === '/' || ecosystems.some((ecosystem) => LAYOUTS[ecosystem].index.test(path));
}

/** For allow rules: whether the path is certainly of one of these packages. */
export function isListed(patterns: readonly string[], path: string, registry: Registry): boolean {
  const wanted = packageAt(path, registry);
  if (!wanted) return false;
  const name = normalizeName(wanted.ecosystem, wanted.name);
  // To find the module of an import path, Go asks about each prefix of that path, and gives up at a 403.
  const isProbe = wanted.ecosystem === 'Go modules' && !wanted.isDownload;
  return patterns.some((written) => {
    const pattern = normalizeName(wanted.ecosystem, written);
    return (
      matchesGlob(pattern, name) || (isProbe && (matchesGlob(`${pattern}/*`, name) || pattern.startsWith(`${name}/`)))
    );
  });
}

/** For deny rules: whether the path might be of one of these packages, on a server that ignores case too. */
export function mayBeListed(patterns: readonly string[], path: string, registry: Registry): boolean {
  if (path.length > MAX_PATH_LENGTH) return true;
  const spellings = new Set([path, path.toLowerCase(), path.replace(/\/$/, '')]);
  return [...spellings].some((spelling) =>
    // A registry of unknown kind is read as each kind in turn.
    ecosystemsOf(registry).some((ecosystem) => {
      const wanted = packageAt(spelling, ecosystem);
      const loose = (name: string) => normalizeName(ecosystem, name).toLowerCase();
      return wanted && patterns.some((pattern) => matchesGlob(loose(pattern), loose(wanted.name)));
    }),
  );
}

/** The form in which two names of one package are equal. */
export function normalizeName(ecosystem: Ecosystem, name: string): string {
  const layout: Layout = LAYOUTS[ecosystem];
  return layout.normalize?.(name) ?? name;
}

function ecosystemsOf(registry: Registry): readonly Ecosystem[] {
  return registry === 'any' ? ECOSYSTEMS : [registry];
}

function firstMatch(
  path: string,
  ecosystems: readonly Ecosystem[],
  kind: 'distinctive' | 'onRegistry',
): PackageRequest | undefined {
  for (const ecosystem of ecosystems) {
    const layout: Layout = LAYOUTS[ecosystem];
    for (const shape of layout[kind]) {
      const { name, version } = shape.exec(path)?.groups ?? {};
      if (name) return { ecosystem, name: layout.fromUrl?.(name) ?? name, version, isDownload: version !== undefined };
    }
  }
  return undefined;
}
