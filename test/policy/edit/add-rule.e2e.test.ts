import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { runsIn, sh } from '../../sandbox/runs.ts';
import { useLab } from '../../support/lab.ts';
import { needs } from '../../support/needs.ts';

describe.runIf(needs('lab'))('outgate allow during a run', () => {
  const lab = useLab();

  test('keeps the file that the sandbox has mounted, so that the command can never write it', async () => {
    const { start, folder } = runsIn(lab, true);
    const cwd = await folder('echo "allow: [a.test]" > outgate.yaml');
    const file = join(cwd, 'outgate.yaml');
    const { ino } = statSync(file);
    const script =
      'echo ready; until grep -q b.test outgate.yaml; do sleep 0.05; done; echo "mode: observe" >> outgate.yaml';
    const running = start([], sh(script), { cwd });
    await running.waitFor(/^ready/);
    expect((await lab.outgate(['allow', 'b.test'], { asUser: true, cwd })).code).toBe(0);
    await running.exited;
    expect([statSync(file).ino, readFileSync(file, 'utf8')]).toEqual([ino, 'allow: [a.test, b.test]\n']);
  });
});
