import { describe, expect, test } from 'vitest';
import { outgate } from '../../support/outgate.ts';
import { admin } from '../admin-server.ts';

const metrics = { contentType: 'text/plain', render: () => 'outgate_up 1\n' };
const GUARDED = ['/', '/icon.svg', '/api/runs', '/api/runs/latest/events.csv', '/no/such/page'];
const basic = (pair: string) => ({ authorization: `Basic ${Buffer.from(pair).toString('base64')}` });

describe('Host', () => {
  test.each(['localhost', 'LOCALHOST.:80', '127.0.0.1:9', '[::1]:3129', 'dash.test:8443'])(
    '%s is served',
    async (host) => {
      const { ask } = await admin({ hosts: ['Dash.test'] });
      expect((await ask('/icon.svg', { host })).status).toBe(200);
    },
  );

  test.each(['evil.test', 'localhost.evil.test', '127.0.0.1.evil.test', 'x@localhost', '203.0.113.1', 'a.dash.test'])(
    '%s is refused, except by the monitoring endpoints',
    async (host) => {
      const { ask } = await admin({ hosts: ['dash.test'], metrics });
      for (const path of GUARDED) expect((await ask(path, { host })).status, path).toBe(403);
      expect((await ask('/healthz', { host })).status).toBe(200);
      expect((await ask('/metrics', { host })).body).toBe('outgate_up 1\n');
    },
  );
});

describe('token', () => {
  test('everything but /healthz needs it', async () => {
    const { ask } = await admin({ token: 'sé:cret', metrics });
    for (const headers of [{}, { authorization: 'Bearer' }, { authorization: 'Bearer wrong' }, basic('sé:cret')]) {
      for (const path of [...GUARDED, '/metrics']) expect((await ask(path, headers)).status, path).toBe(401);
    }
    expect((await ask('/healthz')).status).toBe(200);
    expect((await ask('/icon.svg', basic('anyone:sé:cret'))).status).toBe(200);
  });

  test('/metrics takes it as a bearer, under any Host', async () => {
    const { ask } = await admin({ token: 'secret\n', metrics });
    expect((await ask('/metrics', { authorization: 'bearer secret', host: 'outgate.test' })).status).toBe(200);
  });

  test.each([
    ['198.51.100.1:0', undefined],
    ['198.51.100.1:0', ' '],
    ['127.0.0.1:0', ''],
  ])('on %s the server does not start with %j', async (address, token) => {
    const { code, stderr } = await outgate(['dashboard', '--admin', address], {
      env: { OUTGATE_ADMIN_TOKEN: token },
    });
    expect(code).toBe(2);
    expect(stderr).toContain('Set OUTGATE_ADMIN_TOKEN');
  });
});

test('/healthz is 503 until everything listens', async () => {
  let ready = false;
  const { ask } = await admin({ isReady: () => ready });
  expect((await ask('/healthz')).status).toBe(503);
  ready = true;
  expect((await ask('/healthz')).status).toBe(200);
});

test('every answer forbids inline code, outside requests and framing', async () => {
  const { ask } = await admin();
  for (const path of GUARDED) {
    const policy = (await ask(path)).headers['content-security-policy'];
    expect(policy).toMatch(/^default-src 'none';.*frame-ancestors 'none'/);
    expect(policy).not.toMatch(/unsafe|\*|https?:|data:/);
  }
});

test.each(['/..%2fadmin.js', '/..%5cadmin.js', '/../admin.js', '/%2e%2e%2f..%2fcli%2fmain.js', '/missing.js'])(
  '%s is no file of the page',
  async (path) => {
    expect((await (await admin()).ask(path)).status).toBe(404);
  },
);

test('nothing can be changed', async () => {
  const { url } = await admin();
  for (const method of ['POST', 'PUT', 'DELETE']) expect((await fetch(`${url}api/runs`, { method })).status).toBe(404);
});

test('a port in use is named, with the flag that moves it', async () => {
  const { endpoint } = await admin();
  await expect(admin({ listen: endpoint })).rejects.toThrow(/:\d+: the port is in use.*--admin/);
});
