import { readFileSync } from 'node:fs';
import { Readable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { FakeDns } from '../../support/fake-dns.ts';
import { needs, program } from '../../support/needs.ts';
import { outgate, serve } from '../../support/outgate.ts';
import { exec } from '../../support/process.ts';
import { scratchFile } from '../../support/scratch.ts';
import { origin, policyFor, publicAuthority } from './rig.ts';

const MEGABYTE = Buffer.alloc(1e6);
const peakMegabytes = (pid) => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) / 1000;

/** A GET of /N is N megabytes. A PUT is answered with its length. */
async function handle(request, response) {
  if (request.method === 'GET') Readable.from(Array(Number(request.url.slice(1))).fill(MEGABYTE)).pipe(response);
  else response.end(String(await request.reduce((bytes, chunk) => bytes + chunk.length, 0)));
}

describe.runIf(process.platform === 'linux' && needs('curl'))('an inspected transfer of 1 GB', () => {
  it.each(['--http1.1', '--http2'])(
    'keeps memory flat, down and up, with %s',
    { timeout: 600_000 },
    async (version) => {
      const { port } = await origin('both', handle);
      const dns = await FakeDns.start({ 'allowed.test': '127.0.0.1' });
      const env = { SSL_CERT_FILE: scratchFile('company.pem', publicAuthority.cert) };
      const server = await serve(['--upstream-dns', dns.endpoint], { policy: policyFor(port), env });
      const ca = scratchFile('outgate.pem', (await outgate(['ca', '--data', server.data])).stdout);
      const curl = `${program('curl')} -sS ${version} --noproxy '' -x ${server.proxy} --cacert ${ca}`;
      const url = `https://allowed.test:${port}`;
      async function transfer(megabytes) {
        const script = `${curl} ${url}/${megabytes} | wc -c; head -c ${megabytes}000000 /dev/zero | ${curl} -T - ${url}/up`;
        const { stdout, stderr } = await exec(['sh', '-c', script]);
        expect(stdout.split('\n').map(Number), stderr).toEqual([megabytes * 1e6, megabytes * 1e6]);
        return peakMegabytes(server.pid);
      }
      const afterSmall = await transfer(100);
      const afterLarge = await transfer(1000);
      expect(afterLarge - afterSmall, `${afterSmall} MB, then ${afterLarge} MB`).toBeLessThan(60);
    },
  );
});
