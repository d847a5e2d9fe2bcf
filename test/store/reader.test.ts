import fc from 'fast-check';
import { beforeAll, describe, expect, it } from 'vitest';
import { writeRun } from '../../bench/stored-run.ts';
import { CHANNELS, ENDINGS, ORIGINS, UPSTREAM_FAILURES, VERDICTS } from '../../core/vocabulary.ts';
import { RunSummary } from '../../report/summary/summary.ts';
import type { RunReader } from '../../store/reader.ts';
import { Store } from '../../store/store.ts';
import { scratch } from '../support/scratch.ts';
import { START, sampleEvent, storeRun } from './sample-run.ts';

function stored(events, run?) {
  const directory = scratch();
  return new Store(directory).open(storeRun(directory, events, run));
}

const sum = (rows, field = 'count') => rows.reduce((total, row) => total + (row[field] ?? 0), 0);
const curl = { pid: 7, command: 'curl 100%_sure', parents: [{ pid: 6, command: 'bash -c "Quoted"' }] };

it('gives back every field of an event, odd text included', () => {
  const fields = {
    verdict: 'would-deny',
    channel: 'http',
    rule: 'a.test (outgate.yaml:2)',
    address: '2001:db8::1',
    protocol: 'http',
    process: curl,
    client: 'ci',
    source: '203.0.113.9',
    method: 'GET',
    path: '/\u0000\u001b[2J/é/\ud800',
    queryType: 'A',
    searchSuffix: 'corp.test',
    sni: 'b.test',
    detail: "'; DROP TABLE events; --",
    startup: false,
    tool: { name: 'web\u0000fetch', id: 'c1', turn: 't1', session: 's1' },
    package: { ecosystem: 'PyPI', name: 'boto3', version: '1.0' },
    secret: 'API_KEY',
    step: 'Cold reply',
    ...{ ended: 'closed', bytesSent: 5e9, bytesReceived: 2, durationMs: 3.5, connectMs: 1 },
    ...{ status: 503, inspection: 'off' },
  };
  const reader = stored([fields]);
  expect(reader.events()).toEqual([{ ...sampleEvent(fields), id: 1, run: reader.file.id }]);
  expect(reader.tally({ by: ['package', 'status', 'startup'] })).toMatchObject([
    { package: fields.package, status: 503, startup: false },
  ]);
});

describe('filters', () => {
  let reader: RunReader;
  beforeAll(() => {
    reader = stored([
      { host: 'a.test', process: curl },
      { host: 'x.a.test', origin: 'runtime', channel: 'dns', searchSuffix: 'a.test' },
      { host: 'nota.test', verdict: 'allow', ended: 'connect-timeout', rule: '.test (Policy.yaml:9)' },
      {
        host: 'b_c.test',
        verdict: 'allow',
        ended: 'closed',
        port: 80,
        path: '/simple/Boto3/',
        process: curl,
        method: 'GET',
        status: 503,
      },
      {
        host: 'x.bxc.test',
        verdict: 'would-deny',
        category: 'telemetry',
        tool: { name: 'terminal', id: 'c1' },
        step: 'Ready',
      },
    ]);
  });

  it.each([
    [{}, [1, 2, 3, 4, 5]],
    [{ host: 'a.test' }, [1]],
    [{ host: '*.a.test' }, [2]],
    [{ host: '.a.test' }, [1, 2]],
    [{ host: '.b_c.test' }, [4]],
    [{ host: ['a.test', 'nota.test'], verdict: 'deny' }, [1]],
    [{ verdict: ['deny', 'would-deny'], searchTry: false }, [1, 5]],
    [{ origin: 'runtime' }, [2]],
    [{ category: 'telemetry' }, [5]],
    [{ inToolCall: true }, [5]],
    [{ tool: 'terminal' }, [5]],
    [{ toolId: 'c1' }, [5]],
    [{ inStep: false }, [1, 2, 3, 4]],
    [{ step: 'Ready' }, [5]],
    [{ status: [500, 503] }, [4]],
    [{ method: 'GET' }, [4]],
    [{ search: 'b_c.test:80' }, [4]],
    [{ search: '503' }, [4]],
    [{ search: 'Connect-Timeout' }, [3]],
    [{ port: 80 }, [4]],
    [{ failed: true }, [3]],
    [{ failed: false }, [1, 2, 4, 5]],
    [{ from: START + 1000, to: START + 3000 }, [2, 3]],
    [{ pid: 7 }, [1, 4]],
    [{ search: 'boto3' }, [4]],
    [{ search: 'policy.yaml' }, [3]],
    [{ search: '"quoted"' }, [1, 4]],
    [{ search: '%' }, [1, 4]],
    [{ search: 'b_c' }, [4]],
    [{ search: 'command' }, []],
  ])('%j selects the same events for pages, sums and the timeline', (filter, ids) => {
    expect(reader.events({ filter }).map(({ id }) => id)).toEqual(ids);
    expect(sum(reader.tally({ by: ['host'], filter }))).toBe(ids.length);
    expect(sum(reader.timeline({ bucketMs: 1000, filter }))).toBe(ids.length);
  });

  it('pages both ways', () => {
    expect(reader.events({ afterId: 1, limit: 2 }).map(({ id }) => id)).toEqual([2, 3]);
    expect(reader.events({ beforeId: 5, order: 'newest', limit: 2 }).map(({ id }) => id)).toEqual([4, 3]);
    expect(reader.event(6)).toBeUndefined();
  });

  it('tells what a process tried next', () => {
    expect(reader.triedNext(reader.event(1)).map(({ host }) => host)).toEqual(['b_c.test']);
    expect(reader.triedNext(reader.event(2))).toEqual([]);
  });
});

it('folds duplicates of one second and sums their bytes, but keeps endings and seconds apart', () => {
  const tunnel = { verdict: 'allow', ended: 'closed', bytesSent: 10, bytesReceived: 1 };
  const reader = stored([
    { ...tunnel, time: START, durationMs: 5 },
    { ...tunnel, time: START + 999, durationMs: 9 },
    { ...tunnel, time: START + 999, ended: 'upstream-reset' },
    { ...tunnel, time: START + 1000 },
  ]);
  expect(reader.events()).toMatchObject([
    { count: 2, bytesSent: 20, durationMs: 9, time: START },
    { count: 1, ended: 'upstream-reset' },
    { count: 1, time: START + 1000 },
  ]);
});

it('moves only the DNS queries that failed out of a folded event', () => {
  const lookup = { channel: 'dns', verdict: 'allow', time: START, bytesSent: 12 };
  const reader = stored([lookup, { ...lookup, ended: 'resolver-failed' }, lookup]);
  expect(reader.events().map(({ count, ended, bytesSent }) => [count, ended, bytesSent])).toEqual([
    [2, undefined, 24],
    [1, 'resolver-failed', 12],
  ]);
  expect(new RunSummary(reader).totals.agent.allowed).toBe(3);
});

it('streams more events than one page holds', () => {
  const reader = stored(Array.from({ length: 2500 }, (_, index) => ({ host: `h${index}.test` })));
  expect(new Set([...reader.eachEvent()].map(({ host }) => host)).size).toBe(2500);
});

it('keeps tallies few in a flood of distinct names, exact in their sum, and open to later destinations', () => {
  const flood = Array.from({ length: 6000 }, (_, index) => ({ host: `n${index}.tunnel.test`, time: START }));
  const reader = stored([...flood, { host: 'later.example.test' }]);
  const hosts = reader.tally({ by: ['host'] });
  expect(hosts).toHaveLength(2002);
  expect(hosts[0]).toMatchObject({ host: '*.tunnel.test', count: 4000 });
  expect(hosts.map(({ host }) => host)).toContain('later.example.test');
  expect(new RunSummary(reader, { host: 'n5999.tunnel.test' }).totals.agent.denied).toBe(1);
  expect(reader.events({ filter: { host: 'n5999.tunnel.test' } })).toHaveLength(1);
});

it('names every host of a flood when asked to', () => {
  const flood = Array.from({ length: 2100 }, (_, index) => ({ host: `n${index}.tunnel.test`, time: START }));
  const reader = stored([...flood, { host: 'new.tunnel.test', count: 2 }, { verdict: 'allow' }]);
  const hosts = reader.tally({ by: ['host'], filter: { verdict: 'deny' }, everyHost: true });
  expect([hosts.length, sum(hosts), hosts[0].host]).toEqual([2101, 2102, 'new.tunnel.test']);
});

it('sums requests by method, path and status, and says how many sums it left out', () => {
  const get = { channel: 'https', verdict: 'allow', method: 'GET', path: '/a', status: 200, ended: 'closed' };
  const reader = stored([get, { ...get, bytesSent: 5 }, { ...get, status: 404 }, { ...get, path: '/b' }, {}]);
  expect(reader.requests({}, 1)).toMatchObject({
    requests: [{ host: 'example.test', method: 'GET', path: '/a', status: 200, count: 2, bytesSent: 5 }],
    omitted: 2,
  });
});

it('keeps model calls in order of their start, and the last state of each tool call', () => {
  const call = { host: 'model.test', succeeded: true, durationMs: 5, tools: ['Bash'] };
  const modelCalls = [
    { ...call, id: 2, startedAt: START + 1 },
    { ...call, id: 1, startedAt: START },
  ];
  const open = { id: 'call_0', name: 'Bash', modelCall: 1, hosts: [], startedAt: START };
  const toolCalls = [open, { ...open, modelCall: 2 }, { ...open, endedAt: START + 9 }];
  const reader = stored([], { modelCalls, toolCalls });
  expect(reader.modelCalls()).toEqual([modelCalls[1], modelCalls[0]]);
  expect(reader.toolCalls()).toEqual([toolCalls[2], toolCalls[1]]);
  expect(reader.run().callsDropped).toBeUndefined();
});

it('keeps tallies bounded in a port scan', () => {
  const reader = stored(Array.from({ length: 55_000 }, (_, index) => ({ port: 1000 + index, time: START })));
  expect(reader.tally({ by: ['port'] })).toHaveLength(50_001);
  expect(new RunSummary(reader).totals.agent.denied).toBe(55_000);
  expect(new RunSummary(reader, { port: 55_999 }).totals.agent.denied).toBe(1);
});

it('has roll-ups that agree with the events, whatever they are', () => {
  const anyEvent = fc
    .record({
      time: fc.oneof(fc.integer({ min: START, max: START + 1500 }), fc.integer({ min: START, max: START + 200_000 })),
      host: fc.constantFrom('a.test', 'b.test', ''),
      channel: fc.constantFrom(...CHANNELS),
      verdict: fc.constantFrom(...VERDICTS),
      origin: fc.constantFrom(...ORIGINS),
      ended: fc.constantFrom(undefined, ...ENDINGS),
      bytesSent: fc.nat(1000),
      step: fc.constantFrom(undefined, undefined, 'Ready'),
    })
    .map((event) => {
      if (event.verdict === 'deny' || event.channel === 'packet') return { ...event, ended: undefined, bytesSent: 0 };
      return event.channel === 'dns'
        ? { ...event, ended: event.ended && 'resolver-failed', bytesSent: event.bytesSent % 3 }
        : event;
    })
    .map(sampleEvent);
  const directory = scratch();
  const agrees = (events) =>
    new Store(directory).read(writeRun(directory, events), (reader) => {
      const by = ['host', 'origin', 'verdict', 'channel', 'ended'];
      const counted = (filter) =>
        reader
          .tally({ by, filter })
          .map((row) => [...by, 'count', 'bytesSent'].map((name) => row[name]).join())
          .sort();
      expect(counted({})).toEqual(counted({ from: 0 }));
      for (const rows of [reader.events(), reader.tally({ by: [] })]) {
        expect([sum(rows), sum(rows, 'bytesSent')]).toEqual([events.length, sum(events, 'bytesSent')]);
      }
      const failures = events.filter(({ ended }) => UPSTREAM_FAILURES.includes(ended));
      expect(sum(reader.tally({ by: [], filter: { failed: true } }))).toBe(failures.length);
      for (const bucketMs of [1000, 60_000]) {
        for (const inStep of [undefined, false, true]) {
          const fromEvents = reader.timeline({ bucketMs, filter: { inStep, host: '*' } });
          expect(reader.timeline({ bucketMs, filter: { inStep } })).toEqual(fromEvents);
        }
      }
    });
  fc.assert(fc.property(fc.array(anyEvent, { maxLength: 150, size: 'max' }), agrees), { seed: 1, numRuns: 30 });
});
