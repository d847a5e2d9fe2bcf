import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { storeRun } from '../../store/sample-run.ts';
import { scratch } from '../../support/scratch.ts';
import { api } from './in-process.ts';

const request = { channel: 'https', method: 'POST', path: '/v1/items' };
const boto3 = { ...request, method: 'GET', package: { ecosystem: 'PyPI', name: 'boto3' }, reason: 'package' };

/** The refused event, the reader's choices, and the command's arguments. */
const CASES = [
  [{}, '', 'example.test:443 --origin agent'],
  [{ client: 'ci', port: 22 }, '', 'example.test:22 --origin agent --client ci'],
  [{ origin: 'unknown' }, '', 'example.test:443'],
  [request, '', 'example.test:443 --origin agent --method POST --path /v1/items'],
  [request, 'anyRequest=true', 'example.test:443 --origin agent'],
  [{ ...request, path: "/*/$(id)'" }, '', "example.test:443 --origin agent --method POST --path '/%2A/$(id)'\\'''"],
  [boto3, '', 'example.test:443 --origin agent --package boto3'],
  [{ ...boto3, method: 'PUT' }, '', 'example.test:443 --origin agent --method PUT --package boto3'],
  [{}, 'private=true', 'example.test:443 --origin agent --private'],
  [{ host: 'db.internal' }, '', 'db.internal:443 --origin agent --private'],
  [{ host: 'db.internal' }, 'private=false', 'db.internal:443 --origin agent'],
  [{ reason: 'private-address' }, 'private=false', 'example.test:443 --origin agent --private'],
  [{ host: '127.0.0.1', port: 8081 }, 'private=true', '127.0.0.1:8081 --origin agent'],
] as const;

let server: Awaited<ReturnType<typeof api>>;
beforeAll(async () => {
  const dataDir = scratch();
  storeRun(
    dataDir,
    CASES.map(([event], index) => ({ ...event, detail: String(index) })),
  );
  server = await api({ dataDir });
});

test("the YAML for a client that is written on one line leaves that line's masked token out", async () => {
  const dataDir = scratch();
  const policyText = 'clients:\n  ci: { token: "***", allow: [a.test] }\n  dev: { token: "***" }\n';
  storeRun(dataDir, [{ client: 'ci' }, { client: 'dev' }], { policyText, policyPath: 'outgate.yaml' });
  const { json } = await api({ dataDir });
  const [ci, dev] = [await json('/api/runs/latest/events/1'), await json('/api/runs/latest/events/2')];
  const rule = '{ host: example.test:443, origin: agent }';
  expect(ci.advice).toMatchObject({ yaml: `, ${rule}`, position: 'in line 2, right after `[a.test`' });
  expect(dev.advice).toMatchObject({ yaml: `, allow: [${rule}]`, position: 'in line 3, right after the token' });
});

test('a run with no policy file gets a whole one', async () => {
  const { advice } = await server.json('/api/runs/latest/events/1');
  expect(advice.position).toContain('a new file');
  expect(parse(advice.yaml)).toEqual({ allow: [{ host: 'example.test:443', origin: 'agent' }] });
});

test.each(CASES.map((row, index) => [...row, index + 1]))('%j with %j gets `allow %s`', async (_, query, words, id) => {
  const { advice } = await server.json(`/api/runs/latest/events/${id}?${query}`);
  expect(advice.command).toBe(`outgate allow ${words}`);
});

async function adviceOn(event, run = {}) {
  const dataDir = scratch();
  storeRun(dataDir, [{ ...request, ...event }], run);
  return (await (await api({ dataDir })).json('/api/runs/latest/events/1')).advice;
}

test.each([{ path: '//v1/items' }, { path: '/v1/../items' }, { method: 'FETCH' }])(
  'a request with %j, which no rule can name, gets a warning and the wider command',
  async (event) => {
    expect(await adviceOn(event)).toEqual({
      kind: 'warning',
      text: expect.stringContaining('`outgate allow example.test:443 --origin agent`'),
    });
  },
);

test('a rule says so where it is wider than the masked path that it came from', async () => {
  expect((await adviceOn({ path: '/bot***/getMe' })).caution).toContain('allows anything in its place');
  expect((await adviceOn({ path: '/a*b' })).caution).toBeUndefined();
});

test.each([
  ['outgate.yaml', true],
  ['/etc/outgate/outgate.yaml', false],
])('the command for the policy %s depends on the folder: %s', async (policyPath, needsStartFolder) => {
  expect(await adviceOn({}, { policyPath })).toMatchObject({ needsStartFolder });
});
