import { describe, expect, it } from 'vitest';
import { allowing, eventually, startRig, webServer } from '../rig.ts';

async function pipelining(handle?, options?) {
  const server = await webServer(handle);
  const rig = await startRig(allowing('allowed.test', server.port), options);
  const request = (method, path, rest = '\r\n') =>
    `${method} http://allowed.test:${server.port}${path} HTTP/1.1\r\n${rest}`;
  return { server, rig, request };
}

describe('pipelined requests', () => {
  it('are answered in order on one upstream connection, 1,100 of them', async () => {
    const { server, rig, request } = await pipelining(({ url }, response) => response.end(`<${url}>`));
    const paths = Array.from({ length: 1100 }, (_, index) => `/${index}`);
    const client = rig.ask(paths.map((path) => request('GET', path)).join(''));
    client.socket.end();
    expect((await client.reply()).match(/(?<=<)[^>]+/g)).toEqual(paths);
    expect(server.sockets).toHaveLength(1);
  });

  it('wait for the one before: a DELETE is not even decided until its POST has been answered', async () => {
    const responses = [];
    const { server, rig, request } = await pipelining((_, response) => responses.push(response));
    rig.ask(request('POST', '/item', 'Content-Length: 2\r\n\r\n{}'), request('DELETE', '/item'));
    await eventually(() => expect(responses).toHaveLength(1));
    expect(rig.events).toHaveLength(1);
    responses[0].end();
    await eventually(() => expect(server.requests.map(({ method }) => method)).toEqual(['POST', 'DELETE']));
  });

  it('are not served faster than their client reads', async () => {
    const body = Buffer.alloc(200_000);
    const { server, rig, request } = await pipelining((_, response) => response.end(body));
    rig.ask(request('GET', '/').repeat(1000)).socket.pause();
    const other = rig.client();
    for (let before = -1, trips = 0; before !== server.requests.length; ) {
      before = server.requests.length;
      for (const last = trips + 5; trips < last; ) {
        await other.send(`GET http://other-${++trips}.test/ HTTP/1.1\r\n\r\n`).sees(`other-${trips}.test`);
      }
    }
    expect(server.requests.length).toBeLessThan(200);
  });

  it.each([
    'GET http://other.test/ HTTP/1.1\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n',
    'CONNECT other.test:443 HTTP/1.1\r\n\r\n',
  ])('include %j behind a request whose name is still being resolved', async (second) => {
    const { rig, request } = await pipelining(undefined, { names: { 'allowed.test': async () => ['127.0.0.1'] } });
    expect(await rig.ask(request('GET', '/'), second).reply()).toMatch(/^HTTP\/1.1 200 .*helloHTTP\/1.1 403 /s);
    expect(rig.reasons()).toEqual(['allow listed', 'deny unlisted']);
  });
});
