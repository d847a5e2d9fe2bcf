import { describe, expect, test } from 'vitest';
import { parseHost } from '../../policy/host.ts';
import { connectTo, queryFor, requestTo, startGate } from './rig.ts';

const hello = (name) => ({ protocol: 'tls', serverName: name && parseHost(name) });

describe('CONNECT to an address', () => {
  async function afterQuery(policy = 'allow: [allowed.test, second.test]') {
    const rig = await startGate(policy, { names: { 'second.test': '198.51.100.10' } });
    await rig.ask(queryFor('allowed.test'));
    return rig;
  }

  test('that the stub gave for an allowed name is a connection to that name, at that address', async () => {
    const { ask, events } = await afterQuery();
    const flow = await ask(connectTo('198.51.100.10'));
    expect(events[1]).toMatchObject({ verdict: 'allow', host: 'allowed.test', address: '198.51.100.10' });
    expect(flow.route.addresses).toEqual([parseHost('198.51.100.10')]);
    expect(flow.reconsider(hello('allowed.test'))).toBe(true);
  });

  test('may go on to name another allowed host that the stub gave it for', async () => {
    const { ask } = await afterQuery();
    await ask(queryFor('second.test'));
    const flow = await ask(connectTo('198.51.100.10'));
    expect([flow.reconsider(hello('allowed.test')), flow.attempt.host.text]).toEqual([true, 'allowed.test']);
  });

  test.each(['other.test', 'second.test', null])('is cut where the ClientHello names %s', async (name) => {
    const { ask, reasons } = await afterQuery();
    expect((await ask(connectTo('198.51.100.10'))).reconsider(hello(name))).toBe(false);
    expect(reasons().at(-1)).toBe('deny sni-mismatch');
  });

  test.each([
    ['that the stub never gave', '198.51.100.11', undefined, 'deny unlisted'],
    ['on a port that is not listed', '198.51.100.10:22', undefined, 'deny unlisted'],
    ['that is denied', '198.51.100.10', 'allow: [allowed.test]\ndeny: [198.51.100.10]', 'deny deny-rule'],
  ])('%s is refused', async (_, authority, policy, result) => {
    const { ask, reasons } = await afterQuery(policy);
    await ask(connectTo(authority));
    expect(reasons().at(-1)).toBe(result);
  });
});

describe('a captured connection', () => {
  const names = { 'pool.test': ['198.51.100.20', '198.51.100.21'], 'node.test': '198.51.100.21' };

  test.each([
    ["falls back on its host's other address", '', ['pool.test'], undefined, ['198.51.100.21', '198.51.100.20']],
    ['leaves out a denied one', 'deny: [198.51.100.20]', ['pool.test'], undefined, ['198.51.100.21']],
    ['has no fallback where its name is a guess', '', ['node.test', 'pool.test'], undefined, ['198.51.100.21']],
    [
      'has one where it states its name',
      '',
      ['node.test', 'pool.test'],
      'pool.test',
      ['198.51.100.21', '198.51.100.20'],
    ],
  ])('%s', async (_, deny, queried, claimed, expected) => {
    const { ask } = await startGate(`allow: [pool.test, node.test]\n${deny}`, { names });
    for (const name of queried) await ask(queryFor(name));
    const [originalDestination, serverName] = [parseHost('198.51.100.21'), claimed && parseHost(claimed)];
    const flow = await ask(connectTo('pool.test', { channel: 'tcp', originalDestination, serverName }));
    expect(flow.route.addresses.map(({ text }) => text)).toEqual(expected);
  });
});

describe('a short name under a search list', () => {
  const options = {
    resolvConf: 'search lan.test corp.test\n',
    names: { 'db.corp.test': '198.51.100.20', 'cdn.test.corp.test': '198.51.100.20' },
  };

  /** A client that ignores the proxy resolves `full`, and then asks that address for `short`. */
  async function captured(policy, short, full) {
    const { gate, ask, events } = await startGate(policy, options);
    await ask(queryFor(full));
    const [originalDestination, serverName] = [parseHost('198.51.100.20'), parseHost(short)];
    const { host, addressMismatch } = gate.nameCaptured(originalDestination, 80, serverName);
    await ask(requestTo(`http://${host.text}/`, { channel: 'tcp', originalDestination, serverName, addressMismatch }));
    return events[1];
  }

  test.each(['allow: [db., db.corp.test]', 'allow: [db.corp.test]'])(
    'stands for the full one under %s',
    async (policy) => {
      expect(await captured(policy, 'db', 'db.corp.test')).toMatchObject({ verdict: 'allow', host: 'db.corp.test' });
    },
  );

  test('is refused where it could be another site at the same address', async () => {
    const event = await captured('allow: ["*.corp.test"]', 'cdn.test', 'cdn.test.corp.test');
    expect(event).toMatchObject({ verdict: 'deny', host: 'cdn.test' });
  });

  test('is refused where a deny rule names it', async () => {
    expect((await captured('allow: [db.corp.test]\ndeny: [db.]', 'db', 'db.corp.test')).verdict).toBe('deny');
  });

  test('is refused where no search suffix leads to the name that was resolved', async () => {
    const event = await captured('allow: [cdn., "*.corp.test"]', 'cdn', 'cdn.test.corp.test');
    expect(event).toMatchObject({ reason: 'address-mismatch' });
  });

  test('is resolved for a client of the proxy, under the listed suffixes alone', async () => {
    const { ask, upstream } = await startGate('allow: [db., db.corp.test]', options);
    expect((await ask(requestTo('http://db/'))).route.addresses).toEqual([parseHost('198.51.100.20')]);
    expect(upstream.names).toEqual(['db', 'db.corp.test']);
  });
});

describe('a service name', () => {
  const POLICY = 'allow: [allowed.test]\ndeny: [_ldap._tcp.allowed.test]';

  test.each([
    ['_mongodb._tcp.allowed.test', 'SRV', true],
    ['_grpclb._tcp.allowed.test', 'SRV', true],
    ['_grpc_config.allowed.test', 'TXT', true],
    ['_8443._https.allowed.test', 'HTTPS', false],
  ])('such as %s %s follows its host', async (name, type, goesUpstream) => {
    const { ask, reasons, upstream } = await startGate(POLICY);
    await ask(queryFor(name, type));
    expect([reasons(), upstream.names]).toEqual([['allow listed'], goesUpstream ? [name] : []]);
  });

  test.each([
    ['_secret-data._tcp.allowed.test', 'SRV'],
    ['_mongodb._data.allowed.test', 'SRV'],
    ['data._mongodb._tcp.allowed.test', 'SRV'],
    ['_grpc_config._grpc_config.allowed.test', 'TXT'],
    ['_8443._https.allowed.test', 'TXT'],
    ['_mongodb._tcp.allowed.test', 'A'],
    ['_mongodb._tcp.other.test', 'SRV'],
    ['_ldap._tcp.allowed.test', 'SRV'],
  ])('such as %s %s is refused, and never leaves', async (name, type) => {
    const { ask, events, upstream } = await startGate(POLICY);
    await ask(queryFor(name, type));
    expect([events[0].verdict, upstream.names]).toEqual(['deny', []]);
  });

  test('that is tried under a search suffix is no incident', async () => {
    const { ask, events } = await startGate(POLICY, { resolvConf: 'search corp.test\n' });
    await ask(queryFor('_grpclb._tcp.allowed.test.corp.test', 'SRV'));
    expect(events).toMatchObject([{ verdict: 'deny', searchSuffix: 'corp.test' }]);
  });
});
