import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import { expect, test } from 'vitest';
import { packageFile } from '../core/package-file.ts';

/** From the top down. A folder imports only from rows below its own, never from its neighbours in a row. */
const LAYERS = [
  ['cli'],
  ['demo'],
  ['dashboard', 'evidence'],
  ['report'],
  ['findings'],
  ['proxy', 'dns'],
  ['sandbox'],
  ['gate'],
  ['attribution', 'resolver'],
  ['store', 'log', 'metrics'],
  ['policy'],
  ['net'],
  ['linux'],
  ['core'],
];
const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*['`](\.[^'`]*)['`]/g;

const root = packageFile('.');
const depthOf = (folder) => LAYERS.findIndex((row) => row.includes(folder));

function importsOf(folder) {
  const entries = existsSync(join(root, folder)) ? readdirSync(join(root, folder), { recursive: true }) : [];
  const files = entries.filter((file) => /\.tsx?$/.test(file));
  return files.flatMap((name) => {
    const file = join(root, folder, name);
    const targets = [...readFileSync(file, 'utf8').matchAll(RELATIVE_IMPORT)];
    return targets.map(([, path]) => ({
      file: relative(root, file),
      target: relative(root, join(dirname(file), path)),
    }));
  });
}

test.each(LAYERS.flat())('%s/ imports only from below', (folder) => {
  const upward = importsOf(folder).filter(({ target }) => {
    const [other] = target.split(sep);
    return other !== folder && depthOf(other) <= depthOf(folder);
  });
  expect(upward).toEqual([]);
});

test('every compiled folder of the product has its layer', () => {
  const { include } = JSON.parse(readFileSync(join(root, 'tsconfig.json'), 'utf8'));
  expect(include.filter((folder) => folder !== 'bench').sort()).toEqual(LAYERS.flat().sort());
});
