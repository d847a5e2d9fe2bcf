// Each TLS library rejects a certificate in its own way: with one alert or another, or by just closing.
import { describe, expect, it } from 'vitest';
import { needs, program } from '../../support/needs.ts';
import { exec } from '../../support/process.ts';
import { scratchFile } from '../../support/scratch.ts';
import { eventually } from '../rig.ts';
import { inspecting, origin, publicAuthority } from './rig.ts';

const CLIENTS = {
  curl: (url) => ['-sS', url],
  git: (url) => ['ls-remote', url],
  python3: (url) => ['-c', `import urllib.request; urllib.request.urlopen('${url}')`],
};

describe.runIf(needs(...Object.keys(CLIENTS)))("a client that trusts the server's authority and not outgate's", () => {
  it.each(Object.keys(CLIENTS))('fails closed, with the cause on record: %s', async (name) => {
    const { server, rig } = await inspecting(await origin('both'));
    const roots = scratchFile('roots.pem', publicAuthority.cert);
    const env = { https_proxy: `http://127.0.0.1:${rig.port}`, SSL_CERT_FILE: roots, GIT_SSL_CAINFO: roots };
    const { code } = await exec([program(name), ...CLIENTS[name](`https://allowed.test:${server.port}/`)], { env });
    expect([code === 0, server.requests]).toEqual([false, []]);
    const refusal = { reason: 'not-inspected', detail: "the client rejected outgate's certificate" };
    await eventually(() => expect(rig.events).toMatchObject([{ verdict: 'allow' }, refusal]));
  });
});
