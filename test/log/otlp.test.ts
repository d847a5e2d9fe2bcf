import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openOtlp } from '../../cli/otlp-flags.ts';
import { otlpSettings } from '../../log/otlp-settings.ts';
import { START, sampleEvent } from '../store/sample-run.ts';

/** Answers with each of `replies` in turn, and then accepts. */
async function exportTo(replies = [], env = {}) {
  const requests = [];
  const records = [];
  const server = createServer(async (request, response) => {
    const raw = await buffer(request);
    const isJson = request.headers['content-type'] === 'application/json';
    const body = isJson ? JSON.parse(request.headers['content-encoding'] === 'gzip' ? gunzipSync(raw) : raw) : raw;
    requests.push({ url: request.url, headers: request.headers, body });
    const [status, answer = '{}', headers] = replies.shift() ?? [200];
    if (status === 200 && isJson) records.push(...body.resourceLogs[0].scopeLogs[0].logRecords);
    if (status === 'reset') request.socket.destroy();
    else if (status !== 'silence') response.writeHead(status, headers).end(answer);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const told = [];
  const otlp = `http://127.0.0.1:${server.address().port}`;
  const exporter = await open(otlp, 'serve', env, told);
  return { exporter, requests, records, told };
}

function open(otlp, kind, env, told = []) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  return openOtlp({ otlp }, kind, { run: 'r1', onTrouble: (text) => told.push(text) });
}

it('sends a decision as a log record, with the standard variables applied', async () => {
  const { exporter, requests, records } = await exportTo([], {
    OTEL_EXPORTER_OTLP_HEADERS: 'authorization=Basic%20YTpi=, x-team=blue',
    OTEL_EXPORTER_OTLP_LOGS_COMPRESSION: 'gzip',
    OTEL_SERVICE_NAME: 'egress',
  });
  exporter.decision(sampleEvent({ startup: true, process: { pid: 4, command: '\ud800', parents: [] } }));
  await exporter.close(60_000);
  expect(requests).toMatchObject([{ url: '/v1/logs', headers: { authorization: 'Basic YTpi=', 'x-team': 'blue' } }]);
  expect(requests[0].body.resourceLogs[0].resource.attributes).toContainEqual({
    key: 'service.name',
    value: { stringValue: 'egress' },
  });
  expect(records).toMatchObject([
    { timeUnixNano: `${START}000000`, severityText: 'WARN', body: { stringValue: 'decision' } },
  ]);
  expect(Object.fromEntries(records[0].attributes.map(({ key, value }) => [key, value]))).toMatchObject({
    host: { stringValue: 'example.test' },
    port: { intValue: 443 },
    startup: { boolValue: true },
    process: { kvlistValue: { values: [{ key: 'pid' }, { value: { stringValue: '\ufffd' } }, { key: 'parents' }] } },
  });
});

it('retries through an outage and loses nothing', async () => {
  const { exporter, records, told } = await exportTo([
    [503, '', { 'retry-after': new Date(0).toUTCString() }],
    ['reset'],
  ]);
  for (let index = 0; index < 3000; index++) exporter.decision(sampleEvent());
  await exporter.close(60_000);
  expect([records.length, exporter.dropped]).toEqual([3000, 0]);
  expect(told).toEqual([]);
});

it('keeps its records through an outage that outlasts the retries', async () => {
  const { exporter, records, told } = await exportTo([[503, '', { 'retry-after': '3600' }]]);
  exporter.decision(sampleEvent());
  await expect.poll(() => told).toEqual([expect.stringContaining('is not taking records')]);
  await exporter.close(60_000);
  expect([records.length, exporter.dropped, told[1]]).toEqual([1, 0, expect.stringContaining('takes records again')]);
});

it('sends protobuf where the environment asks for it, and reads the answer', async () => {
  // An ExportLogsServiceResponse whose partial_success rejects one record.
  const oneRejected = Buffer.from([0x0a, 2, 0x08, 1]);
  const { exporter, requests } = await exportTo([[200, oneRejected]], { OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf' });
  exporter.decision(sampleEvent({ process: { pid: 4, command: 'curl', parents: [] } }));
  await exporter.close(60_000);
  expect(requests[0].headers['content-type']).toBe('application/x-protobuf');
  // A KeyValue: field 1 is the key, and field 2 an AnyValue whose field 1 is the string.
  expect(requests[0].body.toString('latin1')).toContain('\n\x04host\x12\x0e\n\x0cexample.test');
  expect(requests[0].body.toString('latin1')).toContain('\n\x07command\x12\x06\n\x04curl');
  expect(exporter.dropped).toBe(1);
});

it.each([
  [[400], 3],
  [[200, '{"partialSuccess":{"rejectedLogRecords":"2"}}'], 2],
])('counts what the collector answers with %j as lost, and does not send it again', async (reply, lost) => {
  const { exporter, requests } = await exportTo([reply]);
  for (let index = 0; index < 3; index++) exporter.decision(sampleEvent());
  await exporter.close(60_000);
  expect([requests.length, exporter.dropped]).toEqual([1, lost]);
});

it('bounds its queue behind a silent collector, and still closes', async () => {
  const { exporter, told } = await exportTo([['silence']]);
  for (let index = 0; index < 50_000; index++) exporter.decision(sampleEvent({ path: 'x'.repeat(500) }));
  expect(exporter.dropped).toBeGreaterThan(25_000);
  await exporter.close(0);
  expect(told.at(-1)).toBe('Records that never reached the OTLP collector: 50000.');
});

describe('settings', () => {
  const base = { OTEL_EXPORTER_OTLP_ENDPOINT: 'https://c.test/otlp/' };

  it.each([
    [undefined, {}, undefined],
    [undefined, base, 'https://c.test/otlp/v1/logs'],
    [undefined, { ...base, OTEL_EXPORTER_OTLP_LOGS_ENDPOINT: 'http://d.test/in' }, 'http://d.test/in'],
    [undefined, { ...base, OTEL_SDK_DISABLED: 'true' }, undefined],
    ['off', base, undefined],
    ['http://e.test:4318', base, 'http://e.test:4318/v1/logs'],
    ['http://e.test/custom', {}, 'http://e.test/custom'],
  ])('%s with %j goes to %s', (asked, env, url) => {
    expect(otlpSettings(asked, env)?.url.href).toBe(url);
  });

  it.each([
    ['c.test:4318', {}, 'is not an http or https URL'],
    [undefined, { ...base, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'asks for grpc'],
    [
      undefined,
      { ...base, OTEL_EXPORTER_OTLP_HEADERS: 'secret' },
      /^Item 1 of OTEL_EXPORTER_OTLP_HEADERS is not name=value\.$/,
    ],
  ])('%s with %j is refused', async (asked, env, cause) => {
    await expect(open(asked, 'serve', env)).rejects.toThrow(cause);
  });

  it.each([
    [{ ...base, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, false],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'collector.test:4317' }, false],
    [{ ...base, OTEL_EXPORTER_OTLP_HEADERS: 'secret', OTEL_RESOURCE_ATTRIBUTES: 'a=%zz,b' }, true],
  ])("the agent's %j does not stop a run", async (env, isExporting) => {
    const told = [];
    expect((await open(undefined, 'run', env, told)) !== undefined).toBe(isExporting);
    expect(told).toEqual(isExporting ? [] : [expect.stringContaining('are not exported')]);
  });
});
