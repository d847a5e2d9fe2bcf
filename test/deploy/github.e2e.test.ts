// The action's script under a stand-in for GitHub's runner: its variables and files, and mocks of sudo and sysctl.
import { chmodSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { SYSTEM_PATH } from '../../scripts/programs.mjs';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { PROJECT } from '../support/outgate.ts';
import { exec } from '../support/process.ts';
import { scratch } from '../support/scratch.ts';
import { shipped } from './checkout.ts';

const action = parse(shipped('action.yml'));
const step = action.runs.steps.find(({ id }) => id === 'run');

describe.runIf(needs('actionlint'))('actionlint', () => {
  const lint = (workflow: string, cwd: string) => exec([program('actionlint'), workflow], { cwd });

  test("accepts the project's workflow", async () => {
    expect(await lint('.github/workflows/ci.yml', PROJECT)).toMatchObject({ code: 0, stdout: '' });
  });

  test("accepts the manual's workflow against the action's inputs", async () => {
    const [workflow] = shipped('docs/github.md').match(/^on: [^`]+/m);
    const checkout = scratch({
      '.git/HEAD': '',
      'outgate/action.yml': shipped('action.yml'),
      '.github/workflows/agent.yml': workflow.replace(/OWNER\/outgate@\w+/, './outgate'),
    });
    expect(await lint('.github/workflows/agent.yml', checkout)).toMatchObject({ code: 0, stdout: '' });
  });
});

describe.runIf(needs('lab', 'curl'))('the action', () => {
  const lab = useLab();
  beforeAll(() => void lab.host.site('allowed.test'));

  async function runAction(inputs: Record<string, string>, usernsLimit = 0) {
    const files = ['GITHUB_ENV', 'GITHUB_PATH', 'GITHUB_OUTPUT', 'GITHUB_STEP_SUMMARY'];
    const runner = scratch({
      ...Object.fromEntries([...files, 'sudo.log'].map((name) => [name, ''])),
      'bin/sysctl': `#!/bin/sh\necho ${usernsLimit}\n`,
      'bin/sudo': '#!/bin/sh\necho "$*" >> "$RUNNER_TEMP/sudo.log"\n',
    });
    for (const mock of ['sysctl', 'sudo']) chmodSync(join(runner, 'bin', mock), 0o755);
    const cwd = scratch({
      'outgate.yaml': 'allow: [allowed.test]\n',
      'my criteria.yaml': 'criteria:\n  - { name: Nothing refused, measure: denied, max: 0 }\n',
    });
    const env = {
      ...Object.fromEntries(files.map((name) => [name, join(runner, name)])),
      ...Object.fromEntries(
        Object.entries(step.env).map(([name, value]) => [name, inputs[value.match(/inputs\.(\w+)/)[1]] ?? '']),
      ),
      GITHUB_ACTION_PATH: PROJECT,
      RUNNER_TEMP: runner,
      PATH: [join(runner, 'bin'), ...SYSTEM_PATH].join(':'),
    };
    const outcome = await lab.exec(['bash', '-eo', 'pipefail', '-c', step.run], { cwd, env });
    const read = (name: string) => readFileSync(join(runner, name), 'utf8');
    const reports = read('GITHUB_OUTPUT').match(/^reports=(.*)$/m)?.[1];
    return { ...outcome, cwd, read, reports };
  }

  test('passes a run that holds, with the report in the summary and the files kept', async () => {
    const job = await runAction({ run: 'curl -fsS https://allowed.test/', criteria: 'my criteria.yaml' });
    expect(job).toMatchObject({ code: 0, stdout: expect.stringContaining('hello from allowed.test') });
    expect(job.read('GITHUB_STEP_SUMMARY')).toMatch(/Nothing refused.*allowed\.test/s);
    expect(readdirSync(job.reports)).toEqual(['junit.xml', 'report.html', 'report.md']);
    expect(job.read('sudo.log')).toBe('');
  });

  test('fails a refusal that the command ignored, and still reports', async () => {
    const run = 'curl -fsS https://allowed.test/\ncurl https://refused.test/ || true';
    const job = await runAction({ run, criteria: 'my criteria.yaml' });
    expect(job.code).toBe(1);
    expect(job.read('GITHUB_STEP_SUMMARY')).toContain('refused.test');
    expect(readFileSync(join(job.reports, 'junit.xml'), 'utf8')).toContain('<failure');
  });

  test("ends as the command did where there are no criteria, and takes run's flags", async () => {
    lab.host.site('extra.test');
    const job = await runAction({ run: 'curl -fsS https://extra.test/; exit 7', flags: '--allow\n  extra.test' });
    expect(job).toMatchObject({ code: 7, stdout: expect.stringContaining('hello from extra.test') });
    expect(readdirSync(job.reports)).toEqual(['report.html', 'report.md']);
  });

  test.each([
    [{ run: 'touch started', policy: 'missing.yaml' }, 'missing.yaml'],
    [{ run: '' }, 'give the commands to run'],
    [{ run: ' \n' }, 'give the commands to run'],
  ])('fails, starts nothing and keeps nothing for the inputs %j', async (inputs, cause) => {
    const job = await runAction(inputs);
    expect(job.code).not.toBe(0);
    expect(job.stderr).toContain(cause);
    expect(existsSync(join(job.cwd, 'started'))).toBe(false);
    expect(job.reports).toBeUndefined();
  });

  test('fails where a stray word among the flags took the place of the script', async () => {
    const job = await runAction({ run: 'touch started', flags: '--observe true' });
    expect(job).toMatchObject({ code: 2, stderr: expect.stringContaining('in place of the script') });
  });

  test('reads the name of a file from a YAML block', async () => {
    const job = await runAction({ run: 'curl -fsS https://allowed.test/', policy: 'outgate.yaml\n' });
    expect(job).toMatchObject({ code: 0, stdout: expect.stringContaining('hello from allowed.test') });
  });

  test('lifts the limit on user namespaces, and puts it back', async () => {
    const job = await runAction({ run: 'false' }, 1);
    expect(job.read('sudo.log').match(/apparmor_restrict_unprivileged_userns=\d/g)).toEqual([
      'apparmor_restrict_unprivileged_userns=0',
      'apparmor_restrict_unprivileged_userns=1',
    ]);
  });

  test('keeps the command from steering the runner or later steps', async () => {
    const job = await runAction({
      run: 'echo ::error::forged; for file in $GITHUB_ENV $GITHUB_STEP_SUMMARY; do echo X=$((6*7)) >> $file || true; done',
    });
    expect(job.stdout).toMatch(/^::stop-commands::(\S+)\n::error::forged\n::\1::\n$/);
    expect(job.read('GITHUB_ENV')).toBe('');
    expect(job.read('GITHUB_STEP_SUMMARY')).not.toContain('X=42');
  });
});
