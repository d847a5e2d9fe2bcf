// Chromium's headless shell, which Playwright and Puppeteer start, takes extra roots only from the user's NSS database.
import { createHash, randomInt, X509Certificate } from 'node:crypto';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { type AsnType, type Constructed, fromBER } from 'asn1js';
import { makeFolder } from '../core/make-folder.ts';

/** NSS keeps each PKCS #11 attribute in a column that is named after its number. */
const COLUMN = {
  class: 'a0',
  isToken: 'a1',
  isPrivate: 'a2',
  label: 'a3',
  value: 'a11',
  certificateType: 'a80',
  issuer: 'a81',
  serialNumber: 'a82',
  subject: 'a101',
  keyId: 'a102',
  serverTrust: 'ace536358',
  clientTrust: 'ace536359',
  codeTrust: 'ace53635a',
  emailTrust: 'ace53635b',
  stepUp: 'ace536360',
  sha1: 'ace5363b4',
};
type NssObject = Partial<Record<keyof typeof COLUMN, Uint8Array>>;

const hex = (digits: string): Buffer => Buffer.from(digits, 'hex');
const [YES, NO] = [hex('01'), hex('00')];
const CLASS = { certificate: hex('00000001'), trust: hex('ce534353') };
const TRUST = { authority: hex('ce534352'), none: hex('ce534353') };
const X509 = hex('00000000');
const MAX_OBJECT_ID = 2 ** 30;

function objectsFor(authority: string): NssObject[] {
  const { raw } = new X509Certificate(authority);
  const partsOf = (node: AsnType | undefined): AsnType[] => (node as Constructed).valueBlock.value;
  const [, serialNumber, , issuer, , subject] = partsOf(partsOf(fromBER(raw).result)[0]).map(
    (part) => part.valueBeforeDecodeView,
  );
  const sha1 = createHash('sha1').update(raw).digest();
  const shared = { isToken: YES, isPrivate: NO, label: Buffer.from('outgate'), issuer, serialNumber };
  const otherUses = { clientTrust: TRUST.none, codeTrust: TRUST.none, emailTrust: TRUST.none, stepUp: NO };
  return [
    { ...shared, class: CLASS.certificate, certificateType: X509, value: raw, subject, keyId: sha1 },
    { ...shared, class: CLASS.trust, sha1, serverTrust: TRUST.authority, ...otherUses },
  ];
}

/** A `cert9.db` with all that `original` holds, and the authority. */
function databaseWith(authority: string, original: string): Buffer {
  const folder = mkdtempSync(join(tmpdir(), 'outgate-'));
  const path = join(folder, 'cert9.db');
  try {
    if (existsSync(original)) writeFileSync(path, readFileSync(original));
    const database = new DatabaseSync(path);
    const names = Object.keys(COLUMN) as (keyof NssObject)[];
    const columns = Object.values(COLUMN).join();
    database.exec(`PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS nssPublic (id PRIMARY KEY, ${columns})`);
    const insert = database.prepare(`INSERT INTO nssPublic (id, ${columns}) VALUES (?${', ?'.repeat(names.length)})`);
    for (const object of objectsFor(authority)) {
      insert.run(randomInt(1, MAX_OBJECT_ID), ...names.map((name) => object[name] ?? null));
    }
    database.close();
    return readFileSync(path);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * By absolute path, what a sandbox shows in place of the user's database. A mount needs a folder, so an empty one is
 * made on the host if there is none. Empty if the home folder or the database is unusable, as it then is to Chromium.
 */
export function nssFiles(authority: string, { HOME, XDG_DATA_HOME }: NodeJS.ProcessEnv): Record<string, Buffer | null> {
  if (!HOME || !existsSync(HOME)) return {};
  const classic = join(HOME, '.pki/nssdb');
  const folder = [classic, join(XDG_DATA_HOME || join(HOME, '.local/share'), 'pki/nssdb')].find(existsSync) ?? classic;
  const certificates = join(folder, 'cert9.db');
  try {
    makeFolder(folder, 0o700);
    // With its key database at hand, NSS ignores every trust entry that it has not signed itself.
    return { [certificates]: databaseWith(authority, certificates), [join(folder, 'key4.db')]: null };
  } catch {
    return {};
  }
}
