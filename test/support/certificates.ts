import { execFileSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { join } from 'node:path';
import { parseHost } from '../../policy/host.ts';
import { authorityCertificate, issuerOf, publicKeyOf, serverCertificate } from '../../proxy/tls/certificates.ts';
import { scratch, scratchFile } from './scratch.ts';

const newKey = () => generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;

/** A throw-away certificate authority that vouches for any name. */
export class Authority {
  readonly #folder = scratch({ 'empty.cnf': '' });
  readonly #issued = new Map<string, { key: string; cert: string }>();
  readonly file = join(this.#folder, 'ca.pem');
  readonly cert: string;

  constructor() {
    const extensions = ['basicConstraints=critical,CA:TRUE', 'keyUsage=critical,keyCertSign'];
    this.cert = this.#create('ca', [...extensions, 'subjectKeyIdentifier=hash']).cert;
  }

  /** Options for `tls.createServer`, good for these names and addresses. */
  issue(...names: string[]): { key: string; cert: string } {
    const subjects = names.map((name) => `${isIP(name) ? 'IP' : 'DNS'}:${name}`).join();
    const pair =
      this.#issued.get(subjects) ??
      this.#create(
        'leaf',
        [`subjectAltName=${subjects}`, 'extendedKeyUsage=serverAuth', 'authorityKeyIdentifier=keyid'],
        ['-CA', 'ca.pem', '-CAkey', 'ca.key'],
      );
    this.#issued.set(subjects, pair);
    return pair;
  }

  /** Makes Node, npm, curl, git, pip and Python trust it. */
  get env(): Record<string, string> {
    const names = ['NODE_EXTRA_CA_CERTS', 'SSL_CERT_FILE', 'CURL_CA_BUNDLE', 'GIT_SSL_CAINFO', 'REQUESTS_CA_BUNDLE'];
    return Object.fromEntries([...names, 'npm_config_cafile'].map((name) => [name, this.file]));
  }

  #create(name: string, extensions: string[], signer: string[] = []) {
    const request = 'req -x509 -config empty.cnf -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'.split(' ');
    const output = ['-subj', `/O=outgate test ${name}`, '-keyout', `${name}.key`, '-out', `${name}.pem`];
    const added = extensions.flatMap((extension) => ['-addext', extension]);
    execFileSync('openssl', [...request, ...output, ...signer, ...added], { cwd: this.#folder, stdio: 'pipe' });
    const read = (suffix: string) => readFileSync(join(this.#folder, `${name}.${suffix}`), 'utf8');
    return { key: read('key'), cert: read('pem') };
  }
}

/** The same for tests that may need only Node. It is built on outgate's own code, so the lab keeps to OpenSSL's. */
export class InProcessAuthority {
  readonly #key = newKey();
  readonly #certificate = authorityCertificate(this.#key);
  readonly cert = this.#certificate.toString();
  readonly file = scratchFile('ca.pem', this.cert);

  /** Options for `tls.createServer`, good for this name or address. */
  issue(name = 'allowed.test'): { key: string; cert: string } {
    const key = newKey();
    const cert = serverCertificate(issuerOf(this.#certificate, this.#key), publicKeyOf(key), parseHost(name));
    return { key: key.export({ type: 'pkcs8', format: 'pem' }), cert: cert.toString() };
  }
}
