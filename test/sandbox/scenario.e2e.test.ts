import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { node, python, runsIn, sh } from './runs.ts';

/** Counts its starts in a file, and ends when it is asked to. */
const SERVICE = sh('echo start >> log; trap "echo stop >> log; exit 0" TERM; while :; do sleep 0.05; done');
const whenStarted = (times: number) => `until test "$(grep -c start log)" = ${times}; do sleep 0.05; done 2>/dev/null`;

describe.runIf(needs('lab', 'curl', 'python3'))('a scenario', () => {
  const lab = useLab();
  const { run, start, folder } = runsIn(lab, true);
  beforeAll(() => lab.host.site('api.test'));

  async function withScenario(...scenario: unknown[]) {
    const cwd = await folder();
    const criteria = [{ name: 'Afterwards', command: 'cat log' }];
    writeFileSync(join(cwd, 'c.yaml'), JSON.stringify({ criteria, scenario }));
    return { cwd };
  }
  const FLAGS = ['--criteria', 'c.yaml', '--allow', 'api.test'];
  const outcomes = ({ stepResults }) => stepResults.map(({ name, exitCode, cutShort }) => [name, cutShort ?? exitCode]);

  test.each([[[]], [['--no-sandbox']]])('plays in order, restarts, and ends cleanly, with %j', async (flags) => {
    const options = await withScenario(
      { name: 'Up', command: whenStarted(1) },
      { name: 'Fails', command: 'sleep 0.2; echo why >&2; exit 3' },
      'restart',
      { name: 'Up again', command: whenStarted(2) },
    );
    const { code, stdout, record } = await run([...FLAGS, ...flags], SERVICE, options);
    expect({ code, stdout }).toEqual({ code: 0, stdout: '' });
    expect(outcomes(record)).toEqual([
      ['Up', 0],
      ['Fails', 3],
      ['Up again', 0],
    ]);
    expect(record.stepResults[1].output).toBe('why');
    expect(record.stepResults[1].durationMs).toBeGreaterThanOrEqual(150);
    expect(record).toMatchObject({ stoppedBy: 'scenario', commandResults: [{ output: 'start\nstop\nstart\nstop' }] });
    const times = [
      record.starts[0],
      record.stepResults[1].startedAt,
      record.starts[1],
      record.stepResults[2].startedAt,
    ];
    expect(times).toEqual(times.toSorted());
  });

  test("a step's traffic meets the same policy and is marked, which the command cannot do for its own", async () => {
    const options = await withScenario({
      name: 'Ask',
      command: 'curl -s https://api.test https://step.test; touch asked; until test -e done; do sleep 0.05; done',
    });
    const command = sh(
      'until test -e asked; do sleep 0.05; done; setsid curl -s https://own.test; touch done; sleep 600',
    );
    const { record, events } = await run(FLAGS, command, options);
    expect(record.stepResults[0].output).toBe('hello from api.test');
    expect(new Set(events.map(({ host, verdict, step }) => `${host} ${verdict} ${step}`))).toEqual(
      new Set(['api.test allow Ask', 'step.test deny Ask', 'own.test deny undefined']),
    );
  });

  test("a runtime that a criterion starts again has its own start-up, and its model's rule for runtimes applies", async () => {
    lab.host.site('llm.test', (_, response) => response.end('{}'));
    const cwd =
      await folder(`echo '{ allow: [{ host: llm.test, origin: runtime }], catalog: { model: [llm.test] } }' > outgate.yaml
      echo 'criteria: [{ name: Again, command: node runtime.mjs }]' > c.yaml`);
    writeFileSync(
      join(cwd, 'runtime.mjs'),
      `const body = JSON.stringify({ model: 'm', messages: [] });
      console.log((await fetch('http://llm.test/v1/chat/completions', { method: 'POST', body })).status);`,
    );
    const { record, events } = await run(['--criteria', 'c.yaml'], ['node', 'runtime.mjs'], { cwd });
    expect(record.commandResults).toMatchObject([{ exitCode: 0, output: '200' }]);
    const calls = events.filter(({ method }) => method === 'POST');
    expect(calls.map(({ verdict, origin, startup }) => [verdict, origin, startup])).toEqual([
      ['allow', 'runtime', true],
      ['allow', 'runtime', true],
    ]);
  });

  test('a step that hangs is killed with its children at its timeout, and the next one runs', async () => {
    const options = await withScenario(
      { name: 'Hangs', command: 'sleep 601 & wait', timeout: '1s' },
      { name: 'Next', command: '! grep -a "sleep.60[1]" /proc/[0-9]*/cmdline' },
    );
    expect(outcomes((await run(FLAGS, SERVICE, options)).record)).toEqual([
      ['Hangs', 'timeout'],
      ['Next', 0],
    ]);
  });

  test('a command that dies mid-way cuts the step short, ends the scenario, and is no clean ending', async () => {
    const options = await withScenario({ name: 'Waits', command: 'touch go; sleep 600' }, 'restart', {
      name: 'Never',
      command: 'true',
    });
    const { code, record } = await run(FLAGS, sh('until test -e go; do sleep 0.05; done; exit 9'), options);
    expect({ code, steps: outcomes(record) }).toEqual({ code: 9, steps: [['Waits', 'command-ended']] });
    expect([record.exitCode, record.stoppedBy, record.starts.length]).toEqual([9, undefined, 1]);
  });

  test('a command that dies during the last step is not taken for one that outgate stopped', async () => {
    const options = await withScenario({
      name: 'Last',
      command: 'until test -s pid; do sleep 0.05; done; touch go; while kill -0 $(cat pid); do sleep 0.05; done',
    });
    const script = '(trap "" TERM; sleep 600) & echo $$ > pid; until test -e go; do sleep 0.05; done; exit 9';
    const { code, record } = await run(FLAGS, sh(script), options);
    expect([code, record.stoppedBy]).toEqual([9, undefined]);
  });

  test("a restart ends all of the command's processes, and leaves a step's server running", async () => {
    const options = await withScenario(
      { name: 'Serve', command: `(while echo; do touch alive; sleep 0.05; done) & ${whenStarted(1)}` },
      'restart',
      { name: 'Alive', command: `${whenStarted(2)}; rm alive; until test -e alive; do sleep 0.05; done` },
      { name: 'Left', command: '! kill -0 $(head -n 1 daemons)' },
    );
    const command = sh('setsid sleep 600 & echo $! >> daemons; exec "$@"', ...SERVICE);
    expect(outcomes((await run(FLAGS, command, options)).record).map(([, code]) => code)).toEqual([0, 0, 0]);
  });

  test('SIGTERM to outgate stops the step and the command, and is on record', async () => {
    const options = await withScenario(
      { name: 'Waits', command: `${whenStarted(1)}; touch began; sleep 600` },
      'restart',
    );
    const running = start(FLAGS, SERVICE, options);
    await running.until(() => existsSync(join(options.cwd, 'began')));
    await running.stop('SIGTERM');
    const { record } = running.stored();
    expect([outcomes(record), record.stoppedBy, record.starts.length]).toEqual([[['Waits', 'stopped']], 'SIGTERM', 1]);
  });

  test('a sample is not lowered by a program outside that maps the same files', async () => {
    const script = 'setTimeout(() => console.log(process.memoryUsage.rss()), 2500)';
    const { stdout, record } = await run([], node(script));
    expect(Math.max(...record.usage.map(({ memoryBytes }) => memoryBytes))).toBeGreaterThan(Number(stdout) * 0.85);
  });

  test("memory is sampled over time, without the steps' own", async () => {
    const options = await withScenario({
      name: 'Large',
      command: `python3 -c 'import time; held = b"x" * 200_000_000; time.sleep(3.5)'`,
    });
    const { record } = await run(FLAGS, python('import time; held = b"x" * 50_000_000; time.sleep(600)'), options);
    expect(record.usage.length).toBeGreaterThanOrEqual(2);
    expect(record.usage.at(-1).atMs).toBeGreaterThan(record.usage[0].atMs);
    expect(record.usage.at(-1).memoryBytes).toBeGreaterThan(50e6);
    expect(record.peakMemoryBytes).toBeLessThan(100e6);
  });
});
