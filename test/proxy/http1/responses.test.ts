// Responses that are odd, but that a client on its own would accept.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { allowing, answering, eventually, startRig, tcpServer } from '../rig.ts';

const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';
const asBytes = (text) => Buffer.from(text).toString('latin1');

describe('a response', () => {
  it.each([
    ['an unasked 100', `HTTP/1.1 100 Continue\r\n\r\n${OK}`],
    ['several interim heads', `HTTP/1.1 100\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n${OK}`],
    ['bare line feeds', 'HTTP/1.1 200 OK\nContent-Length: 2\n\nok'],
    ['two equal lengths', 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\ncontent-length: 2\r\n\r\nok'],
    ['a list of equal lengths', 'HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\n\r\nok'],
    ['a space before a colon', 'HTTP/1.1 200 OK\r\nContent-Length : 2\r\n\r\nok'],
    ['a folded line', 'HTTP/1.1 200 OK\r\nContent-Length:\r\n 2\r\n\r\nok'],
  ])('with %s arrives clean, twice on one connection', async (_case, reply) => {
    const { server, rig, request } = await answering(reply);
    const client = await rig.ask(request()).sees('\r\n\r\nok');
    const replies = await client.send(request('Connection: close\r\n')).reply();
    expect(replies.replace(/Connection: .*\r\n/g, '')).toBe(OK + OK);
    expect(server.sockets).toHaveLength(1);
  });

  it('with a length and chunks is read as chunks', async () => {
    const head = 'HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n';
    const { rig, request } = await answering(`${head}2\r\nok\r\n0\r\n\r\n`);
    const reply = await rig.ask(request('Connection: close\r\n')).reply();
    expect(reply).toMatch(/^HTTP\/1.1 200 OK.*\r\n2\r\nok\r\n0\r\n\r\n$/s);
    expect(reply).not.toContain('Content-Length');
  });

  it('with lengths that differ is a 502', async () => {
    const { rig, request } = await answering('HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Length: 1\r\n\r\nok');
    await rig.ask(request()).sees('the reply was not valid HTTP');
    expect(rig.endings()).toEqual(['bad-response']);
  });

  it.each([204, 304])('of status %i may state a length, and the client keeps its connection', async (status) => {
    const { rig, request } = await answering(`HTTP/1.1 ${status} Empty\r\nContent-Length: 12\r\n\r\n`);
    const client = await rig.ask(request()).sees('\r\n\r\n');
    expect((await client.send(request('Connection: close\r\n')).reply()).match(/Empty/g)).toHaveLength(2);
    expect(rig.endings()).toEqual(['closed', 'closed']);
  });

  it.each([
    ['Content-Length: 256\r\n\r\n', ''],
    ['Transfer-Encoding: chunked\r\n\r\n100\r\n', '\r\n0\r\n\r\n'],
  ])('keeps every byte of a small body after %j', async (framing, end) => {
    const body = `${String.fromCharCode(...Array(256).keys())}${end}`;
    const { rig, request } = await answering(Buffer.from(`HTTP/1.1 200 OK\r\n${framing}${body}`, 'latin1'));
    expect((await rig.ask(request('Connection: close\r\n')).reply()).slice(-body.length)).toBe(body);
  });

  it.each(['', 'ok'])('keeps the bytes of its header values, with %j behind its head', async (body) => {
    const fields = ['Location: /é', 'Content-Disposition: attachment; filename="报告é.pdf"'];
    const { rig, request } = await answering(
      `HTTP/1.1 302 Found\r\nContent-Length: 2\r\n${fields.join('\r\n')}\r\n\r\n${body}`,
    );
    const client = await rig.ask(request()).sees('\r\n\r\n');
    expect(client.text.split('\r\n')).toEqual(expect.arrayContaining(fields.map(asBytes)));
  });
});

it('a head is repaired however it is split, and a body that looks like one is left alone', async () => {
  const body = 'HTTP/1.1 100 Continue\n\n';
  const reply = `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\nX-Odd : 1\nContent-Length: ${body.length}\n\n${body}`;
  const server = await tcpServer((socket) => socket.setNoDelay());
  const rig = await startRig(allowing('allowed.test', server.port));
  const client = rig.ask(`GET http://allowed.test:${server.port}/ HTTP/1.1\r\n\r\n`);
  await eventually(() => expect(server.received()).not.toHaveLength(0));
  for (const byte of reply) {
    server.sockets[0].write(byte);
    await nextTurn();
  }
  await client.sees(body);
  expect(client.text).toBe(`HTTP/1.1 200 OK\r\nX-Odd: 1\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
});
