import { once } from 'node:events';
import { connect } from 'node:net';
import { describe, expect, it } from 'vitest';
import { closedPort, echoServer, startRig, webServer } from './rig.ts';

const inside = {
  holds: (host) => host === 'sandbox.test',
  async connect(_host, port) {
    const socket = connect(port, '127.0.0.1');
    await once(socket, 'connect');
    return socket;
  },
};

describe('a server inside the sandbox', () => {
  it('is reached by CONNECT and plain HTTP with no decision, and no other is', async () => {
    const [echo, web] = [await echoServer(), await webServer()];
    const rig = await startRig('', { inside });
    await (await rig.tunnel(`sandbox.test:${echo.port}`)).send('ping').sees('ping');
    await rig.ask(`GET http://sandbox.test:${web.port}/ HTTP/1.1\r\n\r\n`).sees('hello');
    expect(rig.events).toEqual([]);
    expect(await rig.connect(`other.test:${echo.port}`).reply()).toContain('403');
  });

  it('that is not listening is a 502', async () => {
    const rig = await startRig('', { inside });
    expect(await rig.connect(`sandbox.test:${await closedPort()}`).reply()).toMatch(/^HTTP\/1.1 502 .*was refused/);
    expect(rig.events).toEqual([]);
  });
});
