// Clients on another machine, named by a token. Git sends its credentials only after a 407.
import { beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { CLIENT_V4, useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { type Served, serve } from '../support/outgate.ts';
import { exec, succeed } from '../support/process.ts';
import { gitSite, proxyVariables } from './sites.ts';

const TOKEN = 'the-token-of-the-build-machine';
const POLICY = `
clients:
  builder:
    token: { env: BUILDER_TOKEN }
    allow: [git.test, web.test]`;

describe.runIf(needs('lab', 'git', 'curl'))('a named client', () => {
  const lab = useLab();
  let outgate: Served;

  const fromAfar = (script: string, login: string) =>
    exec([...lab.host.namespace.enter, 'sh', '-c', `cd && ${script}`], {
      env: { ...proxyVariables(login + outgate.proxy), ...lab.host.authority.env, PROXY: login + outgate.proxy },
    });

  beforeAll(async () => {
    lab.host.site('git.test', gitSite());
    lab.host.site('web.test');
    outgate = await serve(['--proxy', `${CLIENT_V4}:0`], { lab, policy: POLICY, env: { BUILDER_TOKEN: TOKEN } });
  });
  beforeEach(() => lab.host.forget());

  test.each(['https', 'http'])('git clones over %s after the challenge', async (scheme) => {
    const script = `GIT_TRACE_CURL=1 git clone -q ${scheme}://git.test/repo.git && cat repo/README`;
    const { stdout, stderr } = await fromAfar(script, `builder:${TOKEN}@`);
    expect(stderr).toMatch(/Recv header: HTTP\/1.1 407/);
    expect(stdout).toBe('cloned\n');
    await outgate.decision({ host: 'git.test', verdict: 'allow', client: 'builder' });
    expect(outgate.stdout).not.toContain(TOKEN);
  });

  test('curl gives its token over SOCKS5', async () => {
    const script = 'curl -fsS -x socks5h://$PROXY https://web.test/';
    expect(await succeed(fromAfar(script, `builder:${TOKEN}@`))).toBe('hello from web.test\n');
    await outgate.decision({ channel: 'socks', verdict: 'allow', client: 'builder' });
  });

  test.each([
    ['a wrong token', 'builder:wrong@'],
    ['no token', ''],
  ])('git with %s gets nothing', async (_, login) => {
    const { code, stderr } = await fromAfar('git clone https://git.test/repo.git', login);
    expect(stderr).toContain('407');
    expect(code).not.toBe(0);
    await outgate.decision({ verdict: 'deny', reason: 'unauthenticated' });
    expect([...lab.host.connections, ...lab.host.dns.queries]).toEqual([]);
  });
});
