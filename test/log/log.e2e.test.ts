import { expect, it } from 'vitest';
import { sampleEvent } from '../store/sample-run.ts';
import { needs, program } from '../support/needs.ts';
import { PROJECT } from '../support/outgate.ts';
import { exec } from '../support/process.ts';

it.runIf(needs('python3'))('is not held up by a terminal that has frozen', async () => {
  const onUnreadTerminal = 'import os, subprocess, sys; subprocess.run(sys.argv[1:], stdout=os.openpty()[1])';
  const script = `
    const log = await (await import('${PROJECT}/dist/log/log.js')).openLog('run');
    for (let index = 0; index < 5000; index++) log.decision(${JSON.stringify(sampleEvent())});
    await log.close();
    process.exit();`;
  const { stderr } = await exec([
    program('python3'),
    '-c',
    onUnreadTerminal,
    process.execPath,
    '--input-type=module',
    '-e',
    script,
  ]);
  expect(stderr).toContain('losing log lines (it is not being read)');
});
