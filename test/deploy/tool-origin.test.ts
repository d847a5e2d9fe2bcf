import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { builtInProfiles } from '../../attribution/profiles/profile.ts';
import { PROJECT } from '../support/outgate.ts';
import { exec, succeed } from '../support/process.ts';
import { shipped } from './checkout.ts';

const { environment } = parse(shipped('docker-compose.yml')).services.agent;

const variable = (sign: string) => Object.fromEntries([sign.includes('=') ? sign.split('=') : [sign, 'set']]);

function proxyOfShell(env: object, script = '') {
  const BASH_ENV = join(PROJECT, 'deploy/tool-origin.sh');
  const argv = ['bash', '-uc', `${script}\nprintf %s "$HTTPS_PROXY"`];
  return succeed(
    exec(argv, { env: { ...environment, BASH_ENV, HTTPS_PROXY: 'runtime', TOOL_PROXY: 'agent', ...env } }),
  );
}

test.each(builtInProfiles())('tool-origin.sh agrees with the profile of $title', async ({ tools, helpers }) => {
  for (const { env, unless } of tools.filter((sign) => sign.env)) {
    expect(await proxyOfShell(variable(env)), env).toBe('agent');
    if (unless) expect(await proxyOfShell({ ...variable(env), ...variable(unless) }), unless).toBe('runtime');
  }
  for (const { env } of helpers.filter((sign) => sign.env)) {
    expect(await proxyOfShell(variable(env)), env).toBe('runtime');
  }
});

test("tool-origin.sh knows Hermes's terminal by its script, and leaves other shells alone", async () => {
  expect(await proxyOfShell({}, '__hermes_ec=$?')).toBe('agent');
  expect(await proxyOfShell({})).toBe('runtime');
});
