import { createPublicKey, verify } from 'node:crypto';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { readClocks } from '../../core/clock.ts';
import { CHANNELS, ENDINGS, ORIGINS, VERDICTS } from '../../core/vocabulary.ts';
import { recordOf, signRecord } from '../../evidence/export.ts';
import { PAYLOAD_TYPE } from '../../evidence/record.ts';
import { verifyExport } from '../../evidence/verify.ts';
import { judgeRun } from '../../report/report.ts';
import { listRunFiles } from '../../store/run-files.ts';
import { fingerprintOf, publicKeyPath, signEnvelope, signingKey } from '../../store/signing.ts';
import { Store } from '../../store/store.ts';
import { Writer } from '../../store/write/writer.ts';
import { editRun, START, storeRun } from '../store/sample-run.ts';
import { outgate } from '../support/outgate.ts';
import { scratch, scratchFile } from '../support/scratch.ts';

const CRITERIA = `criteria:
  - { name: No refusals, measure: denied, max: 0 }
  - { name: Little sent, measure: bytes-sent, host: a.test, max: 2kB }
`;
const FETCHED = { host: 'a.test', verdict: 'allow', ended: 'closed', bytesSent: 700, bytesReceived: 50 };

function stored(events = [FETCHED, { origin: 'runtime' }], run = {}) {
  const directory = scratch();
  const criteria = { file: 'criteria.yaml', text: CRITERIA };
  storeRun(directory, events, { exitCode: 0, policyText: 'allow: [a.test]\n', criteria, isSealed: true, ...run });
  return directory;
}

const recordIn = (directory, run = 'latest') => new Store(directory).read(run, (reader) => recordOf(reader));
const signed = (directory, record = recordIn(directory)) => Buffer.from(signRecord(record, signingKey(directory)));

it('holds the events, policy, criteria and verdict, in an envelope that any DSSE verifier accepts', () => {
  const directory = stored();
  const { payloadType, payload, signatures } = JSON.parse(signed(directory));
  const body = Buffer.from(payload, 'base64');
  const message = Buffer.concat([Buffer.from(`DSSEv1 35 ${payloadType} ${body.length} `), body]);
  const key = createPublicKey(readFileSync(publicKeyPath(directory)));
  expect(verify(null, message, key, Buffer.from(signatures[0].sig, 'base64'))).toBe(true);
  expect(JSON.parse(body)).toMatchObject({
    run: { criteria: { text: CRITERIA } },
    policy: 'allow: [a.test]\n',
    seal: { state: 'sealed', fingerprint: signatures[0].keyid },
    verdict: { status: 'partial' },
    events: [{ host: 'a.test', time: '2026-03-01T12:00:00.000Z' }, { verdict: 'deny' }],
  });
});

it('fails for any byte that is altered, added or removed', () => {
  const file = signed(stored([], { criteria: undefined }));
  expect(verifyExport(file).isIntact).toBe(true);
  const variants = [Buffer.concat([file, Buffer.from('\n')]), file.subarray(0, -1), Buffer.alloc(0)];
  for (let at = 0; at < file.length; at++)
    variants.push(Buffer.from(file).fill(file[at] ^ (1 << (at % 8)), at, at + 1));
  // Base64 decoders take these for the same bytes.
  const text = file.toString();
  variants.push(Buffer.from(text.replace('==', '=')), Buffer.from(text.replace('"payload":"', '"payload":" ')));
  expect(variants.filter((variant) => verifyExport(variant).isIntact)).toEqual([]);
});

it('fails a verdict that does not follow from the events, though the right key signed it', () => {
  const directory = stored();
  const record = recordIn(directory);
  record.verdict.status = 'held';
  expect(verifyExport(signed(directory, record)).fault).toContain('the verdict is partial, not held');
});

it("fails another key's signature where the key is given, and a seal's envelope always", () => {
  const [directory, forger] = [stored(), scratch()];
  const forged = signed(forger, recordIn(directory));
  expect(verifyExport(forged).fingerprint).toBe(fingerprintOf(signingKey(forger)));
  expect(verifyExport(forged, fingerprintOf(signingKey(directory))).fault).toContain('it is signed by the key');
  const envelope = (type) => Buffer.from(signEnvelope(type, Buffer.from('{}'), signingKey(forger)));
  expect(verifyExport(envelope('application/vnd.outgate.seal+json')).fault).toContain('does not match');
  expect(verifyExport(envelope(PAYLOAD_TYPE)).fault).toContain('is not the record of a run');
});

it('grades any run as the store does', () => {
  const anyEvent = fc.record({
    time: fc.integer({ min: START, max: START + 3000 }),
    host: fc.constantFrom('a.test', 'b.test'),
    channel: fc.constantFrom(...CHANNELS),
    verdict: fc.constantFrom(...VERDICTS),
    origin: fc.constantFrom(...ORIGINS),
    category: fc.constantFrom('other', 'model'),
    step: fc.constantFrom(undefined, 'Ready'),
    ended: fc.constantFrom(undefined, ...ENDINGS),
    bytesSent: fc.nat(1000),
    bytesReceived: fc.nat(2),
  });
  const agrees = (events) => {
    const directory = stored(events);
    expect(verifyExport(signed(directory)).judgement).toEqual(new Store(directory).read('latest', judgeRun));
  };
  fc.assert(fc.property(fc.array(anyEvent, { maxLength: 12 }), agrees), { seed: 1, numRuns: 20 });
});

it('still counts the events that retention removed', () => {
  const directory = stored([{ count: 3 }, FETCHED, {}, FETCHED], { isSealed: false });
  const writer = new Writer(listRunFiles(directory)[0].path, {});
  writer.trim({ before: START + 2000 });
  writer.close();
  const { record, judgement } = verifyExport(signed(directory));
  expect([record.events.length, ...judgement.criteria.map(({ measured }) => measured)]).toEqual([2, 4, 1400]);
});

it('exports an unsealed run as unsealed, unless its totals contradict its events', () => {
  const directory = scratch();
  cpSync(fileURLToPath(new URL('../store/version-1', import.meta.url)), directory, { recursive: true });
  const seals = ['baseline', 'killed'].map(
    (run) => verifyExport(signed(directory, recordIn(directory, run))).record.seal,
  );
  expect(seals.map(({ detail }) => detail)).toEqual(['an earlier release recorded it', 'it was interrupted']);

  const edited = stored(undefined, { isSealed: false });
  editRun(edited, "UPDATE tallies SET count = 0 WHERE verdict = 'deny'");
  expect(() => recordIn(edited)).toThrow('"No refusals" is inconclusive (1), not inconclusive (0)');
});

it('refuses a run that is still recording, or too large', () => {
  const live = stored([], { endedAt: undefined, heartbeat: readClocks(), isSealed: false });
  expect(() => recordIn(live)).toThrow('still recording');
  expect(() => new Store(stored()).read('latest', (reader) => recordOf(reader, undefined, 1000))).toThrow(
    'over the 1 kB',
  );
});

describe('the commands', () => {
  it('carry a run to a machine with no store', async () => {
    const [data, elsewhere] = [stored(undefined, { name: 'poc\u001b[2J' }), scratch()];
    const fingerprint = fingerprintOf(signingKey(data));
    const criteria = scratchFile('later.yaml', 'criteria: [{ name: Ran, command: "true" }]');
    const exported = await outgate([
      'export',
      '--data',
      data,
      '--criteria',
      criteria,
      '-o',
      join(elsewhere, 'poc.json'),
    ]);
    expect(exported).toMatchObject({ code: 0, stdout: expect.stringContaining(fingerprint) });
    const pem = readFileSync(publicKeyPath(data), 'utf8').replaceAll('\n', '\r\n');
    writeFileSync(join(elsewhere, 'key.pem'), `\ufeff${pem}`, 'utf16le');
    rmSync(data, { recursive: true });

    const check = (key) => outgate(['verify', 'poc.json', '--key', key], { cwd: elsewhere });
    const [intact, foreign, missing] = await Promise.all(['key.pem', '0'.repeat(64), 'none.pem'].map(check));
    expect(intact).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(`^INTACT[^]*${fingerprint}[^]*HELD[^]*Ran`),
    });
    expect(exported.stdout + intact.stdout).not.toContain('\u001b');
    expect(foreign).toMatchObject({ code: 1, stdout: expect.stringMatching(/^ALTERED.*not by SHA256:0{64}/) });
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining('none.pem') });
  });

  it('sign no run that was edited', async () => {
    const [data, output] = [stored(), join(scratch(), 'poc.json')];
    editRun(data, 'DELETE FROM events WHERE id = 2');
    expect(await outgate(['export', '--data', data, '-o', output])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('was altered: its events changed after it ended'),
    });
    expect(existsSync(output)).toBe(false);
  });
});
