// Other tests conclude from the lab's silence that nothing got out, so its records must be shown to work.
import { createServer } from 'node:http';
import { beforeEach, describe, expect, test } from 'vitest';
import { USER, useLab } from './lab.ts';
import { needs } from './needs.ts';
import { succeed, until } from './process.ts';
import { HOST_V4, HOST_V6, RESOLVER } from './test-host.ts';

describe.runIf(needs('lab', 'curl', 'dig', 'ping'))('the lab', () => {
  const lab = useLab();
  beforeEach(() => lab.host.forget());

  test.each([HOST_V4, HOST_V6])('records the DNS query, server name and request of a visit to %s', async (address) => {
    lab.host.site('site.test', undefined, [address]);
    expect(await succeed(lab.exec(['curl', '-sS', 'https://site.test/a']))).toBe('hello from site.test\n');
    expect(lab.host.dns.names).toEqual(['site.test']);
    expect(lab.host.serverNames).toEqual(['site.test']);
    expect(lab.host.requests).toMatchObject([{ host: 'site.test', url: '/a', secure: true }]);
    expect(await lab.host.reached()).toEqual([`tcp ${address} 443`, `udp ${RESOLVER} 53`]);
  });

  test('records packets that nothing listens for', async () => {
    await lab.exec(['curl', 'http://198.51.100.77:81']);
    await lab.exec(['ping', '-c1', '198.51.100.78']);
    expect(await lab.host.reached()).toEqual(['icmp 198.51.100.78', 'tcp 198.51.100.77 81']);
  });

  test('ends at the test host', async () => {
    expect(JSON.parse(await lab.host.namespace.sh('ip -json link')).map((link) => link.ifname)).toEqual(['lo', 'eth0']);
    expect(await lab.host.namespace.sh('ip route show default; ip -6 route show default')).toBe('');
  });

  test('sends a long answer over TCP', async () => {
    lab.host.dns.set('*.long.test', ...Array.from({ length: 40 }, (_, index) => `198.51.100.${index + 1}`));
    const answer = await succeed(lab.exec(['dig', '+short', '+noedns', 'a.long.test']));
    expect(answer.trim().split('\n')).toHaveLength(40);
    expect(lab.host.dns.queries.map((query) => query.transport)).toEqual(['udp', 'tcp']);
  });

  test('has an ordinary user, who can run Node and nest namespaces', async () => {
    const script = 'id -un; node -p "process.getuid()"; unshare -Urnmpf --mount-proc id -u';
    expect(await succeed(lab.exec(['sh', '-ec', script], { asUser: true }))).toBe(`${USER.name}\n${USER.uid}\n0\n`);
  });

  test('lets that user run outgate, wherever the checkout lies', async () => {
    expect(await succeed(lab.outgate(['--version'], { asUser: true }))).toMatch(/^\d+\./);
  });

  test('lends its sockets to the test', async () => {
    const port = await lab.listen(createServer((_, response) => response.end('local')));
    expect(await (await lab.fetch(`http://127.0.0.1:${port}/`)).text()).toBe('local');

    await lab.host.tcp(22, (socket) => socket.end('banner'));
    const socket = await lab.connect(22, HOST_V4);
    expect(String(await until(() => socket.read()))).toBe('banner');
  });
});
