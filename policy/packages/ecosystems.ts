// The URL layout and the naming rules of each package ecosystem.
//
// In a file name, `name` always takes as much as it can. Otherwise `boto3-1x-1.0.tar.gz`, which anyone may publish,
// would pass for a version of boto3.

export interface Layout {
  /** Paths that show this ecosystem on any host, such as a mirror. Groups: `name`, and `version` for a download. */
  readonly distinctive: readonly RegExp[];
  /** Paths that any site might have, which count only on a host that is known to be a registry. */
  readonly onRegistry: readonly RegExp[];
  /** What a client reads before it can ask for a package: listings, signatures, checksums. */
  readonly index: RegExp;
  /** A name as events show it, from the way that a URL spells it. */
  readonly fromUrl?: (name: string) => string;
  /** Two names that the registry takes for the same have the same normal form. By default they must be equal. */
  readonly normalize?: (name: string) => string;
}

/** PEP 503. */
const pythonName = (name: string) => name.toLowerCase().replace(/[-_.]+/g, '-');
const lowerCase = (name: string) => name.toLowerCase();

/** Lets the long expressions be put together from named parts. */
const path = (parts: TemplateStringsArray, ...values: string[]) => new RegExp(String.raw(parts, ...values));

const SDIST = String.raw`(?<name>[\w.-]+)-(?<version>\d[\w.!+]*?)\.(?:tar\.(?:gz|bz2)|zip)`;
const NPM_NAME = String.raw`(?<name>(?:@[\w.~-]+\/)?[a-zA-Z\d][\w.~-]*)`;
/** Artifactory, Nexus, GitLab and CodeArtifact all have `npm` in the path of such a repository. */
const NPM_MIRROR = String.raw`(?:\/[\w.-]+)*?\/[\w.-]*npm[\w.-]*(?:\/[\w.-]+)??`;
/** A module's path starts at the first segment with a dot. Whatever is before that belongs to the mirror. */
const GO_MODULE = String.raw`^(?:\/[\w-]+)*\/(?<name>[\w-]+\.[\w.!~/+-]+)`;
const GEM = String.raw`(?<name>[\w.-]+)-(?<version>\d[\w.]*)(?:-[a-z]\w*)*`;
const MAVEN_ROOT = String.raw`^(?:\/dl\/android)?(?:\/(?:nexus\/)?(?:repository|artifactory|content\/\w+)\/[\w.-]+|\/maven2?|\/m2)?`;
const MAVEN_NAME = String.raw`(?<name>[\w.-]+(?:\/[\w.-]+)*\/(?<artifact>[\w.-]+))`;
/** Gradle's plugin portal puts a digest between the version and the file. */
const MAVEN_FILE = String.raw`(?:[\da-f]{64}\/)?\k<artifact>-\d[^/]*`;
const CHECKSUM = String.raw`\.(?:asc|md5|sha1|sha256|sha512)`;
const APT_SUITE_FILE = String.raw`(?:Packages|Sources|Contents-|Translation-|Components-|Commands-|icons-)[\w@.-]*(?:(?<=\.diff)\/[\w.-]+)?`;
/** A flat repository keeps these beside its packages, with no `dists` above them, so the list of endings is closed. */
const APT_FLAT_FILE = String.raw`InRelease|Release(?:\.gpg)?|(?:Packages|Sources)(?:\.(?:gz|bz2|xz|lzma|lz4|zst))?|by-hash\/\w+\/[\da-f]+`;
const CONDA_SUBDIR = String.raw`\/(?:noarch|(?:linux|osx|win|emscripten|wasi|zos|freebsd)-\w+)`;

/** By their names in the catalogue. */
export const LAYOUTS = {
  PyPI: {
    distinctive: [
      /\/\+?simple\/(?<name>[\w.-]+)\/$/,
      /\/pypi\/(?<name>[\w.-]+)(?:\/\d[\w.!+-]*)?\/json\/?$/,
      /\/(?<name>[\w.]+)-(?<version>\d[\w.!+]*)(?:-[\w.]+){3,4}\.whl$/,
      /\/(?<name>[\w.]+)-\d[\w.!+]*(?:-[\w.]+){3,4}\.whl\.metadata$/,
      path`\/packages\/(?:[\da-f]{2}\/[\da-f]{2}\/[\da-f]{60}|source\/\w\/[\w.-]+)\/${SDIST}$`,
    ],
    onRegistry: [
      path`\/${SDIST}$`,
      /\/(?<name>[\w.-]+)-\d[\w.!+]*\.tar\.gz\.metadata$/,
      /\/\+?simple\/(?<name>[\w.-]+)(?:\/index\.html)?$/,
      /^\/whl\/(?:[\w.]+\/)*(?<name>[\w.-]+)\/$/,
    ],
    index: /^(?:\/[\w-]+)*\/\+?simple\/?$/,
    fromUrl: pythonName,
    normalize: pythonName,
  },
  npm: {
    distinctive: [
      path`\/${NPM_NAME}\/-\/(?:@[\w.~-]+\/)?[\w.~-]+?-(?<version>\d+\.\d+\.\d+[\w.+-]*)\.tgz$`,
      /\/(?<name>@[\w.~-]+%2[fF][\w.~-]+)$/,
    ],
    onRegistry: [
      path`^\/${NPM_NAME}\/-\/[^/]+$`,
      path`^\/-\/package\/${NPM_NAME}\/dist-tags$`,
      path`^\/${NPM_NAME}(?:\/[\w.+~^-]*)?$`,
      path`^${NPM_MIRROR}\/${NPM_NAME}$`,
    ],
    index: /\/-\/(?:ping|npm\/v1\/keys)$/,
    fromUrl: (name) => name.replace(/%2f/i, '/'),
  },
  'crates.io': {
    distinctive: [
      /\/crates\/(?<name>[\w-]+)\/(?<version>\d[^/]*)\/download$/,
      /\/crates\/(?<name>[\w-]+)\/\k<name>-(?<version>\d[^/]*)\.crate$/,
    ],
    onRegistry: [
      /\/api\/v1\/crates\/(?<name>[\w-]+)(?:\/[^/]+){0,2}$/,
      // The sparse index files a name under its length, or under its first four letters.
      /\/(?:1(?=\/.$)|2(?=\/..$)|3\/(\w)(?=\/\1..$)|([\w-]{2})\/([\w-]{2})(?=\/\2\3))\/(?<name>[\w-]+)$/,
    ],
    index: /^(?:\/[\w-]+)*\/config\.json$/,
    normalize: (name) => name.toLowerCase().replaceAll('_', '-'),
  },
  'Go modules': {
    distinctive: [
      path`${GO_MODULE}\/@v\/(?<version>[^/]+)\.zip$`,
      path`${GO_MODULE}\/@(?:v\/(?:list|[^/]+\.(?:info|mod))|latest)$`,
    ],
    onRegistry: [/\/lookup\/(?<name>[\w-]+\.[\w.!~/+-]+)@v[^/]+$/],
    // Large modules are redirected to Google's storage, under a signed URL that only the proxy hands out.
    index:
      /^(?:\/[\w-]+)*\/sumdb\/[\w.-]+\/(?:supported|latest|tile\/[\w./]+)$|^\/(?:latest|tile\/\d[\w./]+|proxy-golang-org-prod\/.+)$/,
    // A Go proxy spells a capital as `!` and the small letter.
    fromUrl: (name) => name.replace(/!(\w)/g, (_, letter: string) => letter.toUpperCase()),
  },
  RubyGems: {
    distinctive: [
      path`\/gems\/${GEM}\.gem$`,
      /\/quick\/Marshal\.4\.8\/(?<name>[\w.-]+)-\d[\w.]*(?:-[a-z]\w*)*\.gemspec\.rz$/,
    ],
    onRegistry: [/\/info\/(?<name>[\w.-]+)$/, /\/api\/v1\/(?:gems|versions)\/(?<name>[\w.-]+?)(?:\/latest)?\.json$/],
    index: /^(?:\/[\w-]+)*\/(?:versions|names|(?:latest_|prerelease_)?specs\.4\.8\.gz|api\/v1\/dependencies)$/,
  },
  Maven: {
    distinctive: [
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/(?<version>\d[^/]*)\/${MAVEN_FILE}\.(?:jar|aar|war|klib)$`,
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/\d[^/]*\/${MAVEN_FILE}\.(?:pom|module)$`,
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/\d[^/]*-SNAPSHOT\/maven-metadata\.xml(?:${CHECKSUM})?$`,
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/maven-metadata\.xml(?:${CHECKSUM})?$`,
    ],
    onRegistry: [
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/[^/]+\/\k<artifact>-[^/]+(?:${CHECKSUM}|\.pom|\.module)$`,
      path`${MAVEN_ROOT}\/${MAVEN_NAME}\/(?<version>[^/]+)\/\k<artifact>-\k<version>[^/]*$`,
    ],
    // Maven looks up plugin prefixes in these two groups.
    index: path`${MAVEN_ROOT}\/(?:org\/(?:apache\/maven\/plugins|codehaus\/mojo)\/maven-metadata\.xml(?:${CHECKSUM})?|\.meta\/prefixes\.txt(?:${CHECKSUM})?)$`,
    fromUrl: (name) => name.replace(/\/(?=[^/]*$)/, ':').replaceAll('/', '.'),
  },
  Debian: {
    distinctive: [/\/pool\/.*\/(?<name>[a-z\d.+-]+)_(?<version>[^/_]+)_[^/_]+\.[ud]?deb$/],
    onRegistry: [
      /\/(?<name>[a-z\d.+-]+)_(?<version>[^/_]+)_[^/_]+\.[ud]?deb$/,
      /\/pool\/.*\/(?<name>[a-z\d.+-]+)_(?<version>[^/_]+?)(?:\.orig[\w-]*|\.debian)?\.(?:dsc|tar\.\w+(?:\.asc)?|diff\.gz)$/,
    ],
    index: path`\/(?:dists\/.*\/${APT_SUITE_FILE}|${APT_FLAT_FILE})$`,
    normalize: lowerCase,
  },
  Alpine: {
    distinctive: [/\/(?<name>[\w.+-]+)-(?<version>\d[^/-]*-r\d+)\.apk$/],
    onRegistry: [],
    index: /\/APKINDEX\.tar\.gz$/,
  },
  conda: {
    distinctive: [path`${CONDA_SUBDIR}\/(?<name>[\w.-]+)-(?<version>[^/-]+)-[^/-]+\.(?:conda|tar\.bz2)$`],
    onRegistry: [],
    // Users' channels redirect to storage, under two ids and a signature that only the channel hands out.
    index: path`^(?:\/[\da-f]{24}){2}$|${CONDA_SUBDIR}\/(?:(?:current_)?repodata[\w.]*|(?:shards\/)?[\da-f]{64}\.msgpack\.zst)$|\/(?:channeldata|notices|terms)\.json$`,
    normalize: lowerCase,
  },
} as const satisfies Record<string, Layout>;

export type Ecosystem = keyof typeof LAYOUTS;
