import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { minVersion, satisfies } from 'semver';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/outgate.ts';
import { shipped } from './checkout.ts';

const manifest = JSON.parse(shipped('package.json'));
const locked = Object.entries(JSON.parse(shipped('package-lock.json')).packages);

test('every dependency admits the oldest Node that outgate does', () => {
  const oldest = minVersion(manifest.engines.node);
  const tooNew = locked.filter(([, { engines }]) => engines?.node && !satisfies(oldest, engines.node));
  expect(locked.length).toBeGreaterThan(Object.keys(manifest.dependencies).length);
  expect(tooNew.map(([path]) => path)).toEqual([]);
});

test('no version is held by an override, which an installed package ignores', () => {
  expect(manifest).not.toHaveProperty('overrides');
});

test('each script that Node runs from dist/ is one compiled source file, so no library is bundled', () => {
  const built = readdirSync(join(PROJECT, 'dist'), { recursive: true }).map(String);
  const scripts = built.filter((file) => file.endsWith('.js') && !file.startsWith('dashboard/page'));
  expect(scripts).toContain('cli/main.js');
  for (const file of scripts) expect(shipped(file.replace(/js$/, 'ts')), file).toBeDefined();
  expect(shipped('dist/cli/main.js')).toContain("from 'commander'");
});
