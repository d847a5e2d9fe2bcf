// Real resolvers, with outgate as the machine's name server on port 53.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { PROJECT, type Served, serve } from '../support/outgate.ts';
import { exec, succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { HOST_V4, HOST_V6, RESOLVER } from '../support/test-host.ts';

const MANY = Array.from({ length: 40 }, (_, index) => `198.51.100.${index + 100}`);

describe.runIf(needs('lab', 'dig', 'musl-gcc', 'python3'))('through the stub resolver', () => {
  const lab = useLab();
  const musl = join(scratch(), 'look-up');
  const glibc = 'import socket, sys; [print(a[4][0]) for a in socket.getaddrinfo(sys.argv[1], 0, type=1)]';
  const resolvers = [
    { name: 'dig', argv: (host) => ['dig', '+search', '+short', host, 'A', host, 'AAAA'] },
    { name: 'dig-tcp', argv: (host) => ['dig', '+search', '+short', '+tcp', host, 'A', host, 'AAAA'] },
    { name: 'musl', argv: (host) => [musl, host], refusal: /no such name/ },
    { name: 'glibc', argv: (host) => ['/usr/bin/python3', '-c', glibc, host], refusal: /not known/ },
  ];
  const configure = (settings = '') => writeFileSync(join(lab.etc, 'resolv.conf'), `nameserver 127.0.0.1\n${settings}`);
  let outgate: Served;

  beforeAll(async () => {
    await succeed(exec(['musl-gcc', '-static', '-o', musl, join(PROJECT, 'test/clients/look-up.c')]));
    lab.host.dns.set('*.both.test', HOST_V4, HOST_V6);
    lab.host.dns.set('*.four.test', HOST_V4);
    lab.host.dns.set('*.alias.test', { type: 'CNAME', data: 'target.refused.test' });
    lab.host.dns.set('many.test', ...MANY);
    lab.host.dns.set('*.refused.test', '198.51.100.66');
    const policy = 'allow: [.both.test, .four.test, .alias.test, many.test]';
    outgate = await serve(['--dns', '127.0.0.1:53', '--upstream-dns', RESOLVER], { lab, policy });
  });
  beforeEach(() => {
    configure();
    return lab.host.forget();
  });

  describe.each(resolvers)('$name', ({ name, argv, refusal = /^$/ }) => {
    const lookUp = async (host: string) => (await succeed(lab.exec(argv(host)))).trim().split('\n');

    test('gets both families of an allowed name', async () => {
      expect((await lookUp(`${name}.both.test`)).sort()).toEqual([HOST_V4, HOST_V6]);
    });

    test('gets a name that has IPv4 alone', async () => {
      expect(await lookUp(`${name}.four.test`)).toEqual([HOST_V4]);
    });

    test('follows an alias to an unlisted name', async () => {
      expect(await lookUp(`${name}.alias.test`)).toContain('198.51.100.66');
    });

    test('gets through a search list, none of whose tries leaves', async () => {
      configure('search one.refused.test two.refused.test\noptions ndots:5\n');
      expect(await lookUp(`searched-${name}.four.test`)).toEqual([HOST_V4]);
      expect(lab.host.dns.names).toEqual([`searched-${name}.four.test`]);
    });

    test('finds no refused name, and not one packet leaves', async () => {
      const host = `${name}.refused.test`;
      const { stdout, stderr } = await lab.exec(argv(host));
      expect(stdout).toBe('');
      expect(stderr).toMatch(refusal);
      await outgate.decision({ host, channel: 'dns', verdict: 'deny', reason: 'unlisted' });
      expect(await lab.host.reached()).toEqual([]);
    });
  });

  test('dig shows the cause of a refusal, which takes under 100 ms', async () => {
    const { stdout } = await lab.exec(['dig', ...Array(20).fill('quick.refused.test')]);
    expect(stdout).toMatch(/status: NXDOMAIN.*EDE: 15 \(Blocked\)/s);
    // The best of twenty, which a loaded machine does not spoil and any deliberate wait would.
    expect(Math.min(...stdout.match(/(?<=Query time: )\d+/g).map(Number))).toBeLessThan(100);
  });

  test('dig without EDNS turns to TCP for a long answer', async () => {
    const answer = await succeed(lab.exec(['dig', '+noedns', 'many.test']));
    expect(answer).toMatch(/Truncated, retrying in TCP mode.*ANSWER: 40,/s);
  });
});
