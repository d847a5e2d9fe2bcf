import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { serve } from '../support/outgate.ts';
import { succeed } from '../support/process.ts';
import { HOST_V4, RESOLVER } from '../support/test-host.ts';

describe.runIf(needs('lab', 'dig'))('the stub on port 53', () => {
  const lab = useLab();
  beforeAll(() => lab.host.site('allowed.test'));

  test.each([
    ['127.0.0.1:53', '127.0.0.1'],
    ['0.0.0.0:53', '127.0.0.1'],
    ['[::1]:53', '::1'],
    ['[::]:53', '127.0.0.1'],
  ])('at %s serves the system resolver, and does not ask itself', async (listener, address) => {
    writeFileSync(join(lab.etc, 'resolv.conf'), `nameserver ${address}\nnameserver ${RESOLVER}\n`);
    const served = await serve(['--dns', listener, '--allow', 'allowed.test'], { lab });
    expect(await succeed(lab.exec(['dig', '+short', '+tcp', 'allowed.test']))).toBe(`${HOST_V4}\n`);
    expect(await succeed(lab.exec(['dig', 'other.test']))).toContain(
      'EDE: 15 (Blocked): (outgate: not on the allowlist)',
    );
    await served.stop();
    expect(served.decisions()).toMatchObject([
      { host: 'allowed.test', verdict: 'allow', protocol: 'tcp', process: { command: 'dig +short +tcp allowed.test' } },
      { host: 'other.test', verdict: 'deny', protocol: 'udp', process: { command: 'dig other.test' } },
    ]);
  });
});
