import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runFlags } from '../../cli/run/flags.ts';
import { ownCode } from '../../cli/run/plan.ts';
import { scratch } from '../support/scratch.ts';

test.each([
  ['a global install', 'lib/node_modules/outgate', 'work', 'lib/node_modules/outgate/dist'],
  ['a checkout elsewhere', 'checkout', 'work', 'checkout/dist'],
  ['a checkout that holds the working folder', 'checkout', 'checkout/docs', 'checkout/dist'],
  ['a global install below the working folder', 'lib/node_modules/outgate', '.', 'lib/node_modules/outgate/dist'],
  ["npx's cache", 'npx/node_modules/outgate', 'work', 'npx/node_modules'],
  ['a dependency of the project', 'work/node_modules/outgate', 'work/src', undefined],
  ['a dependency under pnpm', 'work/node_modules/.pnpm/outgate/node_modules/outgate', 'work', undefined],
  ['a dependency of a workspace', 'work/app/node_modules/outgate', 'work', undefined],
])("outgate's own code, as %s", (_, root, workingFolder, readOnly) => {
  const top = scratch({ 'lib/node_modules/outgate/node_modules/koffi/x': '', 'checkout/node_modules/koffi/x': '' });
  const paths = ownCode(join(top, root), join(top, workingFolder));
  if (readOnly) expect(paths).toContain(join(top, readOnly));
  else expect(paths).toEqual([]);
});

const publish = (text: string) =>
  runFlags()
    .find((option) => option.name() === 'publish')
    .parseArg(text, []);

test('--publish takes ports, ranges and auto, as people type them', () => {
  expect(publish('8080, 40000 – 40100,AUTO').map(({ first, last }) => [first, last])).toEqual([
    [8080, 8080],
    [40_000, 40_100],
    [1, 65_535],
  ]);
});

test.each(['0', '9-3', '1-2-3', '80-', '8080:80', '1-70000'])('--publish %s says what to write', (text) => {
  expect(() => publish(text)).toThrow('a range such as 40000-40100, or auto');
});
