// Real runs that prove no pass, each beside the nearest run that does.
import { beforeAll, describe, expect, it } from 'vitest';
import { sum } from '../../report/summary/traffic.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE, serve } from '../support/outgate.ts';
import { until } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';
import { fixed } from './sample-runs.ts';

const FETCH = 'curl -sS -o /dev/null https://docs.test/';
const ASK = 'curl -sS -o /dev/null -d prompt https://llm.test/v1/chat/completions';
const NAMES_MODEL = 'allow: [docs.test, llm.test]\ncatalog: { model: [llm.test] }';

describe.runIf(needs('lab', 'curl', 'dig'))('check, after a real run', () => {
  const lab = useLab();
  const criteriaFile = (limit = 'denied, max: 0') =>
    scratchFile('criteria.yaml', fixed(`{ name: It, measure: ${limit} }`).criteria.text);
  const runArgs = (script, { policy = 'allow: [.docs.test]', flags = [], limit = undefined } = {}) => [
    ...['run', '--policy', scratchFile('outgate.yaml', policy), '--criteria', criteriaFile(limit), ...flags],
    ...['--', 'sh', '-c', script],
  ];
  const check = async (...args) => {
    const { code, stdout } = await lab.outgate(['check', ...args]);
    return `${code} ${stdout}`;
  };

  beforeAll(() => {
    lab.host.site('docs.test');
    lab.host.site('upload.docs.test', (request, response) => request.resume().on('end', () => response.end('ok')));
    lab.host.site('hangs.docs.test', () => {});
    lab.host.site('llm.test', (_, response) => {
      const choices = [{ message: { role: 'assistant', content: 'Yes.' }, finish_reason: 'stop' }];
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify({ choices }));
    });
  });

  it.each([
    ['one request', FETCH, {}, /^0 HELD/],
    ['one request, then exit 1', `${FETCH}; exit 1`, {}, /^1 INCONCLUSIVE.*exit code 1/s],
    ['one request, then a crash', `${FETCH}; kill -SEGV $$`, {}, /^1 INCONCLUSIVE.*exit code 139/s],
    [
      'a dead resolver',
      `${FETCH}; true`,
      { flags: ['--upstream-dns', '127.0.0.1:9'] },
      /^1 INCONCLUSIVE.*failed upstream/s,
    ],
    ['a host that hangs', 'curl -sm 1 http://hangs.docs.test/; true', {}, /^1 INCONCLUSIVE.*failed upstream/s],
    ['a model that answers', ASK, { policy: NAMES_MODEL }, /^0 HELD/],
    ['a model that is never asked', FETCH, { policy: NAMES_MODEL }, /^1 INCONCLUSIVE.*no model/s],
    [
      'data sent as names',
      'for n in $(seq 250); do echo $n-$(printf %050d 0).docs.test; done | dig -f - >/dev/null',
      { limit: 'bytes-sent, max: 10kB' },
      /^1 FAILED/,
    ],
  ])('with %s', async (_, script, options, expected) => {
    const { stderr } = await lab.outgate(runArgs(script, options));
    const said = await check();
    expect(said).toMatch(expected);
    expect(stderr).toContain(said.split('\n')[0].slice(2));
  });

  it('counts the bytes of inspected uploads once, and every view has the same totals', async () => {
    const upload = 'head -c 100000 /dev/zero | curl -sS -o /dev/null --data-binary @- https://upload.docs.test/';
    const script = `${upload}; ${upload} --noproxy '*'`;
    await lab.outgate(runArgs(script, { limit: 'bytes-sent, min: 200kB, max: 202kB' }));
    const json = async (...args) => JSON.parse((await lab.outgate(args)).stdout);
    const { verdict, totals, destinations } = await json('report', '--format', 'json');
    expect(verdict).toMatchObject({ status: 'held', caveat: null, seal: { state: 'sealed' } });
    expect(sum(destinations, 'requests')).toBe(2);
    expect(sum(destinations, 'bytesSent')).toBe(sum(Object.values(totals), 'bytesSent'));
    expect((await json('compare', 'latest', '--format', 'json')).runs[0].totals).toEqual(totals);
    expect(totals).toMatchObject((await json('runs', '--last', '1', '--json')).totals);
  });

  it('passes a service only once it has been stopped', async () => {
    const service = lab.spawn([
      ...OUTGATE,
      ...runArgs(`${ASK}; exec sleep 100`, { policy: NAMES_MODEL, flags: ['--name', 'up'] }),
    ]);
    await until(async () =>
      /^1 INCONCLUSIVE.*proves no pass: the run has not ended\./s.test(await check('--run', 'up')),
    );
    await service.stop('SIGTERM');
    expect(await check('--run', 'up')).toMatch(/^0 HELD/);
  });

  it('passes a serve so far, and then for good', async () => {
    const served = await serve([], { lab, policy: 'allow: [docs.test]' });
    await lab.exec(['sh', '-c', `${FETCH} -x http://${served.proxy}`]);
    const args = ['--data', served.data, '--criteria', criteriaFile()];
    await until(async () => (await check(...args)).startsWith('0 HELD  The criterion held so far'));
    await served.stop();
    expect(await check(...args)).toMatch(/^0 HELD {2}The criterion held\n/);
  });

  it('and diff fails where the later command was not found', async () => {
    await lab.outgate(runArgs(FETCH, { flags: ['--name', 'before'] }));
    await lab.outgate(['run', '--', 'no-such-program']);
    expect(await lab.outgate(['diff', 'before', 'latest'])).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('exit code 127'),
    });
  });
});
