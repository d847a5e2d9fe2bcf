import { describe, expect, test } from 'vitest';
import { parsePolicy } from '../../policy/parse.ts';
import { until } from '../support/process.ts';
import { decode, edns, overTcp, overUdp, query, rawQuery, startStub } from './harness.ts';

const POLICY = 'allow: [allowed.test, big.test, alias.test, "*.wild.test"]\ndeny: [no.wild.test]';
const SERVFAIL = 2;
const addresses = (count) => Array.from({ length: count }, (_, index) => `198.51.100.${index + 1}`);

describe('an allowed name', () => {
  test('is answered with the question as it was written, and recorded in its canonical form', async () => {
    const { ask, events, upstream } = await startStub(POLICY);
    const reply = await ask('AlLoWeD.tEsT');
    expect(reply).toMatchObject({ id: 7, rcode: 'NOERROR', flag_ra: true, flag_rd: true, data: ['198.51.100.10'] });
    expect(reply.questions[0].name).toBe('AlLoWeD.tEsT');
    expect(upstream.queries[0].packet.questions[0].name).toBe('allowed.test');
    expect(events).toMatchObject([
      { channel: 'dns', verdict: 'allow', host: 'allowed.test', queryType: 'A', protocol: 'udp' },
    ]);
  });

  test('counts its TTL down in the cache, and every query is an event', async () => {
    const { ask, clock, upstream, events } = await startStub(POLICY);
    expect((await ask('allowed.test')).answers[0].ttl).toBe(60);
    clock.now += 45_000;
    expect((await ask('allowed.test')).answers[0].ttl).toBe(15);
    expect(upstream.queries).toHaveLength(1);
    expect(events).toHaveLength(2);
  });

  test('is refused once the policy drops it, though it is cached', async () => {
    const { ask, gate } = await startStub(POLICY);
    await ask('allowed.test');
    gate.reload(parsePolicy('allow: []'));
    expect((await ask('allowed.test')).rcode).toBe('NXDOMAIN');
  });

  test('with IPv4 only has an empty NOERROR for AAAA, even where the upstream says NXDOMAIN', async () => {
    const { ask, upstream } = await startStub(POLICY);
    expect(await ask('allowed.test', 'AAAA')).toMatchObject({ rcode: 'NOERROR', data: [] });
    upstream.set('a.wild.test', '198.51.100.11');
    upstream.script = ({ type }) => (type === 'AAAA' ? { flags: 3 } : undefined);
    expect(await ask('a.wild.test', 'AAAA')).toMatchObject({ rcode: 'NOERROR', data: [] });
    expect((await ask('missing.wild.test', 'AAAA')).rcode).toBe('NXDOMAIN');
  });

  test('that is an alias of an unlisted one is answered, and the target stays unlisted', async () => {
    const { ask, upstream, resolver } = await startStub(POLICY);
    upstream.set('alias.test', { type: 'CNAME', data: 'middle.cdn.test' });
    upstream.set('middle.cdn.test', { type: 'CNAME', data: 'edge.cdn.test' });
    upstream.set('edge.cdn.test', '198.51.100.20');
    expect((await ask('alias.test')).answers).toMatchObject([
      { name: 'alias.test', data: 'middle.cdn.test' },
      { name: 'middle.cdn.test', data: 'edge.cdn.test' },
      { name: 'edge.cdn.test', data: '198.51.100.20' },
    ]);
    expect((await ask('edge.cdn.test')).rcode).toBe('NXDOMAIN');
    expect(upstream.names).toEqual(['alias.test']);
    expect(resolver.namesAt('198.51.100.20')).toEqual(['alias.test']);
  });

  test.each([
    ['MX', { preference: 10, exchange: 'mail.allowed.test' }],
    ['SRV', { priority: 1, weight: 2, port: 5432, target: 'db.allowed.test' }],
    ['TXT', [Buffer.of(0xff, 0, 1), Buffer.from('two')]],
    ['CNAME', 'other.test'],
    ['SSHFP', { algorithm: 4, hash: 2, fingerprint: 'AB'.repeat(32) }],
    ['UNKNOWN_65280', Buffer.of(1, 2, 3)],
  ])('has its %s records passed on', async (type, data) => {
    const { ask, upstream } = await startStub(POLICY);
    upstream.set('allowed.test', { type, data });
    expect((await ask('allowed.test', type)).answers).toMatchObject([{ name: 'allowed.test', type, data }]);
  });

  test('on a CDN keeps every address it was ever given, long after the TTL', async () => {
    const { ask, upstream, clock, resolver } = await startStub(POLICY);
    for (const address of addresses(3)) {
      upstream.set('allowed.test', address);
      expect((await ask('allowed.test')).data).toEqual([address]);
      clock.now += 86_400_000;
    }
    for (const address of addresses(3)) expect(resolver.namesAt(address)).toEqual(['allowed.test']);
  });

  test('gets SERVFAIL when the upstream fails, which is no refusal', async () => {
    const { ask, upstream, events, outcomes } = await startStub(POLICY);
    upstream.script = () => ({ flags: SERVFAIL });
    expect(await ask('allowed.test', 'A', edns())).toMatchObject({ rcode: 'SERVFAIL', extendedError: { code: 22 } });
    expect(events).toMatchObject([{ verdict: 'allow' }]);
    expect(outcomes).toMatchObject([{ ended: 'resolver-failed' }]);
    expect(outcomes[0].event).toBe(events[0]);
  });
});

describe('a refused name', () => {
  test.each(['A', 'AAAA', 'TXT', 'UNKNOWN_65', 'ANY'])('gets NXDOMAIN for %s, and no query leaves', async (type) => {
    const { ask, port, upstream, events } = await startStub(POLICY);
    const reply = await ask('notallowed.test', type);
    expect(reply).toMatchObject({ rcode: 'NXDOMAIN', answers: [], additionals: [] });
    expect(reply.authorities).toMatchObject([{ type: 'SOA', ttl: 5, data: { minimum: 5 } }]);
    expect(await overTcp(port, query('no.wild.test', type))).toMatchObject([{ rcode: 'NXDOMAIN' }]);
    expect(events).toMatchObject([{ reason: 'unlisted' }, { reason: 'deny-rule', protocol: 'tcp' }]);
    expect(upstream.queries).toEqual([]);
  });

  test('has Extended DNS Error 15 under EDNS', async () => {
    const { ask } = await startStub(POLICY);
    const { extendedError } = await ask('other.test', 'A', edns());
    expect(extendedError).toEqual({ code: 15, text: 'outgate: not on the allowlist' });
  });

  test('is refused although the hosts file has it', async () => {
    const { ask } = await startStub(POLICY, { hosts: '198.51.100.7 other.test big.test' });
    expect((await ask('other.test')).rcode).toBe('NXDOMAIN');
    expect((await ask('big.test')).data).toEqual(['198.51.100.7']);
  });

  test('is answered under observe, as would-deny', async () => {
    const { ask, events } = await startStub('mode: observe');
    expect((await ask('allowed.test')).data).toEqual(['198.51.100.10']);
    expect(events).toMatchObject([{ verdict: 'would-deny', reason: 'unlisted' }]);
  });

  test.each(['mode: observe', 'allow: [use-application-dns.net]'])("is Firefox's canary under %s", async (policy) => {
    const { ask, upstream } = await startStub(policy);
    expect((await ask('use-application-dns.net')).rcode).toBe('NXDOMAIN');
    expect(upstream.queries).toEqual([]);
  });
});

test.each(['UNKNOWN_65', 'UNKNOWN_64', 'ANY'])('no ECH key or address hint gets out in a %s answer', async (type) => {
  const { ask, upstream } = await startStub(POLICY);
  upstream.set('allowed.test', { type, data: Buffer.from('0001000005000401020304', 'hex') });
  expect(await ask('allowed.test', type)).toMatchObject({ rcode: 'NOERROR', answers: [] });
  expect(upstream.queries).toEqual([]);
});

test('a large answer comes over TCP from upstream, and goes out within each client’s size', async () => {
  const { ask, port, upstream } = await startStub(POLICY);
  upstream.set('big.test', ...addresses(100));

  const plain = await ask('big.test');
  expect(upstream.queries.map(({ transport }) => transport)).toEqual(['udp', 'tcp']);
  expect(plain).toMatchObject({ flag_tc: true, data: addresses(30) });
  expect(plain.bytes).toBeLessThanOrEqual(512);
  for (const udpPayloadSize of [1, 600, 1232]) {
    const reply = await ask('big.test', 'A', edns({ udpPayloadSize }));
    expect(reply).toMatchObject({ flag_tc: true, additionals: [{ type: 'OPT' }] });
    expect(reply.bytes).toBeLessThanOrEqual(Math.max(512, udpPayloadSize));
  }
  const whole = { flag_tc: false, data: addresses(100) };
  expect(await ask('big.test', 'A', edns({ udpPayloadSize: 4096 }))).toMatchObject(whole);
  expect(await overTcp(port, query('big.test'))).toMatchObject([whole]);
});

test('nothing of a query but its name and type goes upstream', async () => {
  const { ask, upstream } = await startStub(POLICY);
  const options = [
    { code: 10, data: Buffer.from('secret!!') },
    { code: 8, ip: '203.0.113.0', sourcePrefixLength: 24 },
  ];
  const reply = await ask('allowed.test', 'A', { flags: 0x0130, ...edns({ options, flags: 0x8000 }) });
  expect(reply).toMatchObject({
    data: ['198.51.100.10'],
    flag_ad: false,
    additionals: [{ options: [], flag_do: true }],
  });
  expect(upstream.queries[0].packet).toMatchObject({ flags: 0x0100, additionals: [{ options: [], flags: 0 }] });
});

describe('a malformed query', () => {
  const txt = { type: 'TXT', name: 'allowed.test', data: 'smuggled' };
  const question = { name: 'allowed.test', type: 'A' };
  test.each([
    ['a dot in a label', rawQuery('allowed.test'), 'FORMERR', /allowed\\046test/],
    ['a NUL in a label', rawQuery('evil\0', 'wild', 'test'), 'FORMERR', /evil\\000/],
    ['a byte beyond ASCII', rawQuery('caf\xe9', 'wild', 'test'), 'FORMERR', /caf\\233/],
    ['a percent sign', rawQuery('a%2eb', 'wild', 'test'), 'NXDOMAIN', /not a host name/],
    ['an address for a name', query('198.51.100.10'), 'NXDOMAIN', /not a host name/],
    ['the root', rawQuery(), 'NXDOMAIN', /not a host name: \.$/],
    ['a name of 256 bytes', rawQuery(...Array(4).fill('a'.repeat(63))), 'FORMERR', /255/],
    [
      'a compressed name',
      Buffer.concat([rawQuery().subarray(0, 12), Buffer.of(0xc0, 12, 0, 1, 0, 1)]),
      'FORMERR',
      /compressed/,
    ],
    ['an answer record', query('allowed.test', 'A', { answers: [txt] }), 'FORMERR', /records besides/],
    ['an additional record', query('allowed.test', 'A', { additionals: [txt] }), 'FORMERR', /records besides/],
    ['two questions', query('', 'A', { questions: [question, question] }), 'FORMERR', /one question/],
    ['trailing bytes', Buffer.concat([query('allowed.test'), Buffer.of(1)]), 'FORMERR', /bytes after/],
    ['half a question', query('allowed.test').subarray(0, 18), 'FORMERR', /cut short/],
    ['half a header', Buffer.of(0, 7, 1), 'FORMERR', /header/],
    ['an update', query('allowed.test', 'SOA', { flags: 5 << 11 }), 'NOTIMP', /standard/],
    ['a zone transfer', query('allowed.test', 'AXFR'), 'NOTIMP', /transfer/],
    ['class CHAOS', query('', 'A', { questions: [{ ...question, class: 'CH' }] }), 'NOTIMP', /class/],
  ])('with %s is refused and recorded', async (_, message, rcode, detail) => {
    const { port, events, upstream } = await startStub(`mode: observe\n${POLICY}`);
    expect(decode(await overUdp(port, message))).toMatchObject({ id: 7, type: 'response', rcode, answers: [] });
    expect(events).toMatchObject([{ verdict: 'deny', reason: 'malformed', detail: expect.stringMatching(detail) }]);
    expect(upstream.queries).toEqual([]);
  });

  test('with a later EDNS version gets BADVERS', async () => {
    const { ask } = await startStub(POLICY);
    const reply = await ask('allowed.test', 'A', edns({ ednsVersion: 1 }));
    expect(reply).toMatchObject({ answers: [], additionals: [{ extendedRcode: 1, ednsVersion: 0 }] });
  });

  test('that is itself a reply is recorded and never answered', async () => {
    const { port, events } = await startStub(POLICY);
    expect(await overTcp(port, query('allowed.test', 'A', { type: 'response' }))).toEqual([]);
    expect(events).toMatchObject([{ reason: 'malformed' }]);
  });
});

test.each([
  ['deciding', ({ gate }) => [gate.policy, 'decideLookup']],
  ['finding the client', ({ gate }) => [gate, 'identify']],
  ['taking the upstream answer', ({ resolver }) => [resolver, 'gave']],
])('an internal error while %s is SERVFAIL, told to the operator and not blamed on the client', async (_, pick) => {
  const stub = await startStub(POLICY);
  const [object, method] = pick(stub);
  const error = new Error('broken');
  object[method] = () => {
    throw error;
  };
  expect(await stub.ask('allowed.test', 'A', edns())).toMatchObject({
    rcode: 'SERVFAIL',
    extendedError: { text: 'outgate: an internal error' },
  });
  stub.upstream.set('tcp.wild.test', '198.51.100.11');
  expect(await overTcp(stub.port, query('tcp.wild.test'))).toMatchObject([{ rcode: 'SERVFAIL' }]);
  expect(stub.faults).toEqual([error, error]);
  expect(stub.events.filter(({ verdict }) => verdict === 'deny')).toEqual([]);
  if (method !== 'gave') expect(stub.upstream.queries).toEqual([]);
});

test('queries that wait for a silent upstream are limited, and leave the cache and the proxy working', async () => {
  const { ask, port, upstream, events, resolver } = await startStub(POLICY);
  await ask('allowed.test');
  upstream.set('big.test', '198.51.100.11');
  upstream.script = ({ name }) => (name === 'slow.wild.test' ? 'silence' : undefined);
  const flood = Array.from({ length: 16 }, () => overTcp(port, ...Array(32).fill(query('slow.wild.test'))));
  await until(() => events.length === 513);
  expect((await ask('slow.wild.test')).rcode).toBe('SERVFAIL');
  expect(events.at(-1)).toMatchObject({ verdict: 'deny', reason: 'limit' });
  expect((await ask('allowed.test')).rcode).toBe('NOERROR');
  expect(await resolver.addressesOf('big.test')).toMatchObject({ addresses: [{ text: '198.51.100.11' }] });
  resolver.close();
  expect((await Promise.all(flood)).flat().filter(({ rcode }) => rcode === 'SERVFAIL')).toHaveLength(512);
});
