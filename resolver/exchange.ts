// One question to one upstream server.
import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { connect, isIPv6 } from 'node:net';
import type { Endpoint } from '../core/endpoint.ts';
import {
  encodeQuery,
  readReply,
  type UpstreamQuery,
  type UpstreamReply,
  type ValidatedReply,
} from './upstream-message.ts';
import { FrameReader, framed } from './wire.ts';

type Settle = (reply: UpstreamReply) => void;
/** Sends the query, and returns how to free the socket. */
type Transport = (server: Endpoint, query: UpstreamQuery, settle: Settle) => () => void;

/** Nothing where the server failed or `signal` ended the wait. Never rejects. */
export async function exchange(
  server: Endpoint,
  name: string,
  type: number,
  signal: AbortSignal,
): Promise<ValidatedReply | undefined> {
  const ask = (transport: Transport, edns: boolean) =>
    send(transport, server, { id: randomInt(0x10000), name, type, edns }, signal);
  let reply = await ask(overUdp, true);
  if (reply === 'no-edns') reply = await ask(overUdp, false);
  if (reply === 'truncated') reply = await ask(overTcp, false);
  return typeof reply === 'string' ? undefined : reply;
}

async function send(transport: Transport, server: Endpoint, query: UpstreamQuery, signal: AbortSignal) {
  if (signal.aborted) return 'failed';
  let free = () => {};
  try {
    return await new Promise<UpstreamReply>((settle) => {
      signal.addEventListener('abort', () => settle('failed'), { once: true });
      free = transport(server, query, settle);
    });
  } catch {
    return 'failed';
  } finally {
    free();
  }
}

// A socket of its own gives each query a random port. Being connected, it hears only this server, and learns at once
// that nothing listens there.
const overUdp: Transport = (server, query, settle) => {
  const message = encodeQuery(query);
  const family = isIPv6(server.address) ? 6 : 4;
  // The address is numeric, and Node's own `lookup` would delay the query by a tick.
  const socket = createSocket({ type: `udp${family}`, lookup: (host, _options, done) => done(null, host, family) });
  socket.on('error', () => settle('failed'));
  socket.on('connect', () => socket.send(message, (error) => error && settle('failed')));
  socket.on('message', (datagram) => {
    const reply = readReply(datagram, query);
    if (reply !== 'unrelated') settle(reply);
  });
  socket.connect(server.port, server.address);
  // A closed socket still reports a connection that was under way, and sending on it would throw.
  return () => socket.removeAllListeners('connect').close();
};

const overTcp: Transport = (server, query, settle) => {
  const frames = new FrameReader();
  const socket = connect({ host: server.address, port: server.port, noDelay: true });
  socket.on('error', () => settle('failed'));
  socket.on('close', () => settle('failed'));
  socket.on('data', (chunk) => {
    frames.push(chunk);
    const message = frames.next();
    if (message) settle(readReply(message, query));
  });
  socket.write(framed(encodeQuery(query)));
  return () => socket.destroy();
};
