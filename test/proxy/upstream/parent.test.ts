import { describe, expect, it } from 'vitest';
import { parseHost } from '../../../policy/host.ts';
import { parentProxy } from '../../../proxy/upstream/parent-settings.ts';
import { allowing, echoServer, fakeTime, inFakeTime, startRig, tcpServer } from '../rig.ts';

async function behindParent(reply, policy, settings = {}, limits = {}) {
  const server = await tcpServer((socket) => socket.once('data', () => socket.write(reply)));
  const parent = parentProxy({ url: `http://127.0.0.1:${server.port}`, bypass: [], ...settings });
  return {
    asked: () => server.received().toString(),
    rig: await startRig(policy, { parent, limits, names: { 'allowed.test': { failure: 'no-such-name' } } }),
  };
}

describe('a parent proxy', () => {
  it('is asked by name, with its credentials, for a name that only it can resolve', async () => {
    const login = { user: 'svc', password: 'p:ss' };
    const { rig, asked } = await behindParent('HTTP/1.1 200 OK\r\n\r\nbanner', 'allow: [allowed.test]', login);
    await (await rig.tunnel('allowed.test:443')).sees('banner');
    expect(asked()).toBe(
      `CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test:443\r\nProxy-Authorization: Basic ${btoa('svc:p:ss')}\r\n\r\n`,
    );
  });

  it('is sent an IPv6 literal in brackets', async () => {
    const { rig, asked } = await behindParent('HTTP/1.1 200 OK\r\n\r\n', 'allow: ["[2001:db8::1]:443"]');
    await rig.tunnel('[2001:DB8:0::1]:443');
    expect(asked()).toMatch(/^CONNECT \[2001:db8::1\]:443 HTTP/);
  });

  it('is sent plain HTTP with an absolute target', async () => {
    const { rig, asked } = await behindParent(
      'HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok',
      'allow: [allowed.test]',
    );
    await rig.ask('GET http://Allowed.test/a//b HTTP/1.1\r\n\r\n').sees('\r\n\r\nok');
    expect(asked()).toMatch(/^GET http:\/\/allowed.test\/a\/\/b HTTP/);
  });

  it('never hears of what is refused', async () => {
    const { rig, asked } = await behindParent('', 'allow: [allowed.test]');
    expect(await rig.connect('other.test:443').reply()).toContain('403');
    expect(asked()).toBe('');
  });

  it('that wants other credentials is upstream trouble', async () => {
    const { rig } = await behindParent('HTTP/1.1 407 Who\r\nContent-Length: 0\r\n\r\n', 'allow: [allowed.test]');
    expect(await rig.connect('allowed.test:443').reply()).toMatch(/^HTTP\/1.1 502 .*it answered 407/);
    await rig.ask('GET http://allowed.test/ HTTP/1.1\r\n\r\n').sees('502');
    expect(rig.endings()).toEqual(['parent-refused', 'parent-refused']);
  });

  it('that stays silent is a 504', async () => {
    fakeTime();
    const { rig } = await behindParent('', 'allow: [allowed.test]', {}, { connectMs: 1000 });
    const client = rig.connect('allowed.test:443');
    await inFakeTime(() => expect(client.text).toMatch(/^HTTP\/1.1 504/));
  });

  it('is passed by for the bypass list', async () => {
    const { port } = await echoServer();
    const { rig, asked } = await behindParent('', allowing('git.corp.test', port), { bypass: ['corp.test'] });
    await (await rig.tunnel(`git.corp.test:${port}`)).send('ping').sees('ping');
    expect(asked()).toBe('');
  });
});

describe('the settings of a parent', () => {
  const parent = parentProxy({ url: 'proxy.test:8080', bypass: ['*.Corp.test', '198.51.100.0/24', '2001:db8::1'] });

  it.each([
    ['corp.test', false],
    ['a.corp.test', false],
    ['notcorp.test', true],
    ['198.51.100.9', false],
    ['203.0.113.9', true],
    ['2001:db8::1', false],
    ['localhost', false],
    ['127.0.0.2', false],
  ])('carry %s: %s', (host, carried) => expect(parent.carries(parseHost(host))).toBe(carried));

  it('name what is wrong without repeating a password', () => {
    expect(() => parentProxy({ url: 'socks5://u:hunter2@proxy.test', bypass: [] })).toThrow(
      /^(?!.*hunter2).*http:\/\/proxy/,
    );
    expect(() => parentProxy({ url: 'proxy.test', bypass: ['corp.test:80'] })).toThrow('"corp.test:80" cannot bypass');
  });
});
