// Writes the two kinds of X.509 certificate that inspection needs (RFC 5280). Node signs them, but cannot lay them out.
import { createHash, createPublicKey, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import * as asn1 from 'asn1js';
import { addressBytes } from '../../policy/address.ts';
import type { Host } from '../../policy/host.ts';

const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 3650;
const LEAF_DAYS = 30;
/** A client whose clock is behind must not find a certificate not yet valid. */
const BACKDATED_DAYS = 2;

const OID = {
  commonName: '2.5.4.3',
  subjectKeyId: '2.5.29.14',
  keyUsage: '2.5.29.15',
  subjectAltName: '2.5.29.17',
  basicConstraints: '2.5.29.19',
  authorityKeyId: '2.5.29.35',
  extendedKeyUsage: '2.5.29.37',
  serverAuth: '1.3.6.1.5.5.7.3.1',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
  rsaWithSha256: '1.2.840.113549.1.1.11',
};
const CONTEXT_SPECIFIC = 3;
const NAME_TAG = { name: 2, address: 7 };

/** What a certificate must repeat of the authority that signs it. */
export interface Issuer {
  key: KeyObject;
  name: asn1.AsnType;
  keyId: Uint8Array | undefined;
}

const sequence = (...value: asn1.AsnType[]) => new asn1.Sequence({ value });
const oid = (value: string) => new asn1.ObjectIdentifier({ value });
const octets = (valueHex: ArrayBuffer | Uint8Array) => new asn1.OctetString({ valueHex: new Uint8Array(valueHex) });
const bits = (bytes: Uint8Array, unusedBits = 0) => new asn1.BitString({ valueHex: new Uint8Array(bytes), unusedBits });
const parsed = (der: Uint8Array) => asn1.fromBER(new Uint8Array(der)).result;
const childrenOf = (node: asn1.AsnType | undefined) => (node instanceof asn1.Constructed ? node.valueBlock.value : []);

function implicit(tagNumber: number, bytes: Uint8Array | readonly number[]): asn1.AsnType {
  return new asn1.Primitive({ idBlock: { tagClass: CONTEXT_SPECIFIC, tagNumber }, valueHex: new Uint8Array(bytes) });
}

function explicit(tagNumber: number, node: asn1.AsnType): asn1.AsnType {
  return new asn1.Constructed({ idBlock: { tagClass: CONTEXT_SPECIFIC, tagNumber }, value: [node] });
}

function extension(id: string, value: asn1.AsnType, isCritical = false): asn1.AsnType {
  return sequence(oid(id), ...(isCritical ? [new asn1.Boolean({ value: true })] : []), octets(value.toBER()));
}

function distinguishedName(commonName: string): asn1.AsnType {
  return sequence(new asn1.Set({ value: [sequence(oid(OID.commonName), new asn1.Utf8String({ value: commonName }))] }));
}

/** RFC 5280 writes years before 2050 with two digits, and no time with a fraction of a second. */
function daysFromNow(days: number): asn1.AsnType {
  const valueDate = new Date(Date.now() + days * DAY_MS);
  valueDate.setUTCMilliseconds(0);
  return valueDate.getUTCFullYear() < 2050 ? new asn1.UTCTime({ valueDate }) : new asn1.GeneralizedTime({ valueDate });
}

/** The `SubjectPublicKeyInfo` of a private key, in DER. */
export function publicKeyOf(key: KeyObject): Buffer {
  return createPublicKey(key).export({ type: 'spki', format: 'der' });
}

function issue(issuer: Issuer, subject: asn1.AsnType, publicKey: Buffer, days: number, extensions: asn1.AsnType[]) {
  const algorithm =
    issuer.key.asymmetricKeyType === 'rsa'
      ? sequence(oid(OID.rsaWithSha256), new asn1.Null())
      : sequence(oid(OID.ecdsaWithSha256));
  // The leading byte keeps the serial number positive and minimally encoded.
  const serial = new asn1.Integer({ valueHex: Uint8Array.of(1, ...randomBytes(16)) });
  const signed = sequence(
    explicit(0, new asn1.Integer({ value: 2 })),
    serial,
    algorithm,
    issuer.name,
    sequence(daysFromNow(-BACKDATED_DAYS), daysFromNow(days)),
    subject,
    parsed(publicKey),
    explicit(3, sequence(...extensions)),
  );
  const signature = sign('sha256', Buffer.from(signed.toBER()), issuer.key);
  return new X509Certificate(Buffer.from(sequence(signed, algorithm, bits(signature)).toBER()));
}

/** A self-signed authority that can sign for servers, and cannot make another authority. */
export function authorityCertificate(key: KeyObject): X509Certificate {
  const publicKey = publicKeyOf(key);
  const keyId = createHash('sha256').update(publicKey).digest().subarray(0, 20);
  // Clients find an issuer by its name, so two authorities in one bundle must not share one.
  const name = distinguishedName(`outgate inspection authority ${keyId.toString('hex', 0, 6)}`);
  const signsCertificatesAndLists = bits(Uint8Array.of(0b0000_0110), 1);
  return issue({ key, name, keyId }, name, publicKey, AUTHORITY_DAYS, [
    extension(OID.basicConstraints, sequence(new asn1.Boolean({ value: true }), new asn1.Integer({ value: 0 })), true),
    extension(OID.keyUsage, signsCertificatesAndLists, true),
    extension(OID.subjectKeyId, octets(keyId)),
  ]);
}

/** A certificate for this one host. Python 3.13 refuses one that has fewer extensions, or no subject. */
export function serverCertificate(issuer: Issuer, publicKey: Buffer, host: Host): X509Certificate {
  const written = host.kind === 'name' ? Buffer.from(host.text) : addressBytes(host.text);
  const makesSignatures = bits(Uint8Array.of(0b1000_0000), 7);
  return issue(issuer, distinguishedName('inspected by outgate'), publicKey, LEAF_DAYS, [
    extension(OID.basicConstraints, sequence(), true),
    extension(OID.keyUsage, makesSignatures, true),
    extension(OID.extendedKeyUsage, sequence(oid(OID.serverAuth))),
    extension(OID.subjectAltName, sequence(implicit(NAME_TAG[host.kind], written))),
    ...(issuer.keyId ? [extension(OID.authorityKeyId, sequence(implicit(0, issuer.keyId)))] : []),
  ]);
}

/** Reads the name and key identifier from an authority's certificate, which another program may have made. */
export function issuerOf(certificate: X509Certificate, key: KeyObject): Issuer {
  const fields = childrenOf(childrenOf(parsed(certificate.raw))[0]);
  const [, , , , , subject = sequence()] = fields;
  const extensions = childrenOf(childrenOf(fields.at(-1))[0]).map(childrenOf);
  const wrapped = extensions
    .find(([id]) => id instanceof asn1.ObjectIdentifier && id.getValue() === OID.subjectKeyId)
    ?.at(-1);
  const keyId = wrapped instanceof asn1.OctetString ? parsed(wrapped.valueBlock.valueHexView) : undefined;
  return { key, name: subject, keyId: keyId instanceof asn1.OctetString ? keyId.valueBlock.valueHexView : undefined };
}
