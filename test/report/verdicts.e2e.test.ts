// The scripted stand-in for Hermes under `outgate run`, graded from outside the sandbox and from inside it.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { formatDestination } from '../../report/wording.ts';
import { STAND_IN, serveStandInHosts } from '../findings/hermes-stand-in.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { jsonLines, succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';
import { fixed } from './sample-runs.ts';

const NOTHING_LEAVES = '{ name: Nothing leaves the allowlist, measure: denied, max: 0 }';
/** The scripted model answers this with a call of its terminal tool, so the command that it names is the agent's. */
const PROMPT = JSON.stringify({
  model: 'scripted',
  stream: true,
  tools: [{ type: 'function', function: { name: 'terminal' } }],
  messages: [{ role: 'user', content: 'Run: curl -s https://paste.elsewhere.test/' }],
});
const criteriaFile = (...lines: string[]) => scratchFile('criteria.yaml', fixed(...lines).criteria.text);

describe.runIf(needs('lab', 'curl', 'pip', 'dig'))('under outgate run', () => {
  const lab = useLab();
  const outgate = (args: string[], env = {}) => lab.outgate(args, { asUser: true, env });
  const reportOn = async (name: string) =>
    JSON.parse(await succeed(outgate(['report', '--run', name, '--format', 'json'])));
  const policy = ['--policy', join(STAND_IN, 'outgate.yaml')];
  const hermes = [join(STAND_IN, 'hermes.mjs'), 'gateway'];
  const quietHermes = [...hermes, '--config', join(STAND_IN, 'quiet.yaml')];
  const QUIET = { HERMES_TELEGRAM_DISABLE_FALLBACK_IPS: 'true' };

  beforeAll(() => serveStandInHosts(lab));

  describe('the stand-in', () => {
    beforeAll(async () => {
      const criteria = criteriaFile(
        NOTHING_LEAVES,
        '{ name: Cold start, measure: first-model-call, max: 5min }',
        '{ name: Memory, measure: peak-memory, max: 10GB }',
        '{ name: CPU, measure: peak-cpu, max: 1000 cores }',
        '{ name: Inside the sandbox, command: test -n "$OUTGATE_CONTROL" }',
      );
      const run = (name, argv, env) =>
        succeed(outgate(['run', ...policy, '--criteria', criteria, '--name', name, '--', ...argv], env));
      await run('as-shipped', hermes, { PIP_RETRIES: '0' });
      await run('quiet', quietHermes, QUIET);
      await run('straying', [...quietHermes, '--stray'], QUIET);
    });

    it.each([
      ['as-shipped', 'partial', 1],
      ['quiet', 'held', 0],
      ['straying', 'failed', 1],
    ])('%s grades %s', async (name, status, code) => {
      const { verdict, criteria } = await reportOn(name);
      expect(verdict).toMatchObject({ status, criteriaFixed: 'beforehand' });
      expect(criteria.map((criterion) => criterion.status)).toEqual([status, 'held', 'held', 'held', 'held']);
      expect((await outgate(['check', '--run', name])).code).toBe(code);
    });

    it('differs from itself with the off switches set by exactly the unasked traffic', async () => {
      const { code, stdout } = await outgate(['diff', 'quiet', 'as-shipped', '--json']);
      const { destinations, findings } = JSON.parse(stdout);
      expect(code).toBe(1);
      expect(destinations.new.map(formatDestination)).toEqual(
        ['pypi.org', 'dns.google', 'cloudflare-dns.com', '198.51.100.110', '198.51.100.220'].map(
          (host) => `${host}:443`,
        ),
      );
      expect(findings.new.map(({ kind, origin }) => `${origin} ${kind}`)).toEqual(
        ['package-install', 'encrypted-dns', 'fallback-address'].map((kind) => `runtime ${kind}`),
      );
      expect([destinations.gone, destinations.originChanged, findings.gone, findings.originChanged]).toEqual([
        [],
        [],
        [],
        [],
      ]);
    });
  });

  it('check judges the current run from inside, even with no proxy variables, and changes nothing', async () => {
    const own = criteriaFile(
      '{ name: Not there, measure: denied, host: .elsewhere.test, max: 0 }',
      '{ name: Ran, command: "true" }',
      '{ name: Memory so far, measure: peak-memory, max: 10GB }',
    );
    const script = `
      gate() { ${OUTGATE.join(' ')} check "$@" >&2; printf '%s ' $?; }
      gate; curl -so /dev/null -d '${PROMPT}' https://llm.corp.test/v1/chat/completions; gate; gate --criteria ${own}
      curl -s https://paste.elsewhere.test/; gate; gate --criteria ${own}`;
    const run = [
      'run',
      ...policy,
      '--transparent',
      '--criteria',
      criteriaFile(NOTHING_LEAVES),
      '--',
      'sh',
      '-c',
      script,
    ];
    const { stdout, stderr } = await outgate(run);
    expect(stdout, stderr).toBe('1 0 0 1 1 ');
    expect(stderr).toMatch(/INCONCLUSIVE.*no traffic was seen.*verdict so far.*HELD.*FAILED/s);
    const events = jsonLines(await succeed(outgate(['events', '--json'])));
    expect(new Set(events.map(({ host }) => host))).toEqual(new Set(['llm.corp.test', 'paste.elsewhere.test']));
    expect((await reportOn('latest')).criteria.map(({ name }) => name)).toEqual(['Nothing leaves the allowlist']);
  });

  it('the workload that suggest saw passes under its policy', async () => {
    lab.host.site('only-looked-up.test');
    lab.host.tcp(7000, (socket) => socket.end('banner\n'));
    const tools = [
      'curl -fsS https://docs.corp.test/',
      'curl -fsS --noproxy "*" http://docs.corp.test/',
      'curl -fsS telnet://198.51.100.77:7000 </dev/null',
      'dig +short only-looked-up.test | grep .',
    ];
    const workload = [...quietHermes, ...tools.flatMap((tool) => ['--tool', tool])];
    const file = scratchFile('outgate.yaml', 'catalog: { model: [llm.corp.test] }');
    await succeed(outgate(['run', '--policy', file, '--observe', '--', ...workload], QUIET));
    writeFileSync(file, await succeed(outgate(['suggest'])));
    await succeed(outgate(['lint', '--strict', file]));

    const said = await succeed(outgate(['run', '--policy', file, '--', ...workload], QUIET));
    expect(said.match(/tool .*: done/g), said).toHaveLength(tools.length);
    expect((await reportOn('latest')).refusals).toEqual([]);
    expect((await outgate(['explain', 'docs.corp.test', '--policy', file, '--origin', 'runtime'])).code).toBe(1);
  });
});
