import { expect, test } from 'vitest';
import { needs, program } from '../support/needs.ts';
import { PROJECT } from '../support/outgate.ts';
import { exec } from '../support/process.ts';

test.runIf(needs('actionlint'))('actionlint accepts the workflow', async () => {
  const linted = await exec([program('actionlint'), '.github/workflows/ci.yml'], { cwd: PROJECT });
  expect(linted).toMatchObject({ code: 0, stdout: '' });
});
