import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Flow } from '../../gate/flow.ts';
import { parseHost } from '../../policy/host.ts';
import { callerOf, connectTo, policyOf, queryFor, requestTo, startGate } from './rig.ts';

describe('a request', () => {
  test('is decided by its raw path, and recorded with a masked one', async () => {
    const token = '123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw';
    const { ask, events } = await startGate(`allow: [{ host: allowed.test, paths: ["/bot${token}/*"] }]`);
    await ask(requestTo(`http://allowed.test/bot${token}/getMe?key=1`));
    await ask(requestTo(`http://allowed.test/bot${token}x/getMe`));
    expect(events).toMatchObject([
      { verdict: 'allow', path: '/bot***/getMe' },
      { verdict: 'deny', reason: 'request', path: '/bot***/getMe' },
    ]);
  });

  test('in a tunnel takes its route, and meets a reloaded policy', async () => {
    const { gate, ask, upstream, reasons } = await startGate('inspect: true\nallow: [allowed.test]');
    const tunnel = await ask(connectTo('allowed.test'));
    tunnel.outcome.inspection = 'inspected';
    const post = () => ask(requestTo('https://allowed.test/a', { method: 'POST', tunnel }));
    const first = await post();
    expect(first.route).toEqual(tunnel.route);
    first.close('closed');
    gate.reload(await policyOf('allow: [{ host: allowed.test, read-only: true }]'));
    await post();
    expect(reasons()).toEqual(['allow listed', 'allow listed', 'deny request']);
    expect([tunnel.isOpen, upstream.queries.length]).toEqual([true, 2]);
  });

  test('that is an upgrade over HTTP/2 is not read-only', async () => {
    const { ask, reasons } = await startGate('allow: [{ host: allowed.test, read-only: true }]');
    const attempt = requestTo('https://allowed.test/');
    attempt.request.upgrade = true;
    await ask(attempt);
    await ask(requestTo('https://allowed.test/'));
    expect(reasons()).toEqual(['deny request', 'allow listed']);
  });
});

describe("a tunnel's action", () => {
  test.each([
    ['allow: [allowed.test]', 'relay'],
    ['inspect: true\nallow: [allowed.test]', 'inspect'],
    ['inspect: true\nallow: [{ host: allowed.test, inspect: false }]', 'relay'],
    ['allow: [{ host: allowed.test, methods: [GET] }]', 'must-inspect'],
    ['allow: [allowed.test]\ndeny: [{ host: 198.51.100.10, paths: [/admin] }]', 'must-inspect'],
  ])('under %j is %s', async (policy, action) => {
    const { ask } = await startGate(policy);
    expect((await ask(connectTo('allowed.test'))).action).toBe(action);
  });

  test('follows the server name in a tunnel to an address', async () => {
    const { ask } = await startGate('allow: [198.51.100.10]\ndeny: [{ host: allowed.test, paths: [/admin] }]');
    const flow = await ask(connectTo('198.51.100.10'));
    expect(flow.action).toBe('relay');
    flow.reconsider({ protocol: 'tls', serverName: parseHost('allowed.test') });
    expect(flow.action).toBe('must-inspect');
  });

  test('ends a relayed tunnel when a reload gives its host a request rule', async () => {
    const { gate, ask, reasons } = await startGate('allow: [allowed.test]');
    const flow = await ask(connectTo('allowed.test'));
    flow.outcome.inspection = 'off';
    gate.reload(await policyOf('allow: [{ host: allowed.test, methods: [GET] }]'));
    expect([flow.isOpen, reasons()]).toEqual([false, ['allow listed', 'deny not-inspected']]);
  });
});

describe('a refused package registry', () => {
  const inSandbox = () => startGate('inspect: true\nallow: []', { callersAreLocal: true });

  test('is answered by outgate in a sandbox, so that the one refusal names the package', async () => {
    const { ask, events, outcomes, upstream } = await inSandbox();
    const tunnel = await ask(connectTo('pypi.org'));
    expect([tunnel.action, tunnel.route.addresses]).toEqual(['answer', []]);
    await ask(requestTo('https://pypi.org/simple/boto3/', { tunnel }));
    tunnel.close('closed');
    expect(events).toMatchObject([{ verdict: 'deny', reason: 'unlisted', package: { name: 'boto3' } }]);
    expect([outcomes, upstream.queries]).toEqual([[], []]);
  });

  test.each(['close', 'refuse'])('is still on record where no request comes before %s', async (ending) => {
    const { ask, events, outcomes } = await inSandbox();
    (await ask(connectTo('pypi.org')))[ending](ending === 'close' ? 'closed' : 'not-inspected');
    expect([events, outcomes]).toMatchObject([[{ channel: 'connect', verdict: 'deny', reason: 'unlisted' }], []]);
  });

  test('lets no request out, even of an origin that is allowed there', async () => {
    const policy = 'inspect: true\nallow: [{ host: pypi.org, origin: agent }]';
    const { ask, reasons } = await startGate(policy, { callersAreLocal: true });
    const tunnel = await ask(connectTo('pypi.org'), callerOf('runtime'));
    await ask(requestTo('https://pypi.org/simple/boto3/', { tunnel }), callerOf('agent'));
    expect(reasons()).toEqual(['deny origin']);
  });

  test.each([
    ['inspect: true', false],
    ['inspect: false', true],
  ])('is refused at once under %j, in a sandbox: %s', async (policy, callersAreLocal) => {
    const { ask } = await startGate(policy, { callersAreLocal });
    expect(await ask(connectTo('pypi.org'))).not.toBeInstanceOf(Flow);
  });
});

describe('behind a parent proxy', () => {
  const behindParent = (policy, names = {}) => startGate(policy, { names, goesViaParent: () => true });

  test.each([
    ['a denied address', 'deny: [198.51.100.10]', '198.51.100.10', 'deny deny-rule'],
    ['loopback', '', '127.0.0.1', 'deny private-address'],
    ['loopback beside a public address', '', ['198.51.100.10', '127.0.0.1'], 'deny private-address'],
    ['another address than the denied one', 'deny: [198.51.100.10]', '198.51.100.11', 'allow listed'],
  ])('a name that resolves to %s is vetted', async (_, deny, addresses, result) => {
    const { ask, reasons } = await behindParent(`allow: [a.test]\n${deny}`, { 'a.test': addresses });
    await ask(connectTo('a.test'));
    expect(reasons()).toEqual([result]);
  });

  test('a name that only the parent can resolve is refused where an address is denied, and else passed on', async () => {
    const strict = await behindParent('allow: [a.test]\ndeny: [198.51.100.0/24]');
    await strict.ask(connectTo('a.test'));
    expect(strict.events).toMatchObject([
      { reason: 'deny-rule', rule: expect.stringContaining('198.51.100.0/24'), detail: expect.any(String) },
    ]);
    const plain = await behindParent('allow: [a.test]\ndeny: [other.test]');
    expect((await plain.ask(connectTo('a.test'))).route).toEqual({ addresses: [], viaParent: true });
  });

  test('a resolver that fails is not waited for again', async () => {
    const { gate, ask, upstream } = await behindParent('allow: [a.test]');
    upstream.script = () => ({ flags: 2 });
    await ask(connectTo('a.test'));
    expect(gate.authorize(callerOf(), connectTo('a.test'))).toBeInstanceOf(Flow);
  });
});

describe('a name that is sent upstream', () => {
  const name = `${'x'.repeat(60)}.wild.test`;
  const names = { '*.wild.test': '198.51.100.10' };

  test('counts as bytes sent by a query, unless the cache answers', async () => {
    const { ask, events } = await startGate('allow: ["*.wild.test"]', { names });
    await ask(queryFor(name));
    await ask(queryFor(name));
    await ask(queryFor('other.test'));
    expect(events.map(({ bytesSent }) => bytesSent)).toEqual([name.length, undefined, undefined]);
  });

  test('counts as bytes sent by a connection that chose it, even one that fails', async () => {
    const { ask, outcomes } = await startGate('allow: ["*.wild.test", allowed.test]');
    for (const host of [name, 'allowed.test']) (await ask(connectTo(host))).close('no-such-name');
    expect(outcomes.map(({ bytesSent }) => bytesSent)).toEqual([name.length, 0]);
  });

  test('counts too where its answer is then refused', async () => {
    const { ask, events } = await startGate('allow: ["*.wild.test"]', { names: { '*.wild.test': '127.0.0.1' } });
    await ask(connectTo(name));
    expect(events).toMatchObject([{ reason: 'private-address', bytesSent: name.length }]);
  });
});

test('a step of the wall clock changes neither a duration nor the order of events', async () => {
  const { ask, events, outcomes } = await startGate('allow: [allowed.test]');
  const flow = await ask(connectTo('allowed.test'));
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() - 3_600_000 });
  onTestFinished(() => void vi.useRealTimers());
  await ask(connectTo('other.test'));
  vi.setSystemTime(Date.now() + 7_200_000);
  flow.close('closed');
  expect(events[1].time).toBeGreaterThanOrEqual(events[0].time);
  expect(outcomes[0].durationMs).toBeLessThan(60_000);
});

test.each([
  [53, 'outside-resolver'],
  [853, 'encrypted-dns'],
  [443, 'unlisted'],
  [25, 'deny-rule'],
])('a rejected packet to port %i is refused as %s, also under observe', async (port, reason) => {
  const { ask, events } = await startGate('mode: observe\nallow: [198.51.100.10]\ndeny: ["198.51.100.10:25"]');
  await ask({ channel: 'packet', host: parseHost('198.51.100.10'), port, protocol: 'udp', count: 3 });
  expect(events).toMatchObject([{ verdict: 'deny', reason, count: 3 }]);
});
