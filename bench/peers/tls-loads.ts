// Loads for a proxy that inspects. They run in this process, on the core of the origin servers.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectHttp2 } from 'node:http2';
import { createServer } from 'node:https';
import { connect, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect as connectTls, createSecureContext, type TLSSocket } from 'node:tls';
import { median } from '../figure.ts';
import { connectRequest, type Load } from './loads.ts';
import { MODEL, pathTo, SITE } from './network.ts';

const CLIENTS = 32;
const HTTP2_SESSIONS = 4;
const TOKEN_INTERVAL_MS = 20;

const secureContext = createSecureContext({ ca: [] });
const get = (path: string): string => `GET ${path} HTTP/1.1\r\nHost: ${SITE.host}\r\nUser-Agent: bench\r\n\r\n`;

async function handshake(socket: Socket, servername: string, protocol: string): Promise<TLSSocket> {
  const tls = connectTls({ socket, servername, secureContext, ALPNProtocols: [protocol], rejectUnauthorized: false });
  await once(tls, 'secureConnect');
  return tls;
}

/** Fails if the proxy only relayed, which would be no measure of inspection. */
export async function openInspected(port: number, host = SITE.host, protocol = 'http/1.1'): Promise<TLSSocket> {
  const socket = connect({ port, host: '127.0.0.1', noDelay: true });
  socket.write(connectRequest(host));
  const [reply] = await once(socket, 'data');
  if (!String(reply).startsWith('HTTP/1.1 200')) throw new Error(`The tunnel was refused: ${reply}`);
  const tls = await handshake(socket, host, protocol);
  if (tls.getPeerX509Certificate()?.issuer === 'CN=origin-ca') throw new Error('The tunnel was not inspected');
  return tls;
}

/** The origin's body ends in a tilde. A wrong answer ends the load, so that it can never count as a fast one. */
export function fetchHello(socket: TLSSocket): Promise<void> {
  return new Promise((resolve, reject) => {
    let reply = '';
    const onClose = () => reject(new Error(`The proxy closed the connection after: ${reply}`));
    const onData = (chunk: Buffer): void => {
      reply += chunk.toString('latin1');
      if (!reply.startsWith('HTTP/1.1 200')) reject(new Error(`A wrong answer: ${reply}`));
      if (!reply.endsWith('~')) return;
      socket.off('data', onData).off('close', onClose);
      resolve();
    };
    socket.on('data', onData).on('close', onClose).write(get('/hello'));
  });
}

/** Repeats each of the operations side by side, and gives how many finished in a second. */
async function rateOf(operations: (() => Promise<unknown>)[], seconds: number): Promise<number> {
  const start = performance.now();
  let done = 0;
  await Promise.all(
    operations.map(async (operation) => {
      for (; performance.now() - start < seconds * 1000; done++) await operation();
    }),
  );
  return done / ((performance.now() - start) / 1000);
}

const times = <Item>(count: number, make: () => Item): Item[] => Array.from({ length: count }, make);

export const keptAliveRequests: Load = async (port, seconds) => {
  const sockets = await Promise.all(times(CLIENTS, () => openInspected(port)));
  const fetches = sockets.map((socket) => () => fetchHello(socket));
  // A proxy may dial only at the first request, and that handshake is no part of this measure.
  await Promise.all(fetches.map((fetch) => fetch()));
  const rate = await rateOf(fetches, seconds);
  for (const socket of sockets) socket.destroy();
  return rate;
};

export const http2Requests: Load = async (port, seconds) => {
  const sockets = await Promise.all(times(HTTP2_SESSIONS, () => openInspected(port, SITE.host, 'h2')));
  const sessions = sockets.map((socket) => connectHttp2(`https://${SITE.host}`, { createConnection: () => socket }));
  const fetches = sessions.flatMap((session) =>
    times(CLIENTS / HTTP2_SESSIONS, () => async () => {
      const stream = session.request({ ':path': '/hello' }).resume();
      const [[headers]] = await Promise.all([once(stream, 'response'), once(stream, 'end')]);
      if (headers[':status'] !== 200) throw new Error(`A wrong answer: ${headers[':status']}`);
    }),
  );
  await Promise.all(fetches.map((fetch) => fetch()));
  const rate = await rateOf(fetches, seconds);
  for (const session of sessions) session.destroy();
  return rate;
};

/** CONNECT, a full handshake, one request and the close. */
export const newConnections: Load = (port, seconds) =>
  rateOf(
    times(CLIENTS, () => async () => {
      const socket = await openInspected(port);
      await fetchHello(socket);
      socket.destroy();
    }),
    seconds,
  );

/** In GB a second. */
export const download: Load = async (port, seconds) => {
  const socket = await openInspected(port);
  socket.write(get('/large'));
  const [head] = await once(socket, 'data');
  if (!String(head).startsWith('HTTP/1.1 200')) throw new Error(`A wrong answer: ${head}`);
  const [start, before] = [performance.now(), socket.bytesRead];
  await sleep(seconds * 1000);
  const rate = (socket.bytesRead - before) / 1e6 / (performance.now() - start);
  socket.destroy();
  return rate;
};

/** A Chat Completions server whose every token is the time at which it was written. Returns the way to stop it. */
export async function serveModel(): Promise<() => void> {
  const [key, cert] = ['origin.key', 'origin.pem'].map((name) => readFileSync(pathTo(name)));
  const server = createServer({ key, cert }, (request, response) => {
    request.resume();
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const timer = setInterval(() => {
      const choices = [{ index: 0, delta: { content: `<${performance.now()}>` } }];
      response.write(`data: ${JSON.stringify({ object: 'chat.completion.chunk', model: 'bench', choices })}\n\n`);
    }, TOKEN_INTERVAL_MS);
    response.on('close', () => clearInterval(timer));
  });
  await once(server.listen(443, MODEL.address), 'listening');
  return () => server.close().closeAllConnections();
}

/** The median milliseconds from the model's writing a token to its arrival. Without a port, no proxy is between. */
export async function tokenDelay(port: number | undefined, streams: number, seconds: number): Promise<number> {
  const body = JSON.stringify({ model: 'bench', stream: true, messages: [{ role: 'user', content: 'Count.' }] });
  const head = `POST /v1/chat/completions HTTP/1.1\r\nHost: ${MODEL.host}\r\nContent-Type: application/json`;
  const sockets: TLSSocket[] = [];
  let delays: number[] = [];
  while (sockets.length < streams) {
    const socket = await (port
      ? openInspected(port, MODEL.host)
      : handshake(connect(443, MODEL.address), MODEL.host, 'http/1.1'));
    socket.write(`${head}\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
    socket.on('data', (chunk) => {
      for (const [, written] of String(chunk).matchAll(/<([\d.]+)>/g)) delays.push(performance.now() - Number(written));
    });
    sockets.push(socket);
  }
  delays = [];
  await sleep(seconds * 1000);
  for (const socket of sockets) socket.destroy();
  if (delays.length === 0) throw new Error('No token arrived');
  return median(delays);
}
