import { X509Certificate } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { placeholderFor } from '../../gate/secrets/placeholder.ts';
import { inProcess } from '../support/in-process.ts';
import { outgate, serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';

const VALUE = `ghp_${'R3al'.repeat(9)}`;
const WITH_SECRET =
  'allow: [allowed.test]\nsecrets: { TOKEN: { hosts: [allowed.test] }, STALE: { hosts: [allowed.test] } }';

async function variables(...args) {
  const text = await succeed(inProcess('env', ...args));
  return Object.fromEntries([...text.matchAll(/(\w+)=('[^']*'|\S+)/g)].map(([, name, value]) => [name, value]));
}

describe('ca and env', () => {
  it('write the bundles into a named folder even while a serve that does not inspect is live', async () => {
    const [{ data }, trust] = [await serve(), scratch()];
    expect(await variables('--data', data)).not.toHaveProperty('SSL_CERT_FILE');
    const { SSL_CERT_FILE } = await variables('--data', data, '--trust-dir', trust);
    expect(readdirSync(trust).map((name) => join(trust, name))).toContain(SSL_CERT_FILE);
  });

  it('make one authority on first use, whose key only its owner can read', async () => {
    const data = join(scratch(), 'data');
    const [first, second] = await Promise.all([1, 2].map(() => succeed(outgate(['ca', '--data', data]))));
    expect([new X509Certificate(first).ca, second]).toEqual([true, first]);
    expect(first).not.toContain('PRIVATE');
    expect(readdirSync(join(data, 'keys'))).toEqual(['authority.pem']);
    expect(statSync(join(data, 'keys/authority.pem')).mode & 0o777).toBe(0o600);

    const { HTTPS_PROXY, SSL_CERT_FILE } = await variables('--data', data, '--proxy', 'outgate.test:3128');
    expect(HTTPS_PROXY).toBe('http://outgate.test:3128');
    expect(readFileSync(SSL_CERT_FILE, 'utf8')).toContain(first);
    expect(readFileSync(SSL_CERT_FILE, 'utf8')).not.toContain('PRIVATE');
  });

  it('follow a live serve and its reloads, in a shell that does not hold the secret', async () => {
    const server = await serve(['--ca-file', join(scratch(), 'ca.pem')], {
      policy: 'allow: [allowed.test]',
      env: { TOKEN: VALUE, STALE: placeholderFor('STALE', VALUE) },
    });
    const before = await variables('--data', server.data);
    expect(before).toMatchObject({ HTTPS_PROXY: `http://${server.proxy}` });
    expect(before).not.toHaveProperty('SSL_CERT_FILE');

    writeFileSync(server.policyFile, WITH_SECRET);
    server.child.kill('SIGHUP');
    await server.waitFor(/Policy reloaded/);
    expect(server.stdout.match(/\w+ holds its own placeholder/)[0]).toMatch(/^STALE/);
    await expect
      .poll(async () => (await variables('--data', server.data)).TOKEN, { timeout: 20_000 })
      .toMatch(/^ghp_outgate0\w{28}$/);
    const { SSL_CERT_FILE } = await variables('--data', server.data);
    expect(readFileSync(SSL_CERT_FILE, 'utf8')).toContain(await succeed(inProcess('ca', '--data', server.data)));
  });

  it('name an authority file that cannot be used, and serve does not start on it', async () => {
    const file = join(scratch(), 'ca.pem');
    writeFileSync(file, 'nothing');
    const { code, stderr } = await outgate(['serve', '--inspect', '--ca-file', file, '--data', scratch()]);
    expect([code, stderr]).toEqual([2, expect.stringContaining(`${file} cannot be the inspecting authority`)]);
  });
});
