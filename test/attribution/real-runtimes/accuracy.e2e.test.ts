// The measure of accuracy. The truth is known by construction: only the agent's tools go to the `.agent.test` hosts.
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { loadProfile } from '../../../attribution/profiles/load.ts';
import { useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';
import { OUTGATE } from '../../support/outgate.ts';
import { jsonLines, succeed } from '../../support/process.ts';
import { scratch, scratchFile } from '../../support/scratch.ts';
import { asServerSentEvents } from '../model-streams.ts';
import { install, type RealRuntime, RUNTIMES, type Setup } from './runtimes.ts';

const INSTALL_PATIENCE_MS = 900_000;
const RUN = { timeout: 420_000 };
const THINKING_MS = 200;
/** A runtime that stays up is given this long after its turn for what it does when idle. */
const IDLE_MS = 6000;

/** The background command fires while a later call is open, and the script's host is in no tool's input. */
const COMMANDS = {
  plain: 'curl -s https://plain.agent.test/',
  piped: 'curl -s https://piped.agent.test/ | head -1',
  git: 'git ls-remote https://git.agent.test/repository',
  direct: "curl -s --noproxy '*' https://direct.agent.test/",
  script: 'node job.mjs',
  background: 'sh background.sh',
};
const FILES = {
  'job.mjs': "await fetch('https://script.agent.test/').catch(() => {});",
  'background.sh': `setsid sh -c 'sleep 1; curl -s https://background.agent.test/' >/dev/null 2>&1 &\n[ -z "$CODEX_THREAD_ID" ] || sleep 2`,
};
const AGENT_HOSTS = [...Object.keys(COMMANDS), 'fetch', 'mcp'].map((name) => `${name}.agent.test`);

const isAgents = ({ host }) => host.includes('.agent.test');
const sum = (events) => events.reduce((total, { count }) => total + count, 0);

const rows: string[] = [];
afterAll(() => {
  const head = ['| Runtime | Profile | Events | Wrong | Unknown |', '| --- | --- | --- | --- | --- |'];
  if (rows.length > 0) process.stdout.write(`\n${[...head, ...rows].join('\n')}\n`);
});

/** OpenClaw takes 2 GB and minutes, so only `npm run measure:origins` runs it. */
const chosen = RUNTIMES.filter(
  ({ profile }) => profile !== 'openclaw' || process.env.npm_lifecycle_event === 'measure:origins',
);

for (const runtime of chosen) {
  describe.runIf(needs('lab', 'curl', 'git', ...runtime.needs))(`real ${runtime.title}`, () => {
    const lab = useLab();
    let modules: string;
    beforeAll(async () => {
      modules = await install(runtime);
      if (runtime.firstStart) await succeed(lab.exec(runtime.firstStart(modules)));
    }, INSTALL_PATIENCE_MS);

    async function drive(setup: Setup, flags: string[] = []) {
      const { shell, fetch, mcp } = runtime.tools;
      const calls = [
        ...Object.values(COMMANDS).map(shell),
        ...(fetch ? [fetch('https://fetch.agent.test/')] : []),
        mcp,
      ];
      await lab.host.forget();
      for (const host of [...AGENT_HOSTS, 'heartbeat.runtime.test']) lab.host.site(host);
      runtime.serve?.(lab.host);
      const finished = new Promise((resolve) =>
        lab.host.site(runtime.modelHost, scriptedModel(runtime, calls, resolve)),
      );

      // Codex's own sandbox must list every folder above its working one, which the scratch folders forbid.
      const cwd = mkdtempSync(join(tmpdir(), 'outgate-work-'));
      onTestFinished(() => rmSync(cwd, { recursive: true, force: true }));
      chmodSync(cwd, 0o777);
      for (const [name, content] of Object.entries(FILES)) writeFileSync(join(cwd, name), content);
      const { command, env } = runtime.prepare(modules, cwd, setup);
      await succeed(lab.exec(['sh', '-c', 'chmod -R a+rwX "$0" && chown -R 4242 "$0" 2>&-; true', env.HOME]));

      const allowed = [runtime.modelHost, 'api.telegram.org', '"*.agent.test"', 'heartbeat.runtime.test'];
      const policy = scratchFile('outgate.yaml', `allow: [${allowed}]\ncatalog: { model: [model.test] }\n`);
      const data = ['--data', join(scratch(), 'data')];
      const argv = [...OUTGATE, 'run', '--policy', policy, ...data, ...flags, '--', ...command];
      const running = lab.spawn(argv, { env, cwd, asUser: true, input: runtime.staysUp ? undefined : '' });
      if (runtime.staysUp) {
        await Promise.race([
          finished.then(() => sleep(IDLE_MS)),
          running.exited,
          sleep(RUN.timeout / 2, 0, { ref: false }),
        ]);
        void running.stop();
      }
      const { stdout, stderr } = await running.exited;
      const outgate = (...words) => succeed(lab.outgate([...words, ...data], { asUser: true }));
      const events = jsonLines(await outgate('events', '--json'));
      const expected = AGENT_HOSTS.filter((host) => fetch || !host.startsWith('fetch'));
      expect(
        events.map(({ host }) => host),
        (stdout + stderr).slice(-4000),
      ).toEqual(expect.arrayContaining(expected));
      return { events, ...JSON.parse(await outgate('report', '--format', 'json')) };
    }

    test.for(['detected', 'none'])('with the profile %s', RUN, async (profile) => {
      const { events, findings, modelCalls } = await drive({}, profile === 'none' ? ['--profile', 'none'] : []);
      const unknown = events.filter(({ origin }) => origin === 'unknown');
      const wrong = events.filter((event) => event.origin === (isAgents(event) ? 'runtime' : 'agent'));
      const cells = [
        `${runtime.title}, ${loadProfile(runtime.profile).version}`,
        profile,
        ...[events, wrong, unknown].map(sum),
      ];
      rows.push(`| ${cells.join(' | ')} |`);

      expect(wrong).toEqual([]);
      expect(sum(unknown) / sum(events), JSON.stringify(unknown)).toBeLessThanOrEqual(0.02);
      expect(events.map(({ host }) => host)).toEqual(expect.arrayContaining(runtime.unaskedHosts));
      for (const { tool } of events.filter(({ origin }) => origin === 'agent'))
        expect(tool).toMatchObject({ turn: '1' });
      expect(modelCalls.filter(({ tools }) => tools.length > 0)).toHaveLength(runtime.tools.fetch ? 8 : 7);
      if (runtime.profile !== 'openclaw') {
        expect(findings).toContainEqual(expect.objectContaining({ kind: 'telemetry', origin: 'runtime' }));
      }
    });

    test.skipIf(runtime.profile === 'openclaw')('with its off switches set, nothing is found', RUN, async () => {
      expect((await drive({ quiet: true })).findings).toEqual([]);
    });

    test.skipIf(runtime.staysUp)('uninspected, its hooks name the tools and no label is wrong', RUN, async () => {
      const { events } = await drive({ quiet: true, hooks: true }, ['--no-inspect']);
      expect(events.filter((event) => event.origin === (isAgents(event) ? 'runtime' : 'agent'))).toEqual([]);
      for (const event of events.filter(isAgents))
        expect(event).toMatchObject({ origin: 'agent', tool: { session: expect.any(String) } });
    });
  });
}

/** Makes one call a reply. A request that offers no tools, as for a title, gets a text. */
function scriptedModel({ api }: RealRuntime, calls: object[], onFinished: (value: unknown) => void) {
  return async (request, response) => {
    const body = await text(request);
    if (request.url.includes('/api/web/domain_info')) return void response.end('{"can_fetch":true}');
    if (request.url.includes('/api/event_logging')) return void response.end('{}');
    if (request.method !== 'POST' || !api.path.test(request.url)) return void response.writeHead(404).end('{}');
    const index = JSON.parse(body).tools?.length ? (body.match(api.result)?.length ?? 0) : undefined;
    // The last reply waits for the background command.
    await sleep(index === calls.length ? 10 * THINKING_MS : THINKING_MS);
    const call = calls[index] && { id: `call_${index}`, ...calls[index] };
    response.setHeader('content-type', 'text/event-stream').end(asServerSentEvents(api.events(call)));
    if (index === calls.length) onFinished(undefined);
  };
}
