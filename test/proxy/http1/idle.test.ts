import { describe, expect, it } from 'vitest';
import { answering, eventually, fakeTime } from '../rig.ts';

const OK = 'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok';

describe('a plain HTTP connection', () => {
  it('may be idle for under two minutes at a time, and is then closed with no event', async () => {
    const wait = fakeTime();
    const { rig, request } = await answering(OK);
    const client = rig.client();
    for (let served = 1; served <= 3; served++) {
      client.send(request());
      await eventually(() => expect(client.text.match(/\r\nok/g)).toHaveLength(served));
      wait(115);
    }
    wait(25);
    await client.reply();
    expect([client.error, rig.reasons()]).toEqual([undefined, Array(3).fill('allow listed')]);
  });

  it.each([
    ['a response that is under way', '', 'HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nfirst'],
    [
      'a WebSocket',
      'Connection: Upgrade\r\nUpgrade: websocket\r\n',
      'HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nfirst',
    ],
  ])('is not idle with %s', async (_, fields, reply) => {
    const wait = fakeTime();
    const { server, rig, request } = await answering(reply);
    const client = await rig.ask(request(fields)).sees('first');
    wait(600);
    server.sockets[0].write('last');
    expect((await client.sees('firstlast')).error).toBeUndefined();
  });
});
