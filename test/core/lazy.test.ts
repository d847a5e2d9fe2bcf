import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { lazy, loadEverything } from '../../core/lazy.ts';
import { packageFile } from '../../core/package-file.ts';

test('loads once and no sooner than it must, and loadEverything reaches what a loaded module puts off', async () => {
  const inner = vi.fn();
  const outer = vi.fn(async () => lazy(inner));
  const get = lazy(outer);
  expect(outer).not.toHaveBeenCalled();
  await loadEverything();
  expect(inner).toHaveBeenCalledOnce();
  (await get())();
  expect([outer.mock.calls.length, inner.mock.calls.length]).toEqual([1, 1]);
});

test('the code that serves a run loads nothing late, except through lazy', () => {
  // The policy is loaded before any command starts.
  const files = ['attribution', 'dns', 'findings', 'gate', 'net', 'policy', 'proxy', 'report', 'resolver', 'store']
    .flatMap((folder) => readdirSync(packageFile(folder), { recursive: true }).map((name) => join(folder, name)))
    .filter((file) => file.endsWith('.ts') && file !== 'policy/load.ts');
  const late = files.filter((file) =>
    /(?<!lazy\(\s*\(\) =>\s*|typeof )(\bimport\('(?!node:)|createRequire\()/.test(
      readFileSync(packageFile(file), 'utf8'),
    ),
  );
  expect(late).toEqual([]);
});
