// The files and variables that make clients trust the inspecting authority, beside every root that they trust already.
import { createHash } from 'node:crypto';
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { entriesOf, readRegularFile } from './paths.ts';

const BUNDLE = 'bundle.pem';
const EXTRA_ROOTS = 'extra.pem';
const JAVA_STORE = 'cacerts.jks';
const JAVA_STORE_PASSWORD = 'changeit';

/** Each of these replaces a client's roots, so it names the whole bundle. */
const BUNDLE_VARIABLES = [
  'SSL_CERT_FILE',
  'CURL_CA_BUNDLE',
  'GIT_SSL_CAINFO',
  'REQUESTS_CA_BUNDLE',
  'PIP_CERT',
  'HTTPLIB2_CA_CERTS',
  'CONDA_SSL_VERIFY',
  'npm_config_cafile',
  'NPM_CONFIG_CAFILE',
  'CARGO_HTTP_CAINFO',
  'AWS_CA_BUNDLE',
  'CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE',
  'GRPC_DEFAULT_SSL_ROOTS_FILE_PATH',
  'NIX_SSL_CERT_FILE',
];
/** Each of these adds to a client's roots. Node parses the file at every start, so it is kept short. */
const EXTRA_VARIABLES = ['NODE_EXTRA_CA_CERTS', 'DENO_CERT'];

/** The variables above override the roots that these files name, which would otherwise be lost. */
const HOME_SETTINGS = [
  ...['.npmrc', '.gitconfig', '.config/git/config', '.config/pip/pip.conf', '.pip/pip.conf'],
  ...['.cargo/config.toml', '.aws/config', '.condarc'],
];
const OTHER_SETTINGS = ['.npmrc', '.git/config', '/etc/gitconfig', '/etc/pip.conf'];
const ROOTS_SETTING =
  /^[ \t]*(?:cafile|sslCAInfo|cert|cainfo|ca_bundle|ssl_verify)[ \t]*[=:][ \t]*["']?([^"'\r\n]+)/gim;

/** Where Debian and Alpine, Fedora, SUSE, and macOS keep the system's roots. */
const SYSTEM_BUNDLES = [
  '/etc/ssl/certs/ca-certificates.crt',
  '/etc/pki/tls/certs/ca-bundle.crt',
  '/etc/ssl/ca-bundle.pem',
  '/etc/ssl/cert.pem',
];
const SYSTEM_JAVA_STORES = ['/etc/ssl/certs/java/cacerts', '/etc/pki/java/cacerts'];
/** The folders in which Chromium, Chrome, Playwright's Chrome and Edge look for policies. */
const BROWSER_FOLDERS = [
  ...['/etc/chromium', '/etc/chromium-browser'],
  ...['/etc/opt/chrome', '/etc/opt/chrome_for_testing', '/etc/opt/edge'],
];

const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----([A-Za-z0-9+/=\s]+)-----END CERTIFICATE-----/g;
/** Two nested sequences, then a version or a serial number. JKS and unencrypted PKCS #12 both hold plain DER. */
const DER_CERTIFICATE = /0\x82(..)0\x82..(?:\xa0|\cB)/gs;

/** A certificate's DER bytes in base64. */
type Certificate = string;

const readFile = (path: string | undefined): string => (path && readRegularFile(path)) ?? '';

/** Takes certificates alone, so a private key in the same file is never copied. */
const fromPem = (text: string): Certificate[] =>
  [...text.matchAll(PEM_CERTIFICATE)].map(([, base64 = '']) => base64.replace(/\s/g, ''));

const toPem = (certificates: Certificate[]): string =>
  [...new Set(certificates)]
    .map((base64) => `-----BEGIN CERTIFICATE-----\n${base64.replace(/.{1,64}/g, '$&\n')}-----END CERTIFICATE-----\n`)
    .join('');

function fromJavaStore(bytes: string): Certificate[] {
  return [...bytes.matchAll(DER_CERTIFICATE)].flatMap(({ index, 1: length = '' }) => {
    const der = Buffer.from(bytes.slice(index, index + 4 + Buffer.from(length, 'latin1').readUInt16BE()), 'latin1');
    // Java rejects a whole store over one bad entry. A certificate's signed part is followed by a sequence.
    return der.length > 8 && der[8 + der.readUInt16BE(6)] === 0x30 ? der.toString('base64') : [];
  });
}

/** A JKS file, which every version of Java reads, with one trusted-certificate entry for each certificate. */
function toJavaStore(certificates: Certificate[]): Buffer {
  const integer = (value: number, bytes = 4) => Buffer.from(value.toString(16).padStart(bytes * 2, '0'), 'hex');
  const text = (value: string) => [integer(value.length, 2), Buffer.from(value)];
  const [magic, version, trustedCertificate] = [0xfeedfeed, 2, 2];
  const entries = [...new Set(certificates)].map((base64, index) => {
    const der = Buffer.from(base64, 'base64');
    return [
      integer(trustedCertificate),
      ...text(`root-${index}`),
      integer(0, 8),
      ...text('X.509'),
      integer(der.length),
      der,
    ];
  });
  const body = Buffer.concat([integer(magic), integer(version), integer(entries.length), ...entries.flat()]);
  const password = Buffer.from(JAVA_STORE_PASSWORD, 'utf16le').swap16();
  return Buffer.concat([body, createHash('sha1').update(password).update('Mighty Aphrodite').update(body).digest()]);
}

function callersRoots(env: NodeJS.ProcessEnv): Certificate[] {
  const home = env.HOME ?? '/';
  const configured = [...HOME_SETTINGS.map((path) => join(home, path)), ...OTHER_SETTINGS]
    .flatMap((file) => [...readFile(file).matchAll(ROOTS_SETTING)])
    .map(([, path = '']) => path.trim().replace(/^~(?=\/)/, home));
  const named = [...BUNDLE_VARIABLES, ...EXTRA_VARIABLES].map((name) => env[name]);
  const inFolders = (env.SSL_CERT_DIR?.split(delimiter) ?? []).flatMap((folder) =>
    entriesOf(folder).map(({ name }) => join(folder, name)),
  );
  return [...new Set([...named, ...configured, ...inFolders])].flatMap((path) => fromPem(readFile(path)));
}

function javaRoots(env: NodeJS.ProcessEnv): Certificate[] {
  const chosen = /-Djavax\.net\.ssl\.trustStore=["']?([^\s"']+)/.exec(env.JAVA_TOOL_OPTIONS ?? '')?.[1];
  const java = env.PATH?.split(delimiter)
    .map((folder) => join(folder, 'java'))
    .find(existsSync);
  const homes = [env.JAVA_HOME, java && join(realpathSync(java), '../..')];
  const stores = homes.flatMap((home) => (home ? join(home, 'lib/security/cacerts') : []));
  return [chosen, ...stores].flatMap((path) => fromJavaStore(readFile(path)));
}

/** The roots that clients would have trusted by themselves, in PEM. outgate verifies servers on their behalf. */
export function trustedRoots(env: NodeJS.ProcessEnv): string {
  const system = fromPem(readFile(SYSTEM_BUNDLES.find(existsSync)));
  return toPem([...callersRoots(env), ...system, ...fromPem(rootCertificates.join('\n')), ...javaRoots(env)]);
}

/** The bundles, by file name. `authority` is in PEM, and `env` is the environment that the clients would have had. */
export function trustFiles(authority: string, env: NodeJS.ProcessEnv): Record<string, string | Buffer> {
  const system = fromPem(readFile(SYSTEM_BUNDLES.find(existsSync)) || rootCertificates.join('\n'));
  const own = [...fromPem(authority), ...callersRoots(env)];
  const isSystems = new Set(system);
  return {
    [BUNDLE]: toPem([...own, ...system]),
    [EXTRA_ROOTS]: toPem([
      ...own.filter((certificate) => !isSystems.has(certificate)),
      ...EXTRA_VARIABLES.flatMap((name) => fromPem(readFile(env[name]))),
    ]),
    [JAVA_STORE]: toJavaStore([...own, ...system, ...javaRoots(env)]),
  };
}

/** The variables that point every client at the `trustFiles` in this folder. */
export function trustVariables(folder: string, env: NodeJS.ProcessEnv): Record<string, string> {
  const store = join(folder, JAVA_STORE);
  // Of two settings with one name, Java takes the later.
  const javaOptions = [
    env.JAVA_TOOL_OPTIONS,
    `-Djavax.net.ssl.trustStore=${/\s/.test(store) ? `"${store}"` : store}`,
    env.JAVA_TOOL_OPTIONS?.includes('trustStorePassword') &&
      `-Djavax.net.ssl.trustStorePassword=${JAVA_STORE_PASSWORD}`,
  ];
  return Object.fromEntries([
    ...BUNDLE_VARIABLES.map((name) => [name, join(folder, BUNDLE)]),
    ...EXTRA_VARIABLES.map((name) => [name, join(folder, EXTRA_ROOTS)]),
    ['JAVA_TOOL_OPTIONS', javaOptions.filter(Boolean).join(' ')],
  ]);
}

/**
 * By absolute path, what a sandbox shows in place of the system's own files. They serve the clients that read no
 * variable, and those that are started with a cleared environment.
 */
export function systemTrustFiles(
  authority: string,
  files: Record<string, string | Buffer>,
): Record<string, string | Buffer> {
  const replacing = (paths: string[], name: string) =>
    paths.filter(existsSync).map((path) => [realpathSync(path), files[name]]);
  const policy = JSON.stringify({ CACertificates: fromPem(authority) });
  return Object.fromEntries([
    ...replacing(SYSTEM_BUNDLES, BUNDLE),
    ...replacing(SYSTEM_JAVA_STORES, JAVA_STORE),
    ...BROWSER_FOLDERS.filter(existsSync).map((folder) => [join(folder, 'policies/managed/outgate.json'), policy]),
  ]);
}
