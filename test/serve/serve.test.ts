import { closeSync, existsSync, writeFileSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { define } from '../../cli/commands/serve.ts';
import { parseEndpoint } from '../../core/endpoint.ts';
import { libc, tryLibc } from '../../linux/libc.ts';
import { overUdp, query } from '../dns/harness.ts';
import { allowing, Client, echoServer, listen } from '../proxy/rig.ts';
import { InProcessAuthority } from '../support/certificates.ts';
import { FakeDns } from '../support/fake-dns.ts';
import { inProcess } from '../support/in-process.ts';
import { outgate, serve } from '../support/outgate.ts';
import { jsonLines, succeed, until } from '../support/process.ts';
import { scratch, scratchFile } from '../support/scratch.ts';

const ask = (port, target) => new Client(port).send(`CONNECT ${target} HTTP/1.1\r\n\r\n`);
const storedEvents = async (data) => jsonLines(await succeed(inProcess('events', '--json', '--data', data)));

async function servingEcho(args = [], env = {}) {
  const { port } = await echoServer();
  const server = await serve(args, { policy: `allow: ["localhost:${port}"]`, env });
  const tunnel = await ask(server.proxyPort, `localhost:${port}`).sees('established');
  return { server, tunnel, port };
}

describe('serve', () => {
  it('with no policy refuses everything and says so; log, metrics and store agree', async () => {
    const server = await serve([], { cwd: scratch() });
    expect(server.lines[0].policy).toContain('everything is refused');
    await ask(server.proxyPort, 'other.test:443').reply();
    const { level, msg, ...logged } = await server.decision({ host: 'other.test' });
    expect((await server.fetch('/healthz')).status).toBe(200);
    expect(await (await server.fetch('/metrics')).text()).toMatch(
      /^outgate_decisions_total\{channel="connect",verdict="deny",origin="unknown",category="other",reason="unlisted"\} 1$/m,
    );
    await server.stop('SIGTERM');
    expect(await storedEvents(server.data)).toMatchObject([logged]);
  });

  it('takes the origin from each listener, and keeps them all out of reach, whatever the policy lists', async () => {
    const flags = ['--agent-proxy', '127.0.0.1:0', '--runtime-proxy', '127.0.0.1:0', '--no-process-lookup'];
    const server = await serve(flags, { policy: 'allow: [{ host: 127.0.0.1, ports: [1024-65535] }]' });
    await ask(parseEndpoint(server.agentProxy).port, 'tool.test:443').reply();
    await ask(parseEndpoint(server.runtimeProxy).port, 'product.test:443').reply();
    expect(await server.decision({ host: 'tool.test' })).toMatchObject({ origin: 'agent' });
    expect(await server.decision({ host: 'product.test' })).toMatchObject({ origin: 'runtime' });
    for (const target of [server.admin, server.dns, server.proxy, server.agentProxy, server.runtimeProxy]) {
      expect(await ask(server.proxyPort, target).reply()).toContain('own listeners');
    }
  });

  it('fetches GET https:// over verified TLS', async () => {
    const authority = new InProcessAuthority();
    const { port } = await listen(
      createHttpsServer(authority.issue('allowed.test'), (_, response) => response.end('secure')),
    );
    const dns = await FakeDns.start({ 'allowed.test': '127.0.0.1', 'impostor.allowed.test': '127.0.0.1' });
    const server = await serve(['--upstream-dns', dns.endpoint], {
      policy: allowing('.allowed.test', port),
      env: { NODE_EXTRA_CA_CERTS: authority.file },
    });
    const get = (host) => new Client(server.proxyPort).send(`GET https://${host}:${port}/ HTTP/1.0\r\n\r\n`).reply();
    expect(await get('allowed.test')).toMatch(/^HTTP\/1.1 200.*secure$/s);
    expect(await get('impostor.allowed.test')).toMatch(/^HTTP\/1.1 502.*ERR_TLS_CERT_ALTNAME_INVALID/);
  });
});

describe('the policy of a running serve', () => {
  it('survives a broken edit, and a good one ends the tunnels that it no longer allows', async () => {
    const { server, tunnel } = await servingEcho();
    writeFileSync(server.policyFile, 'alow: []');
    await server.waitFor(/last good one stays in force.*outgate.yaml:1/);
    await tunnel.send('ping').sees('ping');
    writeFileSync(server.policyFile, 'allow: [other.test]');
    await tunnel.reply();
    expect(await server.decision({ verdict: 'deny' })).toMatchObject({ detail: 'ended by a change to the policy' });
    const metrics = await (await server.fetch('/metrics')).text();
    expect(metrics).toContain('outgate_policy_reloads_total{result="failure"} 1');
    expect(metrics).toContain('outgate_policy_reloads_total{result="success"} 1');
  });

  it('warns where a reload empties one of its deny lists', async () => {
    const list = scratchFile('blocked.txt', 'bad.test\n');
    const server = await serve([], { policy: `deny: [other.test, "file:${list}"]` });
    writeFileSync(list, '# The download failed.\n');
    await server.waitFor(/"level":40.*The deny list in \S*blocked.txt is now empty/);
    expect(server.lines.filter(({ level }) => level === 40)).toHaveLength(1);
  });

  it('is read again on SIGHUP, which leaves allowed tunnels alone, while SIGUSR1 opens no debugger', async () => {
    const { server, tunnel } = await servingEcho(['--drain', '0s'], { NODE_OPTIONS: '--inspect-port=127.0.0.1:0' });
    server.child.kill('SIGUSR1');
    server.child.kill('SIGHUP');
    await server.waitFor(/Policy reloaded/);
    expect((await tunnel.send('ping').sees('ping')).error).toBeUndefined();
    expect(await server.stop('SIGTERM')).toMatchObject({ code: 0, stderr: '' });
  });
});

it.runIf(process.platform === 'linux')('tells systemd that it is ready only once it listens', async () => {
  const path = join(scratch(), 'notify');
  const [unix, datagram, dontWait] = [1, 2, 0x40];
  const fd = libc('socket', unix, datagram, 0);
  onTestFinished(() => closeSync(fd));
  const address = Buffer.concat([Buffer.of(unix, 0), Buffer.from(path)]);
  libc('bind', fd, address, address.length);
  function received() {
    const buffer = Buffer.alloc(64);
    return buffer.toString('utf8', 0, Math.max(0, tryLibc('recv', fd, buffer, buffer.length, dontWait)));
  }

  const env = { NOTIFY_SOCKET: path };
  const taken = `127.0.0.1:${(await echoServer()).port}`;
  const listeners = ['--proxy', '127.0.0.1:0', '--dns', '127.0.0.1:0', '--admin', taken];
  expect((await outgate(['serve', '--data', scratch(), ...listeners], { env })).code).toBe(2);
  expect(received()).toBe('');
  await serve([], { env });
  expect(await until(received)).toBe('READY=1');
});

it('fails a limit on bytes sent where the data went out as names', async () => {
  const server = await serve([], { policy: 'allow: ["*.wild.test"]' });
  const label = 'x'.repeat(60);
  for (let index = 0; index < 60; index++)
    await overUdp(server.dnsPort, query(`${label}.${label}.${label}.n${index}.wild.test`));
  await server.stop('SIGTERM');
  const criteria = scratchFile('criteria.yaml', 'criteria: [{ name: Little leaves, measure: bytes-sent, max: 10kB }]');
  const { code, stdout } = await inProcess('check', '--data', server.data, '--criteria', criteria);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/FAILED[\s\S]*11\.\d kB/)]);
});

describe('SIGTERM', () => {
  it('lets an open tunnel finish, and stores how it went', async () => {
    const { server, tunnel } = await servingEcho(['--drain', '1m']);
    server.child.kill('SIGTERM');
    await server.waitFor(/Stopping/);
    await until(async () => (await server.fetch('/healthz')).status === 503);
    tunnel.socket.end('last words');
    expect(await tunnel.reply()).toContain('last words');
    expect((await server.exited).code).toBe(0);
    expect(await storedEvents(server.data)).toMatchObject([{ ended: 'closed', bytesSent: 10 }]);
  });

  it('cuts what is still open when the time is up', async () => {
    const { server } = await servingEcho(['--drain', '100ms']);
    await server.stop('SIGTERM');
    expect(await storedEvents(server.data)).toMatchObject([{ ended: 'shutdown' }]);
  });
});

describe('flags', () => {
  it('are read from the environment, where OUTGATE_OBSERVE=false does not observe', async () => {
    const server = await serve([], {
      env: { OUTGATE_OBSERVE: 'false', OUTGATE_DNS_SEARCH: 'Office.test.', OUTGATE_ALLOW: 'a.test, b.test' },
      cwd: scratch(),
    });
    expect(server.lines[0].policy).toBe('--allow, 2 rules, enforce');
    await overUdp(server.dnsPort, query('a.test.office.test'));
    expect(await server.decision({ channel: 'dns' })).toMatchObject({ verdict: 'deny', searchSuffix: 'office.test' });
  });

  it.each([
    [['--dns-search', '198.51.100.1'], {}, 'Write a domain'],
    [['--data', ''], {}, 'It is empty'],
    [['--upstream-dns', ''], {}, 'It is empty'],
    [['--keep-for', '6M'], {}, '"m" may be minutes or months'],
    [[], { OUTGATE_KEEP_FOR: '1y' }, 'Write 90d, 12h or 30min, or "unlimited".'],
    [['--keep-size', '1G'], {}, 'Write 2GB or 500MiB'],
    [['--keep-size', '0'], {}, 'The least is 1MB'],
    [[], { OUTGATE_OBSERVE: 'maybe' }, 'Write true or false'],
  ])('%j %j is wrong usage, with the cause', (args, env, cause) => {
    for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const command = new Command().exitOverride().configureOutput({ writeErr() {} });
    expect(() => {
      define(command);
      command.action(() => {}).parse(args, { from: 'user' });
    }).toThrow(cause);
  });

  it.each([
    [['--proxy', '3128'], 'Write 127.0.0.1:3128'],
    [['--upstream-dns', 'dns.test'], '"dns.test" is not an IP address'],
  ])('wrong usage such as %j exits 2', async (args, cause) => {
    const { code, stderr } = await outgate(['serve', '--data', scratch(), ...args]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(cause)]);
  });

  it('a port in use is named, and leaves no run behind', async () => {
    const { port } = await echoServer();
    const data = join(scratch(), 'data');
    const { code, stderr } = await outgate(['serve', '--data', data, '--proxy', `127.0.0.1:${port}`]);
    expect([code, stderr]).toEqual([2, expect.stringContaining('the port is in use. Choose another with --proxy')]);
    expect(existsSync(data)).toBe(false);
  });
});
