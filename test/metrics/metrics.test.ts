import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { Metrics } from '../../metrics/metrics.ts';
import { sampleEvent } from '../store/sample-run.ts';

const lines = async (metrics) => (await metrics.render()).split('\n');
const finding = (lastAt) => ({ key: 'k', kind: 'package-install', origin: 'runtime', lastAt });

it('counts decisions, bytes, open connections and upstream trouble, the same at every scrape', async () => {
  const metrics = new Metrics({ dropped: () => 7 });
  const [open, failed] = [sampleEvent({ verdict: 'allow' }), sampleEvent({ verdict: 'allow' })];
  const lookup = sampleEvent({ verdict: 'allow', channel: 'dns' });
  for (const event of [open, failed, lookup, sampleEvent({ channel: 'packet', origin: 'unknown', count: 192 })])
    metrics.decision(event);
  metrics.transferred(open, 10, 2000);
  metrics.closed(failed, { ended: 'upstream-reset', connectMs: 30 });
  metrics.closed(lookup, { ended: 'resolver-failed' });
  metrics.policyReloaded('failure');
  await metrics.render();
  expect(await lines(metrics)).toEqual(
    expect.arrayContaining([
      'outgate_decisions_total{channel="connect",verdict="allow",origin="agent",category="other",reason="listed"} 2',
      'outgate_decisions_total{channel="packet",verdict="deny",origin="unknown",category="other",reason="unlisted"} 192',
      'outgate_bytes_total{direction="received",origin="agent"} 2000',
      'outgate_open_connections{origin="agent"} 1',
      'outgate_upstream_errors_total{cause="resolver-failed"} 1',
      'outgate_upstream_connect_seconds_bucket{le="0.025"} 0',
      'outgate_upstream_connect_seconds_bucket{le="0.05"} 1',
      'outgate_policy_reloads_total{result="failure"} 1',
      'outgate_events_dropped_total 7',
      expect.stringMatching(/^process_resident_memory_bytes \d+/),
    ]),
  );
  expect(await metrics.render()).not.toContain('example.test');
});

it('counts model calls and their tokens, but not those of a step', async () => {
  const metrics = new Metrics({ dropped: () => 0 });
  metrics.modelCall({ succeeded: true, inputTokens: 100, outputTokens: 7 });
  metrics.modelCall({ succeeded: false, inputTokens: -500 });
  metrics.modelCall({ succeeded: true, inputTokens: 1, step: 'Ready' });
  expect((await lines(metrics)).filter((line) => line.startsWith('outgate_model'))).toEqual([
    'outgate_model_calls_total{result="success"} 1',
    'outgate_model_calls_total{result="failure"} 1',
    'outgate_model_tokens_total{direction="input"} 100',
    'outgate_model_tokens_total{direction="output"} 7',
  ]);
});

it('counts a name that went upstream as bytes sent', async () => {
  const metrics = new Metrics({ dropped: () => 0 });
  metrics.decision(sampleEvent({ channel: 'dns', verdict: 'allow', bytesSent: 12 }));
  expect(await lines(metrics)).toContain('outgate_bytes_total{direction="sent",origin="agent"} 12');
});

it('has the series that alerts watch at 0 from the start', async () => {
  expect(await lines(new Metrics({ dropped: () => 0 }))).toEqual(
    expect.arrayContaining([
      'outgate_findings_total{kind="package-install",origin="runtime"} 0',
      'outgate_decisions_total{channel="dns",verdict="deny",origin="runtime",category="encrypted-dns",reason="encrypted-dns"} 0',
      'outgate_policy_reloads_total{result="failure"} 0',
      'outgate_events_dropped_total 0',
    ]),
  );
});

it('counts a finding when it appears and when it comes back, not while it grows', async () => {
  const metrics = new Metrics({ dropped: () => 0 });
  for (const time of ['12:00', '12:00', '12:04', '12:08', '13:00'])
    metrics.findings([finding(`2026-03-01T${time}:00Z`)]);
  expect(await lines(metrics)).toContain('outgate_findings_total{kind="package-install",origin="runtime"} 2');
});

it('is documented metric by metric', async () => {
  const names = (text) => [...new Set(text.match(/outgate_\w+?(?:_total|_connections|_seconds)/g))].sort();
  const manual = readFileSync(new URL('../../docs/events.md', import.meta.url), 'utf8');
  expect(names(manual)).toEqual(names(await new Metrics({ dropped: () => 0 }).render()));
});
