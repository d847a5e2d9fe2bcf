// What the path of a request says about a package. These shapes give a mirror away on any host.

const MAX_PATH_LENGTH = 500;

/** Each has the ecosystem as the catalogue names it, and the package as its first group. */
const SHAPES: [ecosystem: string, path: RegExp][] = [
  ['PyPI', /\/\+?simple\/([\w.-]+)\/$/],
  ['PyPI', /\/pypi\/([\w.-]+)(?:\/[\w.]+)?\/json$/],
  ['PyPI', /\/([\w.]+)-\d[^/]*\.whl(?:\.metadata)?$/],
  ['PyPI', /\/packages\/(?:[\da-f]{2}\/[\da-f]{2}\/[\da-f]{60}|source\/\w\/[\w.-]+)\/([\w.-]+?)-\d[^/]*\.tar\.gz$/],
  ['npm', /\/((?:@[\w.-]+\/)?[\w.-]+)\/-\/[^/]+\.tgz$/],
  ['crates.io', /\/crates\/([\w-]+)\/(?:\d[^/]*\/download|[^/]+\.crate)$/],
  ['Go modules', /\/([\w-]+\.[\w.!~/-]+)\/@(?:v\/[^/]+|latest)$/],
  ['RubyGems', /\/gems\/([\w.-]+?)-\d[^/]*\.gem$/],
  ['Debian', /\/pool\/.*\/([a-z\d.+-]+)_[^/]+\.deb$/],
  ['Alpine', /\/([\w.+-]+?)-\d[^/]*-r\d+\.apk$/],
  ['conda', /\/(?:noarch|(?:linux|osx|win)-\w+)\/([\w.-]+?)-\d[^/-]*-[^/-]+\.(?:conda|tar\.bz2)$/],
];
/** Most paths are ruled out by this alone. */
const HINT = /simple\/|\/json$|\/@|\/download$|\.(?:whl|metadata|gz|tgz|crate|gem|deb|apk|conda|bz2)$/;
const NPM_SCOPED = /\/(@[\w.-]+)%2f([\w.-]+)$/i;
/** Any site has such paths, so this counts only on a host that is known to be an npm registry. */
const NPM_DOCUMENT = /^\/((?:@[\w.-]+\/)?[a-z\d][\w.-]*)$/;

interface PackageUrl {
  ecosystem: string;
  name: string;
}

export function packageAt(path: string, knownEcosystem?: string): PackageUrl | undefined {
  if (path.length > MAX_PATH_LENGTH) return undefined;
  if (HINT.test(path)) {
    for (const [ecosystem, shape] of SHAPES) {
      const name = shape.exec(path)?.[1];
      // A Go proxy spells a capital as `!` and the small letter.
      if (name) return { ecosystem, name: name.replace(/!(\w)/g, (_, letter: string) => letter.toUpperCase()) };
    }
    const [, scope, name] = NPM_SCOPED.exec(path) ?? [];
    if (scope) return { ecosystem: 'npm', name: `${scope}/${name}` };
  }
  const name = knownEcosystem === 'npm' ? NPM_DOCUMENT.exec(path)?.[1] : undefined;
  return name ? { ecosystem: 'npm', name } : undefined;
}
