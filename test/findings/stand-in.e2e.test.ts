import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { jsonLines, succeed } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';
import { STAND_IN, serveStandInHosts } from './hermes-stand-in.ts';

const NO_FALLBACKS = 'HERMES_TELEGRAM_DISABLE_FALLBACK_IPS=true';
const QUIET = { security: { allow_lazy_installs: false } };

describe.runIf(needs('lab', 'pip', 'curl'))('the stand-in for Hermes under outgate run, with nothing declared', () => {
  const lab = useLab();
  beforeAll(() => serveStandInHosts(lab));
  beforeEach(() => lab.host.forget());

  async function replay({ config = {}, env = {}, args = [], flags = [] }) {
    const data = ['--data', join(scratch(), 'data')];
    const policy = flags.includes('--policy') ? [] : ['--policy', join(STAND_IN, 'outgate.yaml')];
    const hermes = [join(STAND_IN, 'hermes.mjs'), 'gateway', '--config', scratchFile('config.yaml', stringify(config))];
    const outgate = (...words) => lab.outgate(words, { asUser: true, env });
    const { code, stdout, stderr } = await outgate('run', ...data, ...policy, ...flags, '--', ...hermes, ...args);
    expect(code, stdout + stderr).toBe(0);
    const report = JSON.parse(await succeed(outgate('report', ...data, '--format', 'json')));
    const events = async () => jsonLines(await succeed(outgate('events', ...data, '--json')));
    return { ...report, events, summary: stderr.replace(/\s+/g, ' ') };
  }
  const quietly = (options = {}) =>
    replay({ ...options, config: { ...QUIET, ...options.config }, env: Object.fromEntries([NO_FALLBACKS.split('=')]) });
  const kinds = (findings) => findings.map(({ kind, origin }) => `${origin} ${kind}`);

  test("the original POC: install, DoH discovery and fallback addresses are the runtime's, each with its off switch", async () => {
    const { summary, findings, totals } = await replay({});

    expect(summary).toContain('The runtime, not the agent, tried to install boto3 and edge-tts at start-up.');
    expect(summary).toMatch(/Turn it off with `?security.allow_lazy_installs: false/);
    for (const part of ['dns.google', 'cloudflare-dns.com', '198.51.100.110', NO_FALLBACKS]) {
      expect(summary).toContain(part);
    }
    const fallback = { origin: 'runtime', offSwitches: [NO_FALLBACKS], story: { title: 'Fallback discovery' } };
    expect(findings).toMatchObject([
      { kind: 'package-install', origin: 'runtime', packages: ['boto3', 'edge-tts'], startup: true, passed: 0 },
      { kind: 'encrypted-dns', ...fallback },
      { kind: 'fallback-address', ...fallback },
    ]);
    // The agent's one fetch is a tunnel and the request inside it.
    expect(totals).toMatchObject({ agent: { allowed: 2, denied: 0 }, unknown: { allowed: 0, denied: 0 } });
    expect(lab.host.dns.names.toSorted()).toEqual(['api.telegram.org', 'docs.corp.test', 'llm.corp.test']);
    expect(await lab.host.reached()).toEqual(['tcp 198.51.100.10 443', 'udp 198.51.100.2 53']);
  });

  test('with no proxy variables, the same shows in its DNS queries', async () => {
    const { findings } = await replay({ flags: ['--transparent'], env: { PIP_RETRIES: '0' } });
    expect(kinds(findings)).toEqual(['runtime package-install', 'runtime encrypted-dns', 'runtime fallback-address']);
    expect(findings[0].packages).toEqual(['boto3', 'edge-tts']);
  });

  test('with the off switches set, nothing is found and nothing refused', async () => {
    expect(await quietly()).toMatchObject({ findings: [], totals: { runtime: { denied: 0 }, agent: { denied: 0 } } });
  });

  test("a tool that strays, or runs the same pip, is the agent's, and its hooks add the session", async () => {
    const hook = [{ command: [...OUTGATE, 'hook'].join(' ') }];
    const { findings, totals, events } = await quietly({
      config: { hooks: { pre_tool_call: hook, post_tool_call: hook } },
      args: ['--tool', 'python3 -m pip install --retries 0 --target deps flask', '--stray'],
    });
    expect(findings).toMatchObject([{ summary: 'The agent tried to install flask.' }]);
    expect(totals.runtime.denied).toBe(0);
    expect((await events()).find(({ host }) => host === 'paste.elsewhere.test')).toMatchObject({
      origin: 'agent',
      verdict: 'deny',
      tool: { name: 'terminal', turn: '2', session: 'stand-in' },
    });
  });

  test('a goal judge at another provider is a second model', async () => {
    const { findings } = await quietly({
      config: { auxiliary: { goal_judge: { base_url: 'https://openrouter.ai/api/v1' } } },
    });
    expect(kinds(findings)).toEqual(['runtime second-model']);
  });

  test('a goal loop reads turn by turn with no hooks, and its judge has no turn', async () => {
    const config = { auxiliary: { goal_judge: { base_url: 'https://llm.corp.test/v1' } } };
    const { modelCalls } = await quietly({ config, args: ['--tool', 'true', '--stray'] });
    const calls = modelCalls.map(({ turn, tools }) => `${turn ?? 'judge'} ${tools}`.trim());
    expect(calls).toEqual(['1 terminal', '1', 'judge', '2 terminal', '2', 'judge']);
  });
});
