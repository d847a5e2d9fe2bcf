// The store's Ed25519 key, and the DSSE envelopes (https://github.com/secure-systems-lab/dsse) that it signs.
import {
  createHash,
  createPrivateKey,
  createPublicKey,
  generateKeyPairSync,
  type KeyObject,
  sign,
  verify,
} from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { errorMessage, UsageError } from '../core/errors.ts';
import { makeFolder } from '../core/make-folder.ts';
import { keysFolder } from './run-files.ts';

/** An envelope that is not one, or whose signature does not hold. The message is a clause that says which. */
export class BadEnvelope extends Error {}

export function publicKeyPath(directory: string): string {
  return join(keysFolder(directory), 'signing', 'public.pem');
}

/** Made on first use. */
export function signingKey(directory: string): KeyObject {
  const folder = dirname(publicKeyPath(directory));
  try {
    if (!existsSync(folder)) createKeyPair(folder);
    const key = createPrivateKey(readFileSync(join(folder, 'private.pem')));
    if (key.asymmetricKeyType !== 'ed25519') throw new Error('it is not an Ed25519 key');
    return key;
  } catch (error) {
    throw new UsageError(`The signing key in ${folder} cannot be used: ${errorMessage(error)}.`);
  }
}

/** A rename never replaces a folder that has files, so of two runs that start together, both end up with one key. */
function createKeyPair(folder: string): void {
  makeFolder(dirname(folder), 0o700);
  const draft = mkdtempSync(`${folder}.new-`);
  try {
    const { privateKey, publicKey } = generateKeyPairSync('ed25519');
    const options = { mode: 0o600, flush: true };
    writeFileSync(join(draft, 'private.pem'), privateKey.export({ type: 'pkcs8', format: 'pem' }), options);
    writeFileSync(join(draft, 'public.pem'), publicKey.export({ type: 'spki', format: 'pem' }), options);
    renameSync(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** The SHA-256 of the public key in DER, as `openssl pkey -pubin -outform DER | sha256sum` prints it. */
export function fingerprintOf(key: KeyObject): string {
  return `SHA256:${createHash('sha256').update(publicDer(key)).digest('hex')}`;
}

export function signEnvelope(payloadType: string, payload: Buffer, key: KeyObject): string {
  return serialize(payloadType, payload, sign(null, signedBytes(payloadType, payload), key), key);
}

/** The payload and the fingerprint of the key that signed it. Whether to trust that key is the caller's question. */
export function openEnvelope(payloadType: string, text: string): { payload: Buffer; fingerprint: string } {
  const { payload, signature, key } = parse(text);
  if (!verify(null, signedBytes(payloadType, payload), key, signature)) {
    throw new BadEnvelope('its signature does not match its content');
  }
  // A signature covers neither the envelope's layout nor base64's spare bits, so only one spelling is accepted.
  if (text !== serialize(payloadType, payload, signature, key)) {
    throw new BadEnvelope(
      'its content is as signed, but the bytes around it are not, as when an editor saves it again',
    );
  }
  return { payload, fingerprint: fingerprintOf(key) };
}

/** DSSE's pre-authentication encoding, which binds the payload to its type. */
function signedBytes(payloadType: string, payload: Buffer): Buffer {
  return Buffer.concat([Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${payload.length} `), payload]);
}

/** `publicKey` is an addition to DSSE, whose readers ignore fields that they do not know. */
function serialize(payloadType: string, payload: Buffer, signature: Buffer, key: KeyObject): string {
  const publicKey = publicDer(key).toString('base64');
  const signatures = [{ keyid: fingerprintOf(key), sig: signature.toString('base64'), publicKey }];
  return JSON.stringify({ payloadType, signatures, payload: payload.toString('base64') });
}

function parse(text: string): { payload: Buffer; signature: Buffer; key: KeyObject } {
  try {
    const {
      payload,
      signatures: [{ sig, publicKey }],
    } = JSON.parse(text);
    const key = createPublicKey({ key: fromBase64(publicKey), type: 'spki', format: 'der' });
    if (key.asymmetricKeyType === 'ed25519') return { payload: fromBase64(payload), signature: fromBase64(sig), key };
  } catch {
    // The parser's own message would quote the file.
  }
  throw new BadEnvelope('it is not a whole DSSE envelope with an Ed25519 signature');
}

/** `String` keeps `Buffer.from` from allocating for an object that only claims a length. */
function fromBase64(value: unknown): Buffer {
  return Buffer.from(String(value), 'base64');
}

function publicDer(key: KeyObject): Buffer {
  return (key.type === 'public' ? key : createPublicKey(key)).export({ type: 'spki', format: 'der' });
}
