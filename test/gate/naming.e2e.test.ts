import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { node, runsIn, sh } from '../sandbox/runs.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { HOST_V4, RESOLVER } from '../support/test-host.ts';

describe.runIf(needs('lab', 'curl')).each(['--inspect', '--no-inspect'])(
  'names inside the sandbox, with %s',
  (mode) => {
    const lab = useLab();
    const { run } = runsIn(lab, false);
    const refusals = (events) =>
      events.filter((event) => event.verdict !== 'allow' && !event.searchSuffix).map(({ reason }) => reason);

    beforeAll(() => {
      writeFileSync(join(lab.etc, 'resolv.conf'), `nameserver ${RESOLVER}\nsearch corp.test\n`);
      for (const name of ['api.test', 'other.test', 'db.corp.test']) lab.host.site(name);
      lab.host.dns.set('_mongodb._tcp.api.test', { type: 'SRV', data: { target: 'api.test', port: 27017 } });
    });

    test('a client that resolves a name and asks the proxy for its address reaches that name, and no other', async () => {
      const script = `getent hosts api.test > /dev/null
      for name in api.test other.test; do curl -s --connect-to ::${HOST_V4} https://$name/; done`;
      const { stdout, events } = await run([mode, '--allow', 'api.test'], sh(script));
      expect([stdout, refusals(events)]).toEqual(['hello from api.test\n', ['sni-mismatch']]);
    });

    test('a short name works through the proxy and past it', async () => {
      const script = 'for url in http://db/ https://db/; do curl -sS $url; curl -sS --noproxy "*" $url; done';
      const { stdout, stderr, events } = await run([mode, '--allow', 'db.,db.corp.test'], sh(script));
      expect([stdout, refusals(events)], stderr).toEqual(['hello from db\n'.repeat(4), []]);
    });

    test("a host's service records are found", async () => {
      const script =
        "require('dns').resolveSrv('_mongodb._tcp.api.test', (_, [{ port }]) => console.log(String(port)))";
      const { stdout, events } = await run([mode, '--allow', 'api.test'], node(script));
      expect([stdout, refusals(events)]).toEqual(['27017\n', []]);
    });
  },
);
