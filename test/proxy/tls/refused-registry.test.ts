import { describe, expect, it } from 'vitest';
import { inspecting, publicAuthority } from './rig.ts';

/** Nothing listens on the port, and the rig's resolver would record a query. */
const inSandbox = () => inspecting({ port: 443 }, { policy: 'inspect: true', gate: { callersAreLocal: true } });

describe('a refused registry is answered by outgate itself', () => {
  it.each([1, 2])('so that the refusal names the package, in HTTP/%i', async (version) => {
    const { rig, client } = await inSandbox();
    const http = await client(version, { host: 'pypi.org' });
    expect(await http.fetch('/simple/boto3/')).toMatchObject({
      status: 403,
      headers: { 'x-outgate-reason': 'unlisted' },
    });
    http.socket.destroy();
    await rig.settled();
    expect(rig.events).toMatchObject([{ verdict: 'deny', host: 'pypi.org', package: { name: 'boto3' } }]);
    expect(rig.lookups).toEqual([]);
  });

  it('with the one file that cargo reads before it names a crate', async () => {
    const { rig, client } = await inSandbox();
    const http = await client(2, { host: 'index.crates.io' });
    expect([(await http.fetch('/config.json')).status, (await http.fetch('/se/rd/serde')).status]).toEqual([200, 403]);
    expect(rig.events).toMatchObject([{ verdict: 'deny', package: { name: 'serde' } }]);
  });

  it.each([
    ['rejects the certificate', { ca: publicAuthority.cert }],
    ['offers another protocol', { ALPNProtocols: ['other'] }],
  ])('and is one ordinary refusal where the client %s', async (_case, options) => {
    const { rig, tls } = await inSandbox();
    await expect(tls({ host: 'pypi.org', ...options })).rejects.toThrow();
    await rig.settled();
    expect([rig.reasons(), rig.lookups]).toEqual([['deny unlisted'], []]);
  });

  it('and no other host is', async () => {
    await expect((await inSandbox()).tls({ host: 'other.test' })).rejects.toThrow(/^HTTP\/1.1 403/);
  });
});
