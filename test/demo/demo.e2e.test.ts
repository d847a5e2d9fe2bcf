import { describe, expect, test } from 'vitest';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { OUTGATE } from '../support/outgate.ts';
import { TOTALS } from './totals.ts';

describe.runIf(needs('lab'))('in the sealed network', () => {
  const lab = useLab();

  test('an ordinary user with no system program runs it beside another server, and nothing leaves', async () => {
    await lab.spawn([...OUTGATE, 'dashboard']).waitFor(/:3129/);
    const env = { HTTP_PROXY: 'http://198.51.100.9:8080', OTEL_EXPORTER_OTLP_ENDPOINT: 'http://198.51.100.9:4318' };
    const demo = lab.spawn(['env', 'PATH=', ...OUTGATE, 'demo'], { asUser: true, env });
    const [, url] = await demo.waitFor(/Dashboard: (\S+)\n/);
    expect((await (await lab.fetch(`${url}api/runs/latest/report`)).json()).totals).toMatchObject(TOTALS);
    expect(await lab.host.reached()).toEqual([]);
  });
});
