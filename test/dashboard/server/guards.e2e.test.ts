import { describe, expect, test } from 'vitest';
import { useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';
import { OUTGATE } from '../../support/outgate.ts';
import { scratch } from '../../support/scratch.ts';

describe.runIf(needs('lab', 'curl'))('off loopback', () => {
  const lab = useLab();

  test('any address is served with the token, and still no foreign name', async () => {
    const argv = [...OUTGATE, 'dashboard', '--admin', '0.0.0.0:3129', '--data', scratch()];
    await lab.spawn(argv, { env: { OUTGATE_ADMIN_TOKEN: 'secret' } }).waitFor(/Dashboard: /);
    const status = async (...args: string[]) =>
      (await lab.exec(['curl', '-so/dev/null', '-w%{http_code}', ...args, 'http://127.0.0.1:3129/api/runs'])).stdout;
    expect(await status('-HHost: 203.0.113.1:8080', '-u:secret')).toBe('200');
    expect(await status('-HHost: 203.0.113.1:8080')).toBe('401');
    expect(await status('-HHost: evil.test', '-u:secret')).toBe('403');
  });
});
