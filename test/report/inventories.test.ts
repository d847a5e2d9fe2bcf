import { describe, expect, it } from 'vitest';
import { renderText } from '../../report/formats/text.ts';
import { allowed, fixed, record } from './sample-runs.ts';

const request = (host: string, fields = {}) => allowed(host, { channel: 'https', status: 200, ...fields });
const QUIET = fixed('{ name: Quiet, measure: denied, max: 0 }');

describe('a report', () => {
  it('counts an inspected connection and its requests apart, and their bytes once', () => {
    const events = [
      allowed('a.test', { inspection: 'inspected' }),
      request('a.test', { bytesSent: 300 }),
      request('a.test', { bytesSent: 200 }),
      { host: 'a.test', channel: 'https', reason: 'request' },
    ];
    const { totals, destinations, refusals, notInspected } = record(events).report();
    expect(totals.agent).toMatchObject({ allowed: 3, denied: 1, bytesSent: 500 });
    expect(destinations[0]).toMatchObject({ count: 3, requests: 2, bytesSent: 500 });
    expect([refusals[0].story, notInspected]).toEqual(['1 HTTPS request to port 443', []]);
  });

  it('lists what was not inspected, and why', () => {
    const report = record([
      allowed('pinned.test', { inspection: 'off', bytesSent: 9 }),
      allowed('git.test', { port: 22, inspection: 'not-http' }),
      allowed('own-ca.test', { inspection: 'unverified' }),
      { host: 'inner.test', reason: 'private-address', bytesSent: 10 },
      allowed('fronted.test', { ended: 'refused', bytesSent: 12 }),
      allowed('plain.test', { channel: 'tcp', port: 80, status: 200, bytesSent: 9 }),
    ]).report();
    expect(report.notInspected.map(({ host, cause }) => `${host} ${cause}`)).toEqual([
      'pinned.test off',
      'git.test not-http',
      'own-ca.test unverified',
    ]);
    expect(renderText(report)).toMatch(/^Not inspected\n.*\n +pinned\.test:443 +agent +inspection was off/m);
  });

  it('tells a download of a package from a look at its metadata', () => {
    const named = (name, version) => ({ package: { ecosystem: 'PyPI', name, version } });
    const events = [
      request('pypi.org', named('boto3')),
      request('pypi.org', named('boto3', '1.4')),
      request('pypi.org', named('pip')),
    ];
    expect(record(events).report().packages).toMatchObject([
      { name: 'boto3', versions: ['1.4'], allowed: 2 },
      { name: 'pip', versions: [], allowed: 1 },
    ]);
  });

  it('says where a secret went, and where it was withheld', () => {
    const events = [
      request('git.test', { secret: 'TOKEN' }),
      request('paste.test', { secret: 'TOKEN', secretMisuse: true }),
    ];
    expect(record(events).report().secrets).toMatchObject([
      { name: 'TOKEN', wasSent: true, hosts: ['git.test'] },
      { name: 'TOKEN', wasSent: false, hosts: ['paste.test'] },
    ]);
  });

  it('lists approvals, and qualifies the verdict with them', () => {
    const report = record(
      [allowed('new.test', { reason: 'approved' }), { host: 'no.test', reason: 'declined' }],
      QUIET,
    ).report();
    expect(report.approvals).toMatchObject([
      { host: 'new.test', port: 443, approved: true },
      { host: 'no.test', approved: false },
    ]);
    expect(report.verdict.caveat).toBe('1 approval');
    expect(renderText(report)).toMatch(/^Approvals\n.*\n +new\.test:443 +agent +approved/m);
  });

  it('counts an approved DNS query and its connection as one approval', () => {
    const query = (host) => allowed(host, { reason: 'approved', channel: 'dns', port: undefined });
    const events = [query('new.test'), allowed('new.test', { reason: 'approved' }), query('unused.test')];
    expect(record(events, QUIET).report().verdict.caveat).toBe('2 approvals');
  });

  it("counts a step's own traffic for no origin, and still shows it", () => {
    const { verdict, totals, refusals, stepTraffic } = record(
      [allowed('a.test'), { host: 'b.test', step: 'Ready' }],
      QUIET,
    ).report();
    expect([verdict.status, totals.agent.denied, refusals]).toEqual(['held', 0, []]);
    expect(stepTraffic).toMatchObject([{ step: 'Ready', denied: 1, refusedHosts: ['b.test'] }]);
  });
});
