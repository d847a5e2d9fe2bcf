import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, test, vi } from 'vitest';
import { Approvals } from '../../gate/approvals/approvals.ts';
import { framed } from '../../resolver/wire.ts';
import { until } from '../support/process.ts';
import { decode, overTcp, query, startStub } from './harness.ts';

const POLICY = 'allow: [allowed.test]';

async function open(port: number) {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true }).on('error', () => {});
  await once(socket, 'connect');
  return socket;
}

const closed = (socket) => new Promise((resolve) => socket.resume().on('close', resolve));

test('pipelined queries are all answered after the client half-closes, the quick ones first', async () => {
  const { port } = await startStub(POLICY);
  const replies = await overTcp(port, query('allowed.test', 'A', { id: 1 }), query('other.test', 'A', { id: 2 }));
  expect(replies).toMatchObject([
    { id: 2, rcode: 'NXDOMAIN' },
    { id: 1, data: ['198.51.100.10'] },
  ]);
});

test('a long pipeline is answered whole', async () => {
  const { port } = await startStub(POLICY);
  const messages = Array.from({ length: 3000 }, (_, id) => query(id % 2 ? 'allowed.test' : 'other.test', 'A', { id }));
  expect(new Set((await overTcp(port, ...messages)).map(({ id }) => id)).size).toBe(3000);
});

test('a client that does not read its large answers is not answered into our memory', async () => {
  const { port, upstream, events, ask } = await startStub(POLICY);
  upstream.set('allowed.test', { type: 'TXT', data: Array(200).fill('x'.repeat(250)) });
  await ask('allowed.test', 'TXT');
  const socket = await open(port);
  socket.write(Buffer.concat(Array(2000).fill(framed(query('allowed.test', 'TXT')))));
  await until(() => events.length > 1);
  await ask('other.test');
  expect(events.length).toBeLessThan(1000);
  socket.destroy();
});

test('a query may arrive a byte at a time', async () => {
  const socket = await open((await startStub(POLICY)).port);
  for (const byte of framed(query('allowed.test'))) {
    await new Promise((resolve) => socket.write(Buffer.of(byte), () => setImmediate(resolve)));
  }
  const [reply] = await once(socket, 'data');
  expect(decode(reply.subarray(2)).data).toEqual(['198.51.100.10']);
  socket.destroy();
});

test('a probe that sends nothing is no event, and half a query is one', async () => {
  const { port, events } = await startStub(POLICY);
  await closed((await open(port)).end());
  await closed((await open(port)).end(Buffer.of(0, 30, 1)));
  await until(() => events.length > 0);
  expect(events).toMatchObject([{ reason: 'malformed', detail: 'the connection closed inside a query' }]);
});

test('a client that resets while its answer is on the way harms nothing', async () => {
  const { port, upstream, ask } = await startStub(POLICY);
  const socket = await open(port);
  upstream.script = () => void socket.resetAndDestroy();
  socket.write(framed(query('allowed.test')));
  await closed(socket);
  expect((await ask('allowed.test')).data).toEqual(['198.51.100.10']);
});

test('an oversized query is cut off', async () => {
  const { port, events } = await startStub(POLICY);
  const socket = await open(port);
  socket.write(Buffer.alloc(5000, 0xff));
  await closed(socket);
  expect(events).toMatchObject([{ reason: 'limit' }]);
});

test('an idle connection is closed after ten seconds', async () => {
  const { port } = await startStub(POLICY);
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  try {
    const socket = await open(port);
    socket.write(framed(query('other.test')));
    await once(socket, 'data');
    vi.advanceTimersByTime(10_000);
    expect(await closed(socket)).toBe(false);
  } finally {
    vi.useRealTimers();
  }
});

test('a connection whose query waits for a person is not idle', async () => {
  const approvals = new Approvals('test');
  const { port } = await startStub('allow: []', { approvals });
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  try {
    const replies = overTcp(port, query('allowed.test'));
    const [{ id }] = await once(approvals, 'asked');
    vi.advanceTimersByTime(59_000);
    approvals.answer(id, true);
    expect(await replies).toMatchObject([{ data: ['198.51.100.10'] }]);
  } finally {
    vi.useRealTimers();
  }
});

test('idle connections cannot lock a client out', async () => {
  const { port } = await startStub(POLICY);
  const oldest = closed(await open(port));
  const idle = [];
  while (idle.length < 511) idle.push(await open(port));
  expect(await overTcp(port, query('allowed.test'))).toMatchObject([{ data: ['198.51.100.10'] }]);
  await oldest;
  for (const socket of idle) socket.destroy();
});

test('a port that is taken is reported, and nothing stays half open', async () => {
  const { port, stub } = await startStub(POLICY);
  await expect(stub.listen({ address: '127.0.0.1', port })).rejects.toMatchObject({ code: 'EADDRINUSE' });
});
