import { once } from 'node:events';
import { connect as connectHttp2, createSecureServer } from 'node:http2';
import { connect, createServer } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { Authority } from '../../support/certificates.ts';
import { needs } from '../../support/needs.ts';
import { until } from '../../support/process.ts';
import { watch } from './watched-tunnel.ts';

const ANSWER = JSON.stringify({ choices: [{ message: { role: 'assistant', content: 'Let me look that up first.' } }] });

async function listen(server) {
  onTestFinished(() => void server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server.address().port;
}

/** A connection to `server` whose bytes pass a watcher, in pieces of `step` bytes. */
async function watchedSocket(server, step, host?) {
  const { clock, watcher } = watch(host);
  const port = await listen(server);
  const relay = createServer((client) => {
    const upstream = connect(port, '127.0.0.1');
    for (const [from, to, side] of [
      [client, upstream, 'fromClient'],
      [upstream, client, 'fromServer'],
    ]) {
      from.on('data', (chunk) => {
        for (let offset = 0; offset < chunk.length; offset += step)
          watcher[side](chunk.subarray(offset, offset + step));
      });
      from.on('error', () => {}).pipe(to);
    }
  });
  const socket = connect(await listen(relay), '127.0.0.1');
  onTestFinished(() => void socket.destroy());
  return { clock, socket };
}

describe.runIf(needs('openssl'))('in a TLS tunnel', () => {
  const authority = new Authority();
  const cases = ['TLSv1.2', 'TLSv1.3'].flatMap((version) => [1, 65_536].map((step) => ({ version, step })));

  async function open({ version, step }, protocol, host?) {
    const held = [];
    const settings = { ...authority.issue('model.test'), maxVersion: version, allowHTTP1: true };
    const server = createSecureServer(settings, (request, response) =>
      request.resume().on('end', () => held.push(response)),
    );
    const { clock, socket } = await watchedSocket(server, step, host);
    const tls = connectTls({ socket, servername: 'model.test', ca: authority.cert, ALPNProtocols: [protocol] });
    const nextRequest = () => until(() => held.shift());
    return { clock, tls: tls.on('error', () => {}), ticket: once(tls, 'session'), nextRequest };
  }

  test.each(cases)('$version, $step bytes at a time: a handshake with tickets starts no clock', async (each) => {
    const { clock, tls, ticket } = await open(each, 'http/1.1');
    tls.resume();
    await ticket;
    await once(tls.end(), 'close');
    expect(clock.earliest).toBeUndefined();
  });

  test.each(cases)('$version, $step bytes at a time: the answer starts it, not the request', async (each) => {
    const { clock, tls, ticket, nextRequest } = await open(each, 'http/1.1');
    tls.resume().write('POST /v1/chat/completions HTTP/1.1\r\nHost: model.test\r\nContent-Length: 2\r\n\r\n{}');
    const [response] = await Promise.all([nextRequest(), ticket]);
    await until(() => clock.earliest === undefined);
    response.end(ANSWER);
    await once(tls, 'data');
    expect(clock.answered).toBeDefined();
  });

  test.each(cases)('$version, $step bytes at a time: HTTP/2 prefaces and pings start no clock', async (each) => {
    const { clock, tls, nextRequest } = await open(each, 'h2');
    const session = connectHttp2('https://model.test', { createConnection: () => tls }).on('error', () => {});
    await once(session, 'localSettings');
    for (let count = 0; count < 10; count++) await new Promise((resolve) => session.ping(resolve));
    expect(clock.earliest).toBeUndefined();

    const stream = session.request({ ':method': 'POST', ':path': '/v1/responses' }).end('{"input":"go"}');
    const response = await nextRequest();
    expect(clock.earliest).toBeUndefined();
    response.end(ANSWER);
    await once(stream, 'data');
    expect(clock.answered).toBeDefined();
  });

  test('toward a host that is also called unasked, only a request the size of a prompt counts', async () => {
    const { clock, tls, nextRequest } = await open(cases[3], 'http/1.1', 'shared');
    for (const size of [10, 5000]) {
      expect(clock.earliest).toBeUndefined();
      tls.write(`POST / HTTP/1.1\r\nHost: model.test\r\nContent-Length: ${size}\r\n\r\n${'x'.repeat(size)}`);
      (await nextRequest()).end(ANSWER);
      await once(tls, 'data');
    }
    expect(clock.answered).toBeDefined();
  });
});
