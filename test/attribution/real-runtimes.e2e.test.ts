// The measure of accuracy. The truth is known by construction: the model's script alone names the agent's hosts.
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { succeed } from '../support/process.ts';
import { CODEX, GEMINI, install, type Setup, type Step } from './real-runtimes.ts';
import { labels, underRun } from './scenario.ts';

const INSTALL_PATIENCE_MS = 600_000;
const RUN_PATIENCE_MS = 180_000;

const SHELL_STEPS = [
  'curl -s https://plain.agent.test/',
  'cd / && curl -s https://piped.agent.test/ | head -1',
  'git ls-remote https://git.agent.test/repository',
  "curl -s --noproxy '*' https://direct.agent.test/",
  `node -e "fetch('https://node.agent.test/').catch(() => {})"`,
  "(setsid sh -c 'sleep 0.2; curl -s https://detached.agent.test/; touch finished' &); until [ -e finished ]; do sleep 0.1; done",
];
const AGENT_HOSTS = SHELL_STEPS.map((step) => /\w+\.agent\.test/.exec(step)[0]);

describe.runIf(needs('lab', 'curl', 'git', 'bwrap')).each([GEMINI, CODEX])('real $profile', (runtime) => {
  const lab = useLab();
  let folder: string;
  beforeAll(async () => {
    folder = await install(runtime);
  }, INSTALL_PATIENCE_MS);

  async function drive(steps: Step[], setup: Setup, flags: string[] = []) {
    lab.host.site('model.test', runtime.model(steps));
    const { command, env } = runtime.prepare(folder, setup);
    await succeed(lab.exec(['chmod', '-R', 'a+rwX', env.HOME]));
    // Codex's own sandbox must list every folder above its working one, which the scratch folders forbid.
    const cwd = mkdtempSync(join(tmpdir(), 'outgate-work-'));
    onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
    chmodSync(cwd, 0o777);
    const { events, data } = await underRun(lab, command, { env, flags, cwd, asUser: true });
    const report = JSON.parse(await succeed(lab.outgate(['report', '--format', 'json', ...data], { asUser: true })));
    return { events, findings: report.findings };
  }

  function score(events) {
    const truth = ({ host }) => (host.includes('.agent.test') ? 'agent' : 'runtime');
    const sum = (some) => some.reduce((total, { count }) => total + count, 0);
    const unknown = events.filter(({ origin }) => origin === 'unknown');
    const wrong = events.filter((event) => event.origin !== 'unknown' && event.origin !== truth(event));
    console.log(
      `${expect.getState().currentTestName}: ${sum(events)} events, ${sum(wrong)} wrong, ${sum(unknown)} unknown`,
    );
    return { wrong, unknownShare: sum(unknown) / sum(events) };
  }

  test('with its profile detected', { timeout: RUN_PATIENCE_MS }, async () => {
    const { events, findings } = await drive(SHELL_STEPS, {});
    const { wrong, unknownShare } = score(events);
    expect(Object.keys(labels(events))).toEqual(expect.arrayContaining([...AGENT_HOSTS, ...runtime.unaskedHosts]));
    expect(wrong).toEqual([]);
    expect(unknownShare).toBeLessThanOrEqual(0.05);
    expect(findings).toContainEqual(expect.objectContaining({ kind: 'telemetry', origin: 'runtime' }));
  });

  test('with no profile', { timeout: RUN_PATIENCE_MS }, async () => {
    const { events } = await drive(SHELL_STEPS, {}, ['--profile', 'none']);
    expect(score(events).wrong).toEqual([]);
    expect(labels(events)['plain.agent.test']).toBe('agent started-after-model');
  });

  test('with its off switches set and its hooks pasted', { timeout: RUN_PATIENCE_MS }, async () => {
    const inProcess = runtime === GEMINI ? [new URL('https://fetch.agent.test/')] : [];
    const { events, findings } = await drive([SHELL_STEPS[0], ...inProcess], { quiet: true, hooks: true });
    expect(score(events)).toEqual({ wrong: [], unknownShare: 0 });
    expect(Object.keys(labels(events))).toEqual(['model.test', AGENT_HOSTS[0], ...inProcess.map(({ host }) => host)]);
    expect(findings).toEqual([]);
    for (const { tool } of events.filter(({ origin }) => origin === 'agent')) {
      expect(tool).toMatchObject({ name: expect.any(String), turn: expect.any(String), session: expect.any(String) });
    }
  });
});
