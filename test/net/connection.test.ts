import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, existsSync, fstatSync, readdirSync, readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { bindLoopback, duplicate } from '../../linux/sockets.ts';
import { sharedReadBuffer } from '../../net/connection.ts';
import { EpollDatagrams } from '../../net/epoll/epoll-datagrams.ts';
import { EpollListener } from '../../net/epoll/epoll-listener.ts';
import { canPoll } from '../../net/epoll/poller.ts';
import { SocketConnection } from '../../net/node/socket-connection.ts';
import * as net from '../../net/sockets.ts';
import { Client, closedPort, eventually, tcpServer } from '../proxy/rig.ts';

async function listening(address = '127.0.0.1') {
  const handler = {};
  const accepted = new Promise((resolve, reject) => {
    Object.assign(handler, { accept: (connection, peer) => resolve(heard(connection, peer)), onError: reject });
  });
  const listener = await net.listen({ address, port: 0 }, handler);
  onTestFinished(() => listener.close());
  return { port: listener.endpoint.port, accepted };
}

function heard(connection, peer) {
  const side = { connection, peer, text: '', events: [] };
  const handler = {
    onData(chunk) {
      side.text += chunk.toString('latin1');
      return chunk.length;
    },
    onEnd: () => side.events.push('end'),
    onClose: (hadError) => side.events.push(hadError ? 'failure' : 'close'),
  };
  connection.attach(handler);
  connection.pause();
  onTestFinished(() => connection.destroy());
  return side;
}

it.each([
  ['127.0.0.1', '127.0.0.1', /^127\.0\.0\.1$/],
  ['::', '::1', /^::1$/],
  ['::', '127.0.0.1', /^(::ffff:)?127\.0\.0\.1$/],
])('a listener on %s knows both ends of a client from %s', async (bound, from, address) => {
  const { port, accepted } = await listening(bound);
  const { socket } = new Client(port, from);
  const [{ peer }] = await Promise.all([accepted, once(socket, 'connect')]);
  expect(peer).toMatchObject({ localPort: socket.localPort, remotePort: port });
  for (const end of [peer.localAddress, peer.remoteAddress]) expect(end).toMatch(address);
});

it('bytes and an end that came while it was paused are both delivered', async () => {
  const { port, accepted } = await listening();
  await once(new Client(port).socket.end('last words'), 'finish');
  const side = await accepted;
  expect(side.text).toBe('');
  side.connection.resume();
  await eventually(() => expect([side.text, side.events]).toEqual(['last words', ['end']]));
});

it('closing waits for what could not be sent yet, and keeps its own copy of the shared read buffer', async () => {
  const { port, accepted } = await listening();
  const client = new Client(port);
  const { connection } = await accepted;
  const bytes = randomBytes(16 * 2 ** 20);
  const hadRoom = [];
  for (let at = 0; at < bytes.length; at += 4 * sharedReadBuffer.length) {
    bytes.copy(sharedReadBuffer, 0, at);
    hadRoom.push(connection.write(sharedReadBuffer));
    sharedReadBuffer.fill(0);
    hadRoom.push(connection.write(bytes.subarray(at + sharedReadBuffer.length, at + 4 * sharedReadBuffer.length)));
  }
  expect(hadRoom).toContain(false);
  connection.close();
  await client.ended;
  expect(client.bytes.equals(bytes)).toBe(true);
});

it('an abort is a reset', async () => {
  const { port, accepted } = await listening();
  const client = new Client(port);
  const side = await accepted;
  side.connection.abort();
  await eventually(() => expect([client.error, side.events]).toEqual(['ECONNRESET', ['close']]));
});

it("a dial fails with the system's code", async () => {
  const port = await closedPort();
  const error = await new Promise((resolve) => net.connect({ address: '127.0.0.1', port }, resolve));
  expect(error.code).toBe('ECONNREFUSED');
});

it('an abort is a reset also where an end was waiting behind unsent bytes', async () => {
  const { port, sockets } = await tcpServer((socket) => socket.pause());
  const socket = connect({ port, host: '127.0.0.1', allowHalfOpen: true });
  await once(socket, 'connect');
  await eventually(() => expect(sockets).toHaveLength(1));
  const connection = new SocketConnection(socket);
  connection.write(Buffer.alloc(64 * 2 ** 20));
  connection.end();
  connection.abort();
  await once(socket, 'close');
  // Node takes a reset behind unread bytes for an end, so a write has to show it.
  expect(await new Promise((resolve) => sockets[0].write('?', resolve))).toBeInstanceOf(Error);
});

if (canPoll())
  describe('on epoll, a descriptor', () => {
    async function pair() {
      const { port, accepted } = await listening();
      const { socket } = new Client(port);
      const [side] = await Promise.all([accepted, once(socket, 'connect')]);
      return { socket, side };
    }

    /** Node cannot reset a socket that it has half-closed, so its handle is asked. */
    function reset(socket) {
      const handle = socket._handle;
      socket._handle = null;
      return new Promise((resolve) => handle.reset(resolve));
    }

    it('remembers a reset that followed the end while it was paused', async () => {
      const { socket, side } = await pair();
      await once(socket.end('last words'), 'finish');
      await reset(socket);
      for (let turns = 0; turns < 3; turns++) await nextTurn();
      side.connection.resume();
      await eventually(() => expect([side.text, side.events]).toEqual(['last words', ['end', 'failure']]));
    });

    it.each([
      ['at once', 0],
      ['of unsent bytes', 64 * 2 ** 20],
    ])('delivers the answer that came before a send %s failed, and no end', async (_when, unsentBytes) => {
      const { socket, side } = await pair();
      side.connection.resume();
      side.connection.write(Buffer.alloc(unsentBytes));
      socket.write('too big');
      socket.resetAndDestroy();
      side.connection.write(Buffer.from('more'));
      await eventually(() => expect([side.text, side.events]).toEqual(['too big', ['failure']]));
    });

    it('delivers an end that came before a send failed', async () => {
      const { socket, side } = await pair();
      await once(socket.end('whole'), 'finish');
      await reset(socket);
      side.connection.resume();
      side.connection.write(Buffer.from('more'));
      await eventually(() => expect([side.text, side.events]).toEqual(['whole', ['end', 'failure']]));
    });

    it('does not wait to be resumed once a send has failed', async () => {
      const { socket, side } = await pair();
      socket.write('unread');
      socket.resetAndDestroy();
      side.connection.write(Buffer.from('more'));
      await eventually(() => expect(side.events).toEqual(['failure']));
    });

    it.each([
      ['tcp', (fd) => new EpollListener(fd, { accept() {}, onError() {} })],
      ['udp', (fd) => new EpollDatagrams(fd, () => undefined)],
    ])('that served %s is no longer polled after closing, though a copy is open', async (transport, serve) => {
      const fd = bindLoopback(transport, 4, 0);
      onTestFinished(() => closeSync(fd));
      serve(duplicate(fd)).close();
      const watchedInodes = readdirSync('/proc/self/fdinfo')
        .filter((entry) => existsSync(`/proc/self/fdinfo/${entry}`))
        .flatMap((entry) => readFileSync(`/proc/self/fdinfo/${entry}`, 'latin1').match(/(?<=^tfd:.* ino:)\w+/gm) ?? []);
      expect(watchedInodes).not.toContain(fstatSync(fd).ino.toString(16));
    });
  });
