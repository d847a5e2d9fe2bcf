import { readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { nowIso } from '../../core/clock.ts';
import { Recorder } from '../../store/recorder.ts';
import { listRunFiles } from '../../store/run-files.ts';
import { fingerprintOf, signingKey } from '../../store/signing.ts';
import { Store } from '../../store/store.ts';
import { scratch } from '../support/scratch.ts';
import { editRun, sampleEvent, storeRun } from './sample-run.ts';

const sealOf = (directory) => new Store(directory).read('latest', (reader) => reader.seal());

function sealedRun(events = [{ path: '/a\u0000b' }, { verdict: 'allow', ended: 'closed', bytesSent: 9 }]) {
  const directory = scratch();
  const modelCalls = [{ id: 1, host: 'model.test', startedAt: 0 }];
  storeRun(directory, events, { id: 'aaaa', exitCode: 1, modelCalls, isSealed: true });
  return directory;
}

function recorder(directory, told) {
  const run = { id: 'live', kind: 'run', startedAt: nowIso(), isolated: true, mode: 'enforce' };
  return new Recorder({ directory, run, onTrouble: (message) => told.push(message) });
}

it('seals a run when it ends, with a key that only its owner can read', async () => {
  const [directory, told] = [scratch(), []];
  const recording = recorder(directory, told);
  recording.decision(sampleEvent());
  await recording.flush();
  expect(sealOf(directory)).toEqual({ state: 'unsealed', detail: 'it has not ended' });
  // A reader that is still open keeps the write-ahead log from being moved into the file.
  const follower = new Store(directory).open('latest');
  await recording.close();
  follower.close();
  expect([sealOf(directory), told]).toEqual([
    { state: 'sealed', fingerprint: fingerprintOf(signingKey(directory)) },
    [],
  ]);
  const modes = ['keys', 'keys/signing', 'keys/signing/private.pem'].map(
    (path) => statSync(join(directory, path)).mode & 0o777,
  );
  expect(modes).toEqual([0o700, 0o700, 0o600]);
});

it('seals no run that another program wrote to while it was recorded', async () => {
  const [directory, told] = [scratch(), []];
  const recording = recorder(directory, told);
  recording.decision(sampleEvent());
  await recording.flush();
  editRun(directory, 'DELETE FROM tallies');
  await recording.close();
  expect([sealOf(directory).state, told]).toEqual(['unsealed', [expect.stringContaining('Another program wrote')]]);
});

it('records a run all the same where the key is damaged, and leaves the key alone', async () => {
  const [directory, told] = [scratch({ 'keys/signing/private.pem': 'garbage' }), []];
  await recorder(directory, told).close();
  expect(told).toEqual([expect.stringMatching(/not sealed. The signing key in .* cannot be used/)]);
  expect(sealOf(directory).state).toBe('unsealed');
  expect(readFileSync(join(directory, 'keys/signing/private.pem'), 'utf8')).toBe('garbage');
});

it.each([
  ["UPDATE facts SET value = '0' WHERE name = 'exitCode'", 'details and findings'],
  ["INSERT INTO facts VALUES ('name', '\"x\"')", 'details and findings'],
  ["UPDATE tallies SET verdict = 'allow'", 'totals'],
  ['DELETE FROM events WHERE id = 1', 'events'],
  ["UPDATE events SET details = replace(details, 'b', 'c')", 'events'],
  ["UPDATE events SET host = host || char(0) || 'x'", 'events'],
  ['UPDATE contexts SET pid = 1', 'processes'],
  ['DELETE FROM timeline', 'timeline'],
  ['DELETE FROM calls', 'model calls'],
  ['PRAGMA user_version = 1', 'layout'],
  ['ALTER TABLE events RENAME TO real; CREATE VIEW events AS SELECT * FROM real', 'layout'],
  [
    "UPDATE facts SET value = replace(value, 'payload\\\":\\\"e', 'payload\\\":\\\"f') WHERE name = 'seal'",
    'seal is broken',
  ],
])('shows %s', (sql, part) => {
  const directory = sealedRun();
  expect(sealOf(directory).state).toBe('sealed');
  editRun(directory, sql);
  expect(sealOf(directory)).toMatchObject({ state: 'altered', detail: expect.stringContaining(part) });
});

it.each([1, 2000, 2001, 4500])('shows an edit of event %i in a long run', (id) => {
  const directory = sealedRun(Array(4500).fill({}));
  editRun(directory, `UPDATE events SET port = 80 WHERE id = ${id}`);
  expect(sealOf(directory).detail).toBe('its events changed after it ended');
});

it('leaves only the single events of a large run out of a quick check', () => {
  const directory = sealedRun([...Array(50_000).fill({ time: 0 }), {}]);
  const quickState = () => new Store(directory).read('latest', (reader) => reader.withQuickSeal().seal().state);
  editRun(directory, 'UPDATE events SET port = 80');
  expect([quickState(), sealOf(directory).state]).toEqual(['sealed', 'altered']);
  editRun(directory, 'UPDATE tallies SET port = 80');
  expect(quickState()).toBe('altered');
});

it('shows an edit of the bytes that SQLite does not notice', () => {
  const directory = sealedRun();
  const [{ path }] = listRunFiles(directory);
  writeFileSync(path, readFileSync(path, 'latin1').replaceAll('example.test', 'exemple.test'), 'latin1');
  expect(sealOf(directory).detail).toBe('its totals and events changed after it ended');
});

it('shows the file of one run under the name of another', () => {
  const directory = sealedRun();
  const [{ path }] = listRunFiles(directory);
  renameSync(path, path.replace('aaaa', 'bbbb'));
  expect(sealOf(directory).state).toBe('altered');
});

it('holds through a VACUUM, which changes no row', () => {
  const directory = sealedRun();
  editRun(directory, 'VACUUM');
  expect(sealOf(directory).state).toBe('sealed');
});

it('says why a run is unsealed', () => {
  const directory = sealedRun();
  editRun(directory, "DELETE FROM facts WHERE name = 'seal'");
  expect(sealOf(directory)).toEqual({
    state: 'unsealed',
    detail: 'its seal was never written, or has been removed',
    isMissing: true,
  });
  editRun(directory, "DELETE FROM facts WHERE name = 'endedAt'");
  expect(sealOf(directory)).toEqual({ state: 'unsealed', detail: 'it was interrupted' });
});
