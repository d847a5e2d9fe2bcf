import { describe, expect, it } from 'vitest';
import { parsePolicy } from '../../policy/parse.ts';
import { allowing, basic, closedPort, echoServer, eventually, startRig } from './rig.ts';

describe('a refusal', () => {
  it('names its cause in the phrase, the headers and the body, with no look-up', async () => {
    const rig = await startRig('allow: [allowed.test]');
    const reply = await rig.connect('notallowed.test:443').reply();
    expect(reply).toMatch(/^HTTP\/1.1 403 outgate refused notallowed.test:443: not on the allowlist \(unlisted\)\r\n/);
    expect(reply).toContain('X-Outgate-Reason: unlisted\r\n');
    expect(reply).toContain('Proxy-Status: outgate; error=http_request_denied');
    expect(reply).toContain('retrying will not help');
    expect(rig.events).toMatchObject([
      { channel: 'connect', verdict: 'deny', host: 'notallowed.test', port: 443, count: 1 },
    ]);
    expect(rig.lookups).toEqual([]);
  });

  it('is `port` for an allowed name on another port', async () => {
    const rig = await startRig('allow: [allowed.test]');
    expect(await rig.connect('allowed.test:9999').reply()).toContain('X-Outgate-Reason: port');
    expect(rig.lookups).toEqual([]);
  });

  it.each([
    ['EXAMPLE.test.:443', 'example.test'],
    ['bücher.test:443', 'xn--bcher-kva.test'],
    ['[::1]:443', '::1'],
    ['2130706433:443', '127.0.0.1'],
    ['0177.0.0.1:443', '127.0.0.1'],
    ['0x7f.1:443', '127.0.0.1'],
    ['[::ffff:127.0.0.1]:443', '127.0.0.1'],
  ])('records %s as %s', async (target, host) => {
    const rig = await startRig('');
    await rig.connect(target).reply();
    expect(rig.events).toMatchObject([{ host, verdict: 'deny', reason: 'unlisted' }]);
  });

  it.each([
    'allowed.test\0.evil.test:443',
    'allowed%2etest:443',
    'allowed.test',
    'allowed.test:0',
    'allowed.test:65536',
    '::1:443',
  ])('is `malformed` for %j', async (target) => {
    const rig = await startRig('allow: [allowed.test]');
    expect(await rig.connect(target).reply()).toMatch(/^HTTP\/1.1 400 .*X-Outgate-Reason: malformed/s);
    expect(rig.reasons()).toEqual(['deny malformed']);
  });

  it('records no credential and no query from a target that it cannot read', async () => {
    const rig = await startRig('allow: [allowed.test]');
    await rig.connect('user:hunter2@allowed.test:443').reply();
    await rig.ask('GET http://user:hunter2@allowed.test/?key=hunter2 HTTP/1.1\r\n\r\n').sees('400');
    await rig.ask('GET /a?mail=x@hunter2 HTTP/1.1\r\n\r\n').sees('400');
    await rig.ask('GET /bot123456789:AAHhunter2dqTcvCH1vGWJxfSeofSAs0K5P/getMe HTTP/1.1\r\n\r\n').sees('400');
    expect(rig.reasons()).toEqual(Array(4).fill('deny malformed'));
    expect(JSON.stringify(rig.events)).not.toContain('hunter2');
  });
});

describe('the addresses of an allowed name', () => {
  it('must be public', async () => {
    const server = await echoServer();
    const rig = await startRig(`allow: ["allowed.test:${server.port}"]`);
    expect(await rig.connect(`allowed.test:${server.port}`).reply()).toContain('error=destination_ip_prohibited');
    expect(rig.events).toMatchObject([{ reason: 'private-address', address: '127.0.0.1' }]);
    expect(server.sockets).toEqual([]);
  });

  it('are looked up once, and only a checked one is dialled', async () => {
    const server = await echoServer('127.0.0.2');
    const answers = [['127.0.0.3', '127.0.0.2'], ['127.0.0.4']];
    const policy = `allow: ["allowed.test:${server.port}", "127.0.0.2:${server.port}"]`;
    const rig = await startRig(policy, { names: { 'allowed.test': () => answers.shift() } });
    await (await rig.tunnel(`allowed.test:${server.port}`)).send('ping').sees('ping');
    expect(rig.lookups).toEqual(['allowed.test']);
    expect(rig.events).toMatchObject([{ verdict: 'allow', address: '127.0.0.2' }]);
  });

  it('all face the deny rules', async () => {
    const names = { 'allowed.test': ['127.0.0.1', '127.0.0.9'] };
    const rig = await startRig(`${allowing('allowed.test', 443)}\ndeny: [127.0.0.9]`, { names });
    await rig.connect('allowed.test:443').reply();
    expect(rig.events).toMatchObject([{ reason: 'deny-rule', address: '127.0.0.9' }]);
  });

  it("never include outgate's own listeners, even when listed", async () => {
    const rig = await startRig('');
    rig.gate.reload(parsePolicy(`mode: observe\nallow: ["localhost:${rig.port}", "127.0.0.1:${rig.port}"]`));
    for (const host of ['localhost', '127.0.0.1'])
      expect(await rig.connect(`${host}:${rig.port}`).reply()).toContain('own listeners');
    expect(rig.reasons()).toEqual(['deny private-address', 'deny private-address']);
  });
});

describe('upstream trouble is no refusal', () => {
  it.each(['no-such-name', 'resolver-failed'])('%s', async (failure) => {
    const rig = await startRig('allow: [allowed.test]', { names: { 'allowed.test': { failure } } });
    const tunnel = await rig.connect('allowed.test:443').reply();
    const { text } = await rig.ask('GET http://allowed.test/ HTTP/1.1\r\n\r\n').sees('beyond outgate');
    for (const reply of [tunnel, text]) {
      expect(reply).toMatch(/^HTTP\/1.1 502 .*error=dns_error/s);
      expect(reply).not.toContain('X-Outgate-Reason');
    }
    expect(rig.reasons()).toEqual(['allow listed', 'allow listed']);
    expect(rig.endings()).toEqual([failure, failure]);
  });

  it('a closed port', async () => {
    const port = await closedPort();
    const rig = await startRig(allowing('allowed.test', port));
    expect(await rig.connect(`allowed.test:${port}`).reply()).toMatch(/^HTTP\/1.1 502 .*connection was refused/);
    await rig.ask(`GET http://allowed.test:${port}/ HTTP/1.1\r\n\r\n`).sees('connection was refused');
    expect(rig.endings()).toEqual(['connect-refused', 'connect-refused']);
  });
});

describe('a declared origin', () => {
  const policy = 'allow: [{ host: pypi.test, origin: agent }]';

  it.each([
    ['runtime:x', 'runtime'],
    ['runtime', 'runtime'],
    ['someone:x', 'unknown'],
  ])('comes from the proxy user name in %s', async (login, origin) => {
    const rig = await startRig(policy);
    await rig.connect('pypi.test:443', basic(login)).reply();
    expect(rig.events).toMatchObject([{ origin, reason: 'origin' }]);
  });

  it('of a listener for tools outranks an inherited runtime@', async () => {
    const rig = await startRig('', { declared: { origin: 'agent', by: 'listener' } });
    await rig.connect('pypi.test:443', basic('runtime:x')).reply();
    expect(rig.events).toMatchObject([{ origin: 'agent', evidence: 'listener' }]);
  });
});

describe('a new policy', () => {
  it('ends the tunnels that it no longer allows, and only those', async () => {
    const { port } = await echoServer();
    const rig = await startRig(allowing('.allowed.test', port));
    const kept = await rig.tunnel(`kept.allowed.test:${port}`);
    const ended = await rig.tunnel(`ended.allowed.test:${port}`);
    rig.gate.reload(parsePolicy(allowing('kept.allowed.test', port)));
    await ended.reply();
    await kept.send('still here').sees('still here');
    expect(rig.events[2]).toMatchObject({ host: 'ended.allowed.test', verdict: 'deny', reason: 'unlisted' });
    expect(rig.endings()).toEqual(['refused']);
  });

  it('ends a tunnel whose address it denies', async () => {
    const { port } = await echoServer();
    const rig = await startRig(allowing('allowed.test', port));
    const client = await rig.tunnel(`allowed.test:${port}`);
    rig.gate.reload(parsePolicy(`${allowing('allowed.test', port)}\ndeny: [127.0.0.0/8]`));
    await client.reply();
    expect(rig.reasons()).toEqual(['allow listed', 'deny deny-rule']);
  });

  it('applies to an attempt that was being looked up', async () => {
    const answers = [];
    const names = { 'allowed.test': () => new Promise((resolve) => answers.push(resolve)) };
    const rig = await startRig(allowing('allowed.test', 443), { names });
    const client = rig.connect('allowed.test:443');
    await eventually(() => expect(rig.lookups).toHaveLength(1));
    rig.gate.reload(parsePolicy(''));
    answers[0](['127.0.0.1']);
    expect(await client.reply()).toContain('403');
    expect(rig.reasons()).toEqual(['deny unlisted']);
  });
});

describe('a client on another machine', () => {
  const sha256 = '2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b';
  const source = '198.51.100.7';

  it('is not served unless the policy names it, nor is it answered by outgate itself', async () => {
    const rig = await startRig('mode: observe\nallow: [allowed.test]', { source });
    expect(await rig.connect('allowed.test:443').reply()).toMatch(/^HTTP\/1.1 403/);
    await rig.ask('GET http://outgate.invalid/run HTTP/1.1\r\n\r\n').sees('unauthenticated');
    expect(rig.events).toMatchObject(Array(2).fill({ reason: 'unauthenticated', verdict: 'deny', source }));
  });

  it('is challenged for its token, and may send it on the same socket', async () => {
    const { port } = await echoServer();
    const rig = await startRig(`clients: { ci: { token: { sha256: ${sha256} }, allow: ["127.0.0.1:${port}"] } }`, {
      source,
    });
    const client = await rig.connect(`127.0.0.1:${port}`).sees('retrying will not help');
    expect(client.text).toMatch(/^HTTP\/1.1 407 .*Proxy-Authenticate: Basic realm="outgate"/s);
    await client.send(`CONNECT 127.0.0.1:${port} HTTP/1.1\r\n${basic('agent:secret')}\r\nping`).sees('\r\n\r\nping');
    expect(rig.events).toMatchObject([{ verdict: 'allow', client: 'ci', origin: 'agent' }]);
    expect(JSON.stringify(rig.events)).not.toContain('secret');
  });
});
