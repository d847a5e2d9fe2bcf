// One side stops before the other has finished.
import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import { allowing, closedPort, eventually, fakeTime, inFakeTime, startRig, tcpServer, webServer } from './rig.ts';

const UPLOAD = Buffer.alloc(30_000_000);

/** As Python's clients do, it reads only once it has sent everything. */
async function upload(rig, authority, connection) {
  const client = rig.client();
  const head = `POST http://${authority}/ HTTP/1.1\r\nConnection: ${connection}\r\nContent-Length: ${UPLOAD.length}\r\n\r\n`;
  client.socket.pause().write(head);
  expect(await new Promise((resolve) => client.socket.write(UPLOAD, resolve))).toBeFalsy();
  client.socket.resume();
  return client;
}

/** Node cannot reset a socket that it has half-closed, so its handle is asked. */
async function endThenReset(socket, hasArrived) {
  await once(socket.end(), 'finish');
  await eventually(() => expect(hasArrived()).toBe(true));
  socket._handle.reset(() => {});
  socket._handle = null;
}

describe.each(['close', 'keep-alive'])('a large upload with Connection: %s gets to read', (connection) => {
  it('its refusal', async () => {
    const rig = await startRig('');
    await (await upload(rig, 'other.test', connection)).sees('will not help');
    expect(rig.reasons()).toEqual(['deny unlisted']);
  });

  it('its 502', async () => {
    const port = await closedPort();
    const rig = await startRig(allowing('allowed.test', port));
    (await (await upload(rig, `allowed.test:${port}`, connection)).sees('beyond outgate')).socket.end();
    await rig.settled();
  });

  it("the server's early answer", async () => {
    const answer = 'HTTP/1.1 413 Too Large\r\nContent-Length: 7\r\n\r\ntoo big';
    const { port } = await tcpServer((socket) => socket.once('data', () => socket.write(answer)));
    const rig = await startRig(allowing('allowed.test', port));
    await (await upload(rig, `allowed.test:${port}`, connection)).sees('too big');
    expect(rig.endings()).toEqual(['closed']);
  });
});

describe('a refused upload', () => {
  const begun = (headers = '') => `POST http://other.test/ HTTP/1.1\r\n${headers}Content-Length: 100\r\n\r\nbegun`;

  it('that is then given up is one event with one reply', async () => {
    const rig = await startRig('');
    const client = await rig.ask(begun()).sees('will not help');
    client.socket.end();
    expect((await client.reply()).match(/HTTP\/1.1 \d+/g)).toEqual(['HTTP/1.1 403']);
    expect(rig.reasons()).toEqual(['deny unlisted']);
  });

  it('that falls silent does not keep its socket', async () => {
    const wait = fakeTime();
    const rig = await startRig('');
    await rig.ask(begun('Connection: close\r\n')).sees('will not help');
    wait(1);
    await rig.settled();
  });
});

describe('a reset after a half-close, with the other side silent,', () => {
  it('ends a plain request', async () => {
    fakeTime();
    const { port, requests, sockets } = await webServer(() => {});
    const rig = await startRig(allowing('allowed.test', port));
    const client = rig.ask(`GET http://allowed.test:${port}/ HTTP/1.1\r\n\r\n`);
    await endThenReset(client.socket, () => requests.length === 1);
    await inFakeTime(() => expect(sockets[0].closed).toBe(true));
    expect(rig.endings()).toEqual(['client-reset']);
  });

  it.each(['client', 'upstream'])('by the %s frees a tunnel', async (side) => {
    fakeTime();
    const { port, sockets } = await tcpServer();
    const rig = await startRig(allowing('allowed.test', port));
    const client = await rig.tunnel(`allowed.test:${port}`);
    await eventually(() => expect(sockets).toHaveLength(1));
    const [leaving, staying] = side === 'client' ? [client.socket, sockets[0]] : [sockets[0], client.socket];
    await endThenReset(leaving, () => staying.readableEnded);
    await inFakeTime(() => expect(rig.endings()).toEqual([`${side}-reset`]));
    await rig.settled();
  });
});
