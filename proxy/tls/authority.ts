import { constants, createPrivateKey, generateKeyPairSync, type KeyObject, X509Certificate } from 'node:crypto';
import { createSecureContext, type SecureContext } from 'node:tls';
import { LRUCache } from 'lru-cache';
import { UsageError } from '../../core/errors.ts';
import type { Host } from '../../policy/host.ts';
import { authorityCertificate, type Issuer, issuerOf, publicKeyOf, serverCertificate } from './certificates.ts';

/** A context takes about 20 kB. */
const MAX_CONTEXTS = 512;
/** Well within a certificate's life. */
const CONTEXT_TTL_MS = 86_400_000;
/** A certificate costs a few milliseconds of the event loop. Each domain has a share, so that one cannot take all. */
const MINTING = { overall: { burst: 1024, perSecond: 100 }, perDomain: { burst: 256, perSecond: 25 } };
const MAX_DOMAINS = 1024;

class TokenBucket {
  readonly #rate: { burst: number; perSecond: number };
  #tokens: number;
  #filledAt = performance.now();

  constructor(rate: { burst: number; perSecond: number }) {
    this.#rate = rate;
    this.#tokens = rate.burst;
  }

  take(): boolean {
    const now = performance.now();
    this.#tokens = Math.min(this.#rate.burst, this.#tokens + ((now - this.#filledAt) / 1000) * this.#rate.perSecond);
    this.#filledAt = now;
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}

const newKey = (): KeyObject => generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey;
const toPem = (key: KeyObject): string => key.export({ type: 'pkcs8', format: 'pem' }).toString();

/** Signs the certificates that outgate shows to the clients whose TLS it inspects. */
export class CertificateAuthority {
  /** What clients must trust, in PEM. */
  readonly certificate: string;
  readonly #issuer: Issuer;
  /** Every server certificate has this one key, which never leaves memory. */
  readonly #serverKey: { pem: string; publicKey: Buffer };
  readonly #contexts = new LRUCache<string, SecureContext>({ max: MAX_CONTEXTS, ttl: CONTEXT_TTL_MS });
  readonly #overall = new TokenBucket(MINTING.overall);
  readonly #byDomain = new LRUCache<string, TokenBucket>({
    max: MAX_DOMAINS,
    memoMethod: () => new TokenBucket(MINTING.perDomain),
  });

  private constructor(certificate: X509Certificate, key: KeyObject) {
    this.certificate = certificate.toString();
    this.#issuer = issuerOf(certificate, key);
    const serverKey = newKey();
    this.#serverKey = { pem: toPem(serverKey), publicKey: publicKeyOf(serverKey) };
  }

  /** A new authority, whose key exists only in this process. */
  static create(): CertificateAuthority {
    const key = newKey();
    return new CertificateAuthority(authorityCertificate(key), key);
  }

  /** A new authority as the text of a file for `fromPem`: its private key, then its certificate. */
  static createPem(): string {
    const key = newKey();
    return toPem(key) + authorityCertificate(key).toString();
  }

  /** `file` names the text's source in errors. */
  static fromPem(pem: string, file: string): CertificateAuthority {
    const unusable = (cause: string) => new UsageError(`${file} cannot be the inspecting authority: ${cause}.`);
    const read = <Value>(parse: () => Value, what: string): Value => {
      try {
        return parse();
      } catch {
        throw unusable(`it holds no ${what} in PEM`);
      }
    };
    const certificate = read(() => new X509Certificate(pem), 'certificate');
    const key = read(() => createPrivateKey({ key: pem, passphrase: '' }), 'unencrypted private key');
    if (!certificate.ca) throw unusable("its certificate is not an authority's (CA:TRUE)");
    if (!certificate.checkPrivateKey(key)) throw unusable('its key does not belong to its certificate');
    if (key.asymmetricKeyType !== 'ec' && key.asymmetricKeyType !== 'rsa') throw unusable('its key is not EC or RSA');
    if (Date.parse(certificate.validTo) < Date.now()) throw unusable(`it expired on ${certificate.validTo}`);
    return new CertificateAuthority(certificate, key);
  }

  /** The TLS context that serves this host. Returns nothing while too many new hosts are being asked for. */
  contextFor(host: Host): SecureContext | undefined {
    const cached = this.#contexts.get(host.text);
    if (cached) return cached;
    const domain = host.text.split('.').slice(-2).join('.');
    if (!this.#byDomain.memo(domain).take() || !this.#overall.take()) return undefined;
    const context = createSecureContext({
      key: this.#serverKey.pem,
      cert: serverCertificate(this.#issuer, this.#serverKey.publicKey, host).toString() + this.certificate,
      minVersion: 'TLSv1.2',
      // Without this, OpenSSL cannot resume a session in which it asks for a client certificate.
      sessionIdContext: 'outgate',
      secureOptions: constants.SSL_OP_NO_RENEGOTIATION,
    });
    this.#contexts.set(host.text, context);
    return context;
  }
}
