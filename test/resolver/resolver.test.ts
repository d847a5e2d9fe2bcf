import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import dnsPacket from 'dns-packet';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { AddressBook } from '../../resolver/address-book.ts';
import { resolverFor } from '../dns/harness.ts';
import { FakeDns } from '../support/fake-dns.ts';
import { until } from '../support/process.ts';

const A = 1;
const [FORMERR, SERVFAIL, NXDOMAIN, REFUSED] = [1, 2, 3, 5];
const record = (name, data, ttl = 60) => ({ type: 'A', name, data, ttl });
const texts = (resolution) => resolution.failure ?? resolution.addresses.map(({ text }) => text);

async function setUp(files?) {
  const upstream = await FakeDns.start({ 'a.test': '198.51.100.1', 'both.test': ['2001:db8::1', '198.51.100.2'] });
  return { upstream, ...resolverFor([upstream], files) };
}

/** An upstream that may send several datagrams for one query. */
async function rawUpstream(repliesTo) {
  const socket = createSocket('udp4').bind(0, '127.0.0.1');
  await once(socket, 'listening');
  onTestFinished(() => void socket.close());
  socket.on('message', (bytes, from) => {
    for (const reply of repliesTo(dnsPacket.decode(bytes))) socket.send(reply, from.port, from.address);
  });
  return { endpoint: `127.0.0.1:${socket.address().port}` };
}

describe('the cache', () => {
  test('serves the proxy and the stub, at once and with the same object, until the TTL ends', async () => {
    const { resolver, upstream, clock } = await setUp();
    await Promise.all([resolver.answer('both.test', A), resolver.answer('both.test', 28)]);
    const first = resolver.addressesOf('both.test');
    expect(texts(first)).toEqual(['198.51.100.2', '2001:db8::1']);
    clock.now += 59_000;
    expect(resolver.addressesOf('both.test')).toBe(first);
    expect(upstream.queries).toHaveLength(2);
    clock.now += 1000;
    upstream.set('both.test', '198.51.100.3');
    expect(texts(await resolver.addressesOf('both.test'))).toEqual(['198.51.100.3']);
  });

  test('makes no dial wait to hear again that a name has no IPv6 address, while its IPv4 one lasts', async () => {
    const { resolver, upstream, clock } = await setUp();
    await Promise.all([resolver.answer('a.test', A), resolver.answer('a.test', 28)]);
    const first = resolver.addressesOf('a.test');
    upstream.set('a.test', '198.51.100.1', '2001:db8::2');
    clock.now += 59_000;
    expect(resolver.addressesOf('a.test')).toBe(first);
    await resolver.answer('a.test', 28);
    expect(texts(resolver.addressesOf('a.test'))).toEqual(['198.51.100.1', '2001:db8::2']);
  });

  test('shares a query in flight', async () => {
    const { resolver, upstream } = await setUp();
    const answers = await Promise.all(Array.from({ length: 50 }, () => resolver.answer('a.test', A)));
    expect(new Set(answers).size).toBe(1);
    expect(new Set(upstream.queries.map(({ packet }) => packet.id)).size).toBeLessThan(4);
  });

  test.each([
    ['a week', { answers: [record('a.test', '198.51.100.1', 604_800)] }, 3600],
    ['zero', { answers: [record('a.test', '198.51.100.1', 0)] }, 0],
    ['the top bit', { answers: [record('a.test', '198.51.100.1', 2 ** 31)] }, 0],
    [
      'the least of a chain',
      { answers: [{ ...record('a.test', 'b.test', 7), type: 'CNAME' }, record('b.test', '198.51.100.1')] },
      7,
    ],
    [
      'NXDOMAIN',
      {
        flags: NXDOMAIN,
        authorities: [{ type: 'SOA', name: 'test', ttl: 900, data: { mname: 'a', rname: 'b', minimum: 12 } }],
      },
      12,
    ],
    ['NXDOMAIN with no SOA', { flags: NXDOMAIN }, 5],
  ])('takes a TTL of %s', async (_, reply, seconds) => {
    const { resolver, upstream } = await setUp();
    upstream.script = () => reply;
    expect((await resolver.answer('a.test', A)).expiresAt).toBe(seconds * 1000);
    expect(resolver.known('a.test', A) !== undefined).toBe(seconds > 0);
  });

  test('is bounded', async () => {
    const { resolver } = await setUp();
    const first = resolver.known('0.localhost', A);
    expect(resolver.known('0.localhost', A)).toBe(first);
    for (let index = 1; index < 15_000; index++) resolver.known(`${index}.localhost`, A);
    expect(resolver.known('0.localhost', A)).not.toBe(first);
  });
});

describe('addresses for a connection', () => {
  test('tell a missing name from a failed resolver, and a failure is not remembered', async () => {
    const { resolver, upstream } = await setUp();
    expect(texts(await resolver.addressesOf('missing.test'))).toBe('no-such-name');
    upstream.script = () => ({ flags: SERVFAIL });
    expect(texts(await resolver.addressesOf('a.test'))).toBe('resolver-failed');
    upstream.script = () => undefined;
    expect(texts(await resolver.addressesOf('a.test'))).toEqual(['198.51.100.1']);
  });

  test('do not wait for a slow AAAA, and gain it when it comes', async () => {
    const { resolver, upstream } = await setUp();
    let release: () => void;
    const held = new Promise((resolve) => {
      release = () => resolve(undefined);
    });
    upstream.script = ({ type }) => (type === 'AAAA' ? held : undefined);
    const early = await resolver.addressesOf('both.test');
    expect(texts(early)).toEqual(['198.51.100.2']);
    expect(resolver.addressesOf('both.test')).toBe(early);
    release();
    await until(async () => texts(await resolver.addressesOf('both.test')).length === 2);
  });

  test('come from IPv6 alone where A fails', async () => {
    const { resolver, upstream } = await setUp();
    upstream.script = ({ type }) => (type === 'A' ? { flags: SERVFAIL } : undefined);
    expect(texts(await resolver.addressesOf('both.test'))).toEqual(['2001:db8::1']);
  });
});

describe('local names', () => {
  const hosts =
    '# made by hand\r\n198.51.100.9\tDB.Test. db  # the database\r\n2001:DB8:0::9 db.test\nnonsense x.test\n';

  test('come from the hosts file and are never asked upstream', async () => {
    const { resolver, upstream } = await setUp({ hosts: `${hosts}198.51.100.66 localhost` });
    expect(texts(resolver.addressesOf('db.test'))).toEqual(['198.51.100.9', '2001:db8::9']);
    expect(texts(resolver.addressesOf('db'))).toEqual(['198.51.100.9']);
    expect(texts(resolver.addressesOf('localhost'))).toEqual(['127.0.0.1', '::1']);
    expect(texts(resolver.addressesOf('app.localhost'))).toEqual(['127.0.0.1', '::1']);
    expect(await resolver.answer('db.test', 16)).toMatchObject({ exists: true, empty: true });
    expect(resolver.namesAt('198.51.100.9')).toEqual(['db.test', 'db']);
    expect(upstream.queries).toEqual([]);
  });

  test('follow an edit, also of a name that is cached', async () => {
    const { resolver, clock, hostsFile } = await setUp({ hosts });
    await Promise.all([resolver.addressesOf('db.test'), resolver.addressesOf('a.test')]);
    writeFileSync(hostsFile, '198.51.100.8 db.test a.test');
    clock.now += 2000;
    expect(texts(resolver.addressesOf('a.test'))).toEqual(['198.51.100.8']);
    expect(texts(resolver.addressesOf('db.test'))).toEqual(['198.51.100.8']);
  });
});

describe("the system's servers", () => {
  const resolvConf =
    '; local\nnameserver 127.0.0.1\nnameserver 127.0.0.11\nnameserver 2001:db8::53 # v6\nnameserver x\n';
  const addresses = (resolver) => resolver.upstreams.map(({ address }) => address);

  test.each([
    [{ address: '127.0.0.1', port: 5300 }, ['127.0.0.1', '127.0.0.11', '2001:db8::53']],
    [{ address: '127.0.0.1', port: 53 }, ['127.0.0.11', '2001:db8::53']],
    [{ address: '0.0.0.0', port: 53 }, ['127.0.0.11', '2001:db8::53']],
  ])('leave out our own stub at %o', (listener, expected) => {
    const { resolver } = resolverFor([], { resolvConf });
    resolver.avoid(listener);
    expect(addresses(resolver)).toEqual(expected);
  });

  test('follow an edit, and with none a query fails at once', async () => {
    const { resolver, clock, resolvConf: file } = resolverFor([]);
    expect(await resolver.answer('a.test', A)).toBeUndefined();
    writeFileSync(file, 'nameserver 198.51.100.53');
    clock.now += 2000;
    expect(addresses(resolver)).toEqual(['198.51.100.53']);
  });
});

describe('upstream', () => {
  test('each query has its own id and port', async () => {
    const { resolver, upstream } = await setUp();
    for (let index = 0; index < 20; index++) await resolver.answer(`n${index}.test`, A);
    const steps = (values) => new Set(values.slice(1).map((value, index) => value - values[index])).size;
    expect(steps(upstream.queries.map(({ packet }) => packet.id))).toBeGreaterThan(15);
    expect(steps(upstream.queries.map(({ sourcePort }) => sourcePort))).toBeGreaterThan(15);
  });

  test.each([
    ['is silent', 'silence'],
    ['fails', { flags: SERVFAIL }],
    ['refuses, without the question', { flags: REFUSED, questions: [] }],
    ['sends junk', Buffer.from('not DNS at all')],
    ['is truncated over TCP too', { flags: dnsPacket.TRUNCATED_RESPONSE }],
    ['makes a loop of aliases', { answers: [{ type: 'CNAME', name: 'a.test', data: 'a.test' }] }],
  ])('the next server takes over from one that %s, and is then asked first', async (_, reply) => {
    const [bad, good] = [await FakeDns.start(), await FakeDns.start({ 'a.test': '198.51.100.1' })];
    bad.script = () => reply;
    const { resolver } = resolverFor([bad, good]);
    expect(texts(await resolver.answer('a.test', A))).toEqual(['198.51.100.1']);
    const order = [];
    for (const server of [bad, good]) server.script = () => void order.push(server);
    await resolver.answer('b.test', A);
    expect(order[0]).toBe(good);
  });

  test('a closed port is passed over', async () => {
    const socket = createSocket('udp4').bind(0, '127.0.0.1');
    await once(socket, 'listening');
    const good = await FakeDns.start({ 'a.test': '198.51.100.1' });
    const { resolver } = resolverFor([{ endpoint: `127.0.0.1:${socket.address().port}` }, good]);
    socket.close();
    expect(texts(await resolver.answer('a.test', A))).toEqual(['198.51.100.1']);
  });

  test('a lost query is sent again, and a dead server is given up', async () => {
    const { resolver, upstream } = await setUp();
    upstream.script = ({ name }) => (name === 'dead.test' || upstream.queries.length === 1 ? 'silence' : undefined);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const retried = resolver.answer('a.test', A);
    while (upstream.queries.length === 0) await nextTurn();
    vi.advanceTimersByTime(600);
    expect(texts(await retried)).toEqual(['198.51.100.1']);
    const dead = resolver.answer('dead.test', A);
    vi.advanceTimersByTime(4000);
    expect(await dead).toBeUndefined();
  });

  test('a server that knows no EDNS is asked without', async () => {
    const { resolver, upstream } = await setUp();
    upstream.script = ({ packet }) => (packet.additionals.length > 0 ? { flags: FORMERR } : undefined);
    expect(texts(await resolver.answer('a.test', A))).toEqual(['198.51.100.1']);
  });

  test('replies to some other question are ignored, and the true one still counts', async () => {
    const upstream = await rawUpstream(({ id, questions }) => {
      const reply = (fields, address = '203.0.113.66') =>
        dnsPacket.encode({ type: 'response', id, questions, answers: [record('a.test', address)], ...fields });
      return [
        reply({ id: id ^ 1 }),
        reply({ type: 'query' }),
        reply({ questions: [] }),
        reply({ questions: [{ name: 'b.test', type: 'A' }] }),
        reply({ questions: [{ name: 'a.test', type: 'AAAA' }] }),
        reply({ questions: [{ name: 'a.test', type: 'A', class: 'CH' }] }),
        reply({ questions: [{ name: 'A.TEST', type: 'A' }] }, '198.51.100.1'),
      ];
    });
    expect(texts(await resolverFor([upstream]).resolver.answer('a.test', A))).toEqual(['198.51.100.1']);
  });

  test.each([
    ['MX', 15, { preference: 1, exchange: 'XXXX.test' }],
    ['SRV', 33, { port: 1, target: 'XXXX.test' }],
    ['CNAME', A, 'XXXX.test'],
  ])('a name in a %s record that cannot be passed on unchanged fails the reply', async (type, asked, data) => {
    for (const label of ['\xff\xfe\xfd\xfc', 'a..b']) {
      const upstream = await rawUpstream(({ id, questions }) => {
        const reply = dnsPacket.encode({ type: 'response', id, questions, answers: [{ name: 'a.test', type, data }] });
        reply.write(label, reply.indexOf('XXXX'), 'latin1');
        return [reply];
      });
      expect(await resolverFor([upstream]).resolver.answer('a.test', asked)).toBeUndefined();
    }
  });

  test('records off the chain of aliases are dropped', async () => {
    const { resolver, upstream } = await setUp();
    upstream.script = () => ({
      answers: [
        record('victim.test', '203.0.113.66'),
        record('EDGE.test', '198.51.100.1'),
        { type: 'CNAME', name: 'a.test', data: 'edge.test', ttl: 60 },
        { ...record('edge.test', '203.0.113.67'), class: 'CH' },
        { ...record('edge.test', '2001:db8::66'), type: 'AAAA' },
      ],
      additionals: [record('edge.test', '203.0.113.68')],
    });
    const answer = await resolver.answer('a.test', A);
    expect(texts(answer)).toEqual(['198.51.100.1']);
    expect(answer.recordEnds).toHaveLength(2);
    expect(resolver.known('victim.test', A) ?? resolver.known('edge.test', A)).toBeUndefined();
  });
});

describe('the book of addresses given', () => {
  test('lists the latest name first, and leaves out what only the proxy looked up', async () => {
    const book = new AddressBook();
    for (const name of ['a.test', 'b.test', 'c.test', 'a.test']) book.note(name, '198.51.100.1');
    expect(book.namesAt('198.51.100.1')).toEqual(['a.test', 'c.test', 'b.test']);
    const { resolver } = await setUp();
    await resolver.addressesOf('a.test');
    expect(resolver.namesAt('198.51.100.1')).toEqual([]);
  });

  test('is bounded, and keeps what is in use', () => {
    const book = new AddressBook();
    for (let index = 0; index < 60_000; index++) {
      book.note('a.test', `2001:db8::${index.toString(16)}`);
      book.note(`n${index}.test`, '198.51.100.1');
      book.note('used.test', '198.51.100.1');
    }
    expect(book.namesAt('2001:db8::0')).toEqual([]);
    expect(book.namesAt('198.51.100.1').length).toBeLessThanOrEqual(2048);
    expect(book.namesAt('198.51.100.1')[0]).toBe('used.test');
  });
});
