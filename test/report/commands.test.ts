import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { inProcess } from '../support/in-process.ts';
import { OUTGATE, outgate } from '../support/outgate.ts';
import { Running, until } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { fixed, iso, POC, record, UNASKED, WORK } from './sample-runs.ts';

const over = ({ data }, name: string, ...args: string[]) => inProcess(name, ...args, '--data', data);
const criteriaFile = (...lines: string[]) => scratchFile('mine.yaml', fixed(...lines).criteria.text);
const reportOf = async (run, ...args: string[]) =>
  JSON.parse((await over(run, 'report', '--format', 'json', ...args)).stdout);

describe('outgate report', () => {
  it.each(['text', 'markdown', 'html'])('as %s has the verdict first, then the rest in order', async (format) => {
    const { code, stdout } = await over(record([...UNASKED, ...WORK], POC), 'report', '--format', format);
    const parts = [
      'Held for the agent, not for the product',
      'fixed beforehand',
      'allow_lazy_installs',
      'Agent against runtime',
    ];
    const places = [...parts, 'llm.corp.test:443', 'Timeline', 'web_extract', 'could not see'].map((part) =>
      stdout.indexOf(part),
    );
    expect(code).toBe(0);
    expect(places).not.toContain(-1);
    expect(places).toEqual(places.toSorted((a, b) => a - b));
  });

  it('accounts for the DNS queries that its table of destinations leaves out', async () => {
    const run = record([{ host: 'docs.corp.test', channel: 'dns', verdict: 'allow', count: 2 }, ...WORK]);
    expect((await over(run, 'report')).stdout).toContain('The totals also count 2 DNS queries for these names.');
  });

  it('says whether the criteria were fixed beforehand', async () => {
    const line = '{ name: Quiet, measure: denied, max: 0 }';
    const [graded, ungraded] = [record(WORK, fixed(line)), record(WORK)];
    const [same, laxer] = [criteriaFile(`${line} # the same`), criteriaFile(line.replace('0', '9'))];
    expect((await reportOf(graded, '--criteria', same)).verdict.criteriaFixed).toBe('beforehand');
    expect((await reportOf(ungraded, '--criteria', same)).verdict.criteriaFixed).toBe('afterwards');
    const { verdict } = await reportOf(graded, '--criteria', laxer);
    expect(verdict.criteriaFixed).toBe('afterwards');
    expect(verdict.qualifications[0]).toContain('differ from those that were fixed');
  });

  it('runs commands from its own --criteria, and never from the store', async () => {
    const trace = join(scratch(), 'ran');
    const line = `{ name: Trace, command: touch ${trace} }`;
    const run = record(WORK, fixed(line));
    expect((await reportOf(run)).criteria[0].status).toBe('inconclusive');
    expect((await over(run, 'check')).code).toBe(1);
    expect(existsSync(trace)).toBe(false);
    expect((await reportOf(run, '--criteria', criteriaFile(line))).criteria[0].status).toBe('held');
    expect(existsSync(trace)).toBe(true);
  });

  it.each([
    ['r.HTML', [], '<!doctype html>'],
    ['r.md', [], '# Egress report'],
    ['r.json', [], '{'],
    ['r.txt', [], 'Verdict'],
    ['r.html', ['--format', 'text'], 'Verdict'],
  ])('writes %s, given %j, in the right format', async (name, flags, start) => {
    const file = join(scratch(), name);
    await over(record(WORK), 'report', '--output', file, ...flags);
    expect(readFileSync(file, 'utf8').slice(0, start.length)).toBe(start);
  });

  it('masks a secret in a command', async () => {
    const run = record(WORK, fixed('{ name: Up, command: "curl -u me:hunter2 https://a.test/?key=hunter2" }'));
    expect(JSON.stringify(await reportOf(run))).not.toContain('hunter2');
  });

  it.each([
    [['--run', 'nope'], 'has the id or name "nope"'],
    [['--format', 'pdf'], 'text, json, markdown, html'],
    [['--criteria', 'missing.yaml'], 'Cannot read missing.yaml'],
    [['--output', '/dev/null/report'], 'Cannot write /dev/null/report'],
  ])('exits 2 on %j', async (args, cause) => {
    expect(await over(record(WORK), 'report', ...args)).toMatchObject({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(cause),
    });
  });
});

describe('outgate check', () => {
  it.each([
    ['held', WORK, {}, 0, 0],
    ['partial', [...UNASKED, ...WORK], {}, 1, 0],
    ['failed', [...WORK, { host: 'stray.test' }], {}, 1, 1],
    ['inconclusive', WORK, { exitCode: 1 }, 1, 1],
  ])('on a run that is %s', async (status, events, facts, strict, lenient) => {
    const run = record(events, { ...POC, ...facts });
    for (const [flags, code] of [
      [[], strict],
      [['--allow-partial'], lenient],
    ]) {
      const junit = join(scratch(), 'results/outgate.xml');
      const outcome = await over(run, 'check', '--junit', junit, ...flags);
      expect([outcome.code, outcome.stdout.split(' ')[0]]).toEqual([code, status.toUpperCase()]);
      expect(outcome.stdout).toContain(`Run hermes-poc (${run.id}), started 2026-03-01 12:00:00 UTC.`);
      expect(/<failure|<error/.test(readFileSync(junit, 'utf8'))).toBe(code === 1);
    }
  });

  it('does not fall back on a stored run when the outgate around it cannot answer', async () => {
    const server = createServer((_, response) => response.writeHead(503).end()).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const env = { OUTGATE_CONTROL: `http://127.0.0.1:${server.address().port}` };
    const outcome = await outgate(['check', '--data', record(WORK, POC).data], { env }).finally(() => server.close());
    expect(outcome).toMatchObject({ code: 2, stderr: expect.stringContaining('it answered 503') });
  });

  it("takes a criterion's command with it when it is interrupted", async () => {
    const pidFile = scratchFile('pid', '');
    const criteria = criteriaFile(`{ name: Slow, command: "echo $$ > ${pidFile}; exec sleep 600" }`);
    const check = new Running([...OUTGATE, 'check', '--data', record(WORK).data, '--criteria', criteria]);
    const pid = await until(() => readFileSync(pidFile, 'utf8').trim());
    expect(await check.stop('SIGINT')).toMatchObject({ signal: 'SIGINT' });
    await until(async () => /^$|\) Z /.test(await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '')));
  });

  it('never passes for want of criteria or of a run', async () => {
    expect(await over(record(WORK), 'check')).toMatchObject({ code: 2, stderr: expect.stringContaining('--criteria') });
    expect(await over({ data: scratch() }, 'check')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('no runs'),
    });
  });
});

describe('outgate compare', () => {
  const twoRuns = () => {
    const run = record(WORK, { ...POC, name: 'v1', startedAt: iso(-1) });
    return record([...UNASKED, ...WORK], { ...POC, name: 'v2' }, run.data);
  };

  it('prints the runs in the order given, whatever their verdicts', async () => {
    const { code, stdout } = await outgate(['compare', 'v2', 'v1', '--format', 'json', '--data', twoRuns().data]);
    const { runs } = JSON.parse(stdout);
    expect([code, ...runs.map(({ run, verdict }) => `${run.name} ${verdict.status}`)]).toEqual([
      0,
      'v2 partial',
      'v1 held',
    ]);
    expect(Object.keys(runs[0])).toEqual(expect.arrayContaining(['run', 'verdict', 'criteria', 'totals', 'findings']));
  });

  it.each([
    [['v2', 'latest'], 'are the same run'],
    [['v1', 'v3'], '"v3"'],
  ])('exits 2 on %j', async (args, cause) => {
    expect(await over(twoRuns(), 'compare', ...args)).toEqual({
      code: 2,
      stdout: '',
      stderr: expect.stringContaining(cause),
    });
  });
});

describe('a flag given twice', () => {
  it('is an error, where the last one would win', async () => {
    const { code, stderr } = await outgate(['check', '--run', 'a', '--run=b', '--data', scratch()]);
    expect([code, stderr]).toEqual([2, 'outgate: --run is given twice. Give only one.\n']);
  });

  it('is none where it makes a list, or overrides its variable', async () => {
    const args = ['explain', 'b.test', '--allow', 'a.test', '--allow', 'b.test', '--origin', 'agent'];
    expect((await outgate(args, { env: { OUTGATE_ORIGIN: 'runtime' } })).code).toBe(0);
  });
});

describe('outgate diff', () => {
  it('exits 1 only when something is worse', async () => {
    const run = record(WORK, { ...POC, name: 'v1', startedAt: iso(-1) });
    record([...UNASKED, ...WORK], { ...POC, name: 'v2' }, run.data);
    expect(await over(run, 'diff', 'v1', 'latest')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('+ pypi.org:443'),
    });
    expect(await over(run, 'diff', 'v2', 'v1')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('- pypi.org:443'),
    });
    expect(JSON.parse((await over(run, 'diff', 'v2', 'v1', '--json')).stdout)).toMatchObject({ foundNew: false });
    expect((await over(run, 'diff', 'v1', 'v3')).code).toBe(2);
  });

  it('does not pass a run for being like itself, as when the new one never started', async () => {
    expect(await over(record(WORK, POC), 'diff', POC.name, 'latest')).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('are the same run'),
    });
  });
});

describe('criteria that are supplied after the run', () => {
  it('do not undo a command that failed at its end', async () => {
    const criterion = '{ name: No skills, command: "true" }';
    const ending = (exitCode) => ({ commandResults: [{ name: 'No skills', command: 'true', exitCode, output: '' }] });
    const check = (exitCode) =>
      over(record([], { ...fixed(criterion), ...ending(exitCode) }), 'check', '--criteria', criteriaFile(criterion));
    expect(await check(1)).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^FAILED.*no later try undoes it/s),
    });
    expect((await check(null)).code).toBe(0);
  });

  it.each([
    ['the same steps', 'Tell, Recall', ['held', 'held']],
    ['the first of them', 'Tell', ['held']],
    ['a restart that the run never had', 'Tell, restart, Recall', ['held', 'inconclusive']],
    ['another order', 'Recall, Tell', ['inconclusive', 'inconclusive']],
  ])('count a step only where the run played it: %s', async (_, steps, statuses) => {
    const scenarioOf = (names: string) => `scenario: [${names.replace(/[A-Z]\w+/g, '{ name: $&, command: ./$& }')}]`;
    const passed = { exitCode: 0, output: '', startedAt: iso(0), durationMs: 1 };
    const stepResults = ['Tell', 'Recall'].map((name) => ({ name, command: `./${name}`, ...passed }));
    const criteria = { file: 'c.yaml', text: scenarioOf('Tell, Recall') };
    const run = record([], { criteria, stepResults, stoppedBy: 'scenario' });
    const report = await reportOf(run, '--criteria', scratchFile('mine.yaml', scenarioOf(steps)));
    expect(report.criteria.map(({ status }) => status)).toEqual(statuses);
  });
});
