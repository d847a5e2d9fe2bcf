import { Writable } from 'node:stream';
import { expect, it } from 'vitest';
import { publicEvent } from '../../core/public-event.ts';
import { openLog } from '../../log/log.ts';
import { Store } from '../../store/store.ts';
import { START, sampleEvent, storeRun } from '../store/sample-run.ts';
import { jsonLines } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';

const FINDING = {
  key: 'k',
  kind: 'telemetry',
  summary: 'It phoned home.',
  fix: 'Turn it off.',
  lastAt: '2026-03-01T12:00:00Z',
};

function capture(isTTY = false) {
  const stream = new Writable({
    write(chunk, _encoding, done) {
      stream.text += chunk;
      done();
    },
  });
  return Object.assign(stream, { text: '', isTTY });
}

async function logged(work, output = capture(), errors = capture()) {
  const log = await openLog('run', output, errors);
  await work(log);
  await log.close();
  return { log, output: output.text, errors: errors.text };
}

it('writes a decision with the fields that the store gives back', async () => {
  const event = sampleEvent({ rule: 'r', path: '/"time":"\n', process: { pid: 1, command: 'curl', parents: [] } });
  const directory = scratch();
  storeRun(directory, [event], { id: 'run' });
  const { id: _id, ...stored } = new Store(directory).read('run', (reader) => publicEvent(reader.events()[0]));
  const { output } = await logged((log) => log.decision(event));
  expect(jsonLines(output)).toEqual([{ level: 30, ...stored, msg: 'decision' }]);
});

it('writes one true line for each of many events that are nearly alike', async () => {
  const variants = [{}, { count: 2 }, { origin: 'runtime' }, { host: 'b.test' }, { port: 80 }, { sni: 'x' }, {}, {}];
  const events = Array.from({ length: 20_000 }, (_, index) =>
    sampleEvent({ time: START + (index >> 1), ...variants[index % 8] }),
  );
  const { output } = await logged((log) => events.map((event) => log.decision(event)));
  expect(output).toBe(
    events.map((event) => `${JSON.stringify({ level: 30, ...publicEvent(event), msg: 'decision' })}\n`).join(''),
  );
});

it('writes endings, notices, and each finding once', async () => {
  const { output } = await logged((log) => {
    log.closed(sampleEvent({ verdict: 'allow' }), { ended: 'closed', bytesSent: 1, bytesReceived: 2, durationMs: 3 });
    log.findings([FINDING]);
    log.findings([FINDING]);
    log.warn('The policy is 100%s broken.');
  });
  expect(jsonLines(output)).toMatchObject([
    { msg: 'closed', host: 'example.test', ended: 'closed', bytesReceived: 2, durationMs: 3 },
    { msg: 'finding', level: 40, run: 'run', kind: 'telemetry' },
    { msg: 'The policy is 100%s broken.', level: 40 },
  ]);
});

it('shows a terminal what went wrong, as inert text, and nothing of what worked', async () => {
  const allowed = sampleEvent({ verdict: 'allow', host: 'fine.test' });
  const { output } = await logged((log) => {
    log.decision(allowed);
    log.closed(allowed, { ended: 'closed' });
    log.closed(sampleEvent({ verdict: 'allow' }), { ended: 'connect-refused' });
    log.decision(sampleEvent({ reason: 'malformed', host: '', detail: '\u001b[2J\nforged' }));
    log.findings([FINDING]);
  }, capture(true));
  expect(output.trimEnd().split('\n')).toEqual([
    expect.stringMatching(/example.test:443 +connect-refused$/),
    expect.stringMatching(/deny +agent +connect +\(no host\) +malformed: \\x1b\[2J\\x0aforged$/),
    expect.stringContaining('It phoned home. Turn it off.'),
  ]);
});

it('bounds what waits for a stalled reader, and tells the loss', async () => {
  const stalled = new Writable({ write() {} });
  const { log, errors } = await logged((log) => {
    for (let index = 0; index < 100_000; index++) log.decision(sampleEvent());
  }, stalled);
  expect(stalled.writableLength).toBeLessThan(9 * 2 ** 20);
  expect(log.dropped).toBe(100_000);
  expect(errors).toContain('(it is not being read): 100000 so far');
});

it('outlives a closed output, and sends warnings to standard error instead', async () => {
  const closed = new Writable({ write: (_chunk, _encoding, done) => done(new Error('write EPIPE')) });
  const { errors } = await logged(async (log) => {
    log.decision(sampleEvent());
    await expect.poll(() => log.dropped).toBe(1);
    log.warn('The disk is full.');
  }, closed);
  expect(errors).toMatch(/write EPIPE.*\n.*The disk is full/);
});

it('warns once of a resolver that fails many DNS queries', async () => {
  const { output } = await logged((log) => {
    for (let index = 0; index < 3; index++) log.closed(sampleEvent({ verdict: 'allow' }), { ended: 'resolver-failed' });
  });
  expect(output.match(/The upstream resolver is failing/g)).toHaveLength(1);
});
