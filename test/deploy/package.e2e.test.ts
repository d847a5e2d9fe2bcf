// The package as users get it: packed or cloned, installed far from this checkout, with no development dependency.
import { readdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { SYSTEM_PATH } from '../../scripts/programs.mjs';
import { useLab } from '../support/lab.ts';
import { needs, program } from '../support/needs.ts';
import { jsonLines, succeed } from '../support/process.ts';
import { npmSettings, serveRegistry } from '../support/registry.ts';
import { scratch } from '../support/scratch.ts';
import { freshCheckout } from './checkout.ts';

const NODES = ['node20', 'node22', 'node24'];
const INSTALL_MS = 600_000;

describe.runIf(needs('lab', 'git', 'curl', ...NODES))('the package', () => {
  const lab = useLab();
  const folders = { tarball: scratch(), git: scratch() };

  beforeAll(async () => {
    lab.host.site('allowed.test');
    const env = npmSettings(serveRegistry(lab.host));
    const sh = (cwd: string, script: string) => succeed(lab.exec(['sh', '-ec', script], { cwd, env }));
    const checkout = freshCheckout();
    await sh(checkout, 'git init -q; git add .; git -c user.name=test -c user.email=test@example.test commit -qm all');
    // This is what `npm start` does first on a fresh clone.
    await sh(checkout, 'node scripts/bootstrap.mjs; npm pack');
    await sh(
      folders.tarball,
      `npm install --global --ignore-scripts --engine-strict --prefix . ${checkout}/outgate-*.tgz`,
    );
    await sh(folders.git, `npm install --prefix . git+file://${checkout}; ln -s node_modules/.bin bin`);
  }, INSTALL_MS);

  test('holds no test, source or benchmark', () => {
    const files = readdirSync(join(folders.tarball, 'lib/node_modules/outgate'), { recursive: true });
    const own = files.map(String).filter((file) => !file.startsWith('node_modules'));
    expect(own).toContain('policy.schema.json');
    expect(own.filter((file) => /\.tsx?$|^(dist\/)?(test|bench)\b/.test(file))).toEqual([]);
  });

  describe.each(Object.keys(folders).flatMap((source) => NODES.map((node) => [source, node])))(
    'from %s on %s',
    (source, node) => {
      const options = () => ({
        asUser: true,
        env: {
          PATH: [join(folders[source], 'bin'), dirname(program(node)), ...SYSTEM_PATH].join(':'),
          XDG_STATE_HOME: scratch(),
        },
      });

      test('serves, stores and shows the dashboard', async () => {
        const user = options();
        expect(await succeed(lab.exec(['node', '--version'], user))).toContain(`v${node.slice(-2)}.`);
        const outgate = lab.spawn(['outgate', 'serve', '--allow', 'allowed.test'], user);
        await outgate.waitFor(/"msg":"listening"/);
        const visit = (url: string) => lab.exec(['curl', '-fsS', '--proxy', '127.0.0.1:3128', url]);
        expect(await succeed(visit('https://allowed.test/'))).toBe('hello from allowed.test\n');
        expect(await succeed(visit('http://allowed.test/'))).toBe('hello from allowed.test\n');
        expect((await visit('https://refused.test/')).stderr).toContain('403');

        const admin = (path: string) => lab.fetch(new URL(path, 'http://127.0.0.1:3129/').href);
        const [, script] = (await (await admin('/')).text()).match(/<script[^>]* src="([^"]+)"/);
        expect((await admin(script)).headers.get('content-type')).toContain('javascript');
        await expect
          .poll(async () => (await (await admin('/api/runs/latest/report')).json()).destinations)
          .toContainEqual(expect.objectContaining({ host: 'refused.test', verdict: 'deny' }));
        expect(await outgate.stop()).toMatchObject({ code: 0, stderr: '' });
      });

      test('sandboxes', async () => {
        const user = options();
        const script = 'curl -fsS https://allowed.test/; curl -fsS https://refused.test/';
        const run = ['outgate', 'run', '--transparent', '--allow', 'allowed.test', '--', 'sh', '-c', script];
        expect(await lab.exec(run, user)).toMatchObject({ stdout: 'hello from allowed.test\n', code: 6 });
        const events = jsonLines(await succeed(lab.exec(['outgate', 'events', '--json'], user)));
        expect(events).toContainEqual(expect.objectContaining({ host: 'refused.test', verdict: 'deny' }));
      });
    },
  );
});
