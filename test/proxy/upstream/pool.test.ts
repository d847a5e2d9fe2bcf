import { once } from 'node:events';
import { constants } from 'node:http2';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { allowing, eventually, startRig, tcpServer } from '../rig.ts';
import { inspecting, origin } from '../tls/rig.ts';

/** Returns the way to move the clock by which the pool measures a connection's rest. */
function fakeClock() {
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => void vi.useRealTimers());
  return (seconds) => void vi.advanceTimersByTime(seconds * 1000);
}

async function site(onConnection) {
  const server = await tcpServer(onConnection);
  const rig = await startRig(allowing('allowed.test', server.port));
  const url = `http://allowed.test:${server.port}/`;
  const post = `POST ${url} HTTP/1.1\r\nContent-Length: 0\r\n\r\n`;
  return { server, rig, post, get: `GET ${url} HTTP/1.1\r\n\r\n` };
}

const ok = (headers = '') => `HTTP/1.1 200 OK\r\n${headers}Content-Length: 2\r\n\r\nok`;

describe('a server that closes a kept-alive connection as the next request arrives', () => {
  const answerOnce = (socket) => socket.once('data', () => socket.once('data', () => socket.end()).write(ok()));

  it('is asked again for a GET', async () => {
    const { rig, get } = await site(answerOnce);
    for (let round = 0; round < 3; round++) await rig.ask(get).sees('\r\n\r\nok');
    expect(rig.endings()).toEqual(['closed', 'closed', 'closed']);
  });

  it('does not fail the POST of a client that has opened a new connection after a rest', async () => {
    const rest = fakeClock();
    const { rig, post } = await site(answerOnce);
    await rig.ask(post).sees('\r\n\r\nok');
    rest(2);
    await rig.ask(post).sees('\r\n\r\nok');
    expect(rig.endings()).toEqual(['closed', 'closed']);
  });

  it("closes the client's own kept-alive connection under a POST, which is never sent twice", async () => {
    const { server, rig, post } = await site(answerOnce);
    const client = await rig.ask(post).sees('\r\n\r\nok');
    expect(await client.send(post).reply()).toBe(ok());
    expect(server.received().toString().match(/POST/g)).toHaveLength(2);
    expect(rig.endings()).toEqual(['closed', 'upstream-reset']);
  });
});

describe('a connection that has rested', () => {
  it.each([
    ['a client that kept its own alive', '', true],
    ['a new client, where the server has announced how long it waits', 'Keep-Alive: timeout=60\r\n', false],
  ])('takes the POST of %s', async (_, headers, isKeptAlive) => {
    const rest = fakeClock();
    const { server, rig, post } = await site((socket) => socket.on('data', () => socket.write(ok(headers))));
    const first = await rig.ask(post).sees('\r\n\r\nok');
    rest(10);
    (isKeptAlive ? first : rig.client()).send(post);
    await eventually(() => expect(rig.endings()).toEqual(['closed', 'closed']));
    expect(server.sockets).toHaveLength(1);
  });
});

describe('an HTTP/2 server', () => {
  async function postTo(code) {
    const server = await origin(2, (request) => request.stream.on('error', () => {}).close(code));
    const { client } = await inspecting(server);
    const exchange = (await client(2)).open('/', { method: 'POST' });
    exchange.upload.write('prompt');
    return exchange;
  }

  it.each(['REFUSED_STREAM', 'HTTP_1_1_REQUIRED'])(
    'that says %s has that passed on, so that the client may ask again',
    async (name) => {
      const code = constants[`NGHTTP2_${name}`];
      const { upload } = await postTo(code);
      await once(upload, 'error');
      expect(upload.rstCode).toBe(code);
    },
  );

  it('that allows few streams at a time refuses none of a burst', async () => {
    const answer = (request, response) => request.pipe(response);
    const server = await origin(2, answer, { settings: { maxConcurrentStreams: 2 } });
    const http = await (await inspecting(server)).client(2);
    const bodies = Array.from({ length: 30 }, (_, index) => `prompt ${index}`);
    const replies = await Promise.all(bodies.map((body) => http.fetch('/', { method: 'POST', body })));
    expect(replies.map(({ text }) => text)).toEqual(bodies);
  });

  it('that fails a stream in another way gives a 502', async () => {
    const { response } = await postTo(constants.NGHTTP2_INTERNAL_ERROR);
    expect((await response).status).toBe(502);
  });
});
