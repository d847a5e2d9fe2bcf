import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { needs, program } from '../../support/needs.ts';
import { Running } from '../../support/process.ts';

describe.runIf(needs('lab'))('a reused pid', () => {
  test('inherits no label, with the same port and descriptor, or while the socket lives on elsewhere', async () => {
    const script = fileURLToPath(new URL('reused-pid.mjs', import.meta.url));
    const namespaces = ['--user', '--map-root-user', '--net', '--pid', '--fork', '--kill-child', '--mount-proc'];
    const inside = ['sh', '-c', 'ip link set lo up && exec "$@"', 'sh', process.execPath, script];
    const run = new Running([program('unshare'), ...namespaces, ...inside]);
    expect(await run.exited).toMatchObject({ code: 0, stderr: '' });
    expect(run.lines).toEqual([
      { pid: 5000, name: 'first' },
      {},
      { pid: 5000, name: 'second' },
      { pid: 5001, name: expect.not.stringContaining('bystander') },
    ]);
  });
});
