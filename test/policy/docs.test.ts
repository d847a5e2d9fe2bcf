import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { packageFile } from '../../core/package-file.ts';
import { builtInEntries } from '../../policy/catalog.ts';
import { lintPolicy } from '../../policy/lint/lint.ts';
import { loadPolicy } from '../../policy/load.ts';
import { parsePolicy } from '../../policy/parse.ts';
import { PRESETS } from '../../policy/rules/presets.ts';
import { outgate } from '../support/outgate.ts';
import { scratch } from '../support/scratch.ts';
import { errorOf } from './asking.ts';

const page = readFileSync(packageFile('docs/policy.md'), 'utf8');
const blocks = (language) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, 'g'))].map(([, text]) => text);
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(
  JSON.parse(readFileSync(packageFile('policy.schema.json'), 'utf8')),
);

/** The code spans in one column of the table with this heading. */
function codeIn(heading, column) {
  const rows = page
    .slice(page.search(new RegExp(`^\\| ${heading} +\\|`, 'm')))
    .split('\n\n')[0]
    .split('\n');
  return rows.flatMap((row) => [...row.split('|')[column].matchAll(/`(.+?)`/g)].map(([, code]) => code));
}

test.each(blocks('yaml'))('example %# loads, fits the JSON Schema and gets no diagnostic', async (text) => {
  const lists = [...text.matchAll(/file: (\S+)/g)].map(([, name], index) => [name, `listed${index}.test`]);
  const folder = scratch({ 'outgate.yaml': text, ...Object.fromEntries(lists) });
  const loaded = await loadPolicy({ policy: join(folder, 'outgate.yaml'), allow: ['any.test'], withoutSecrets: true });
  expect(lintPolicy(loaded)).toEqual([]);
  expect(fitsSchema(parse(text))).toBe(true);
});

test('explain prints what the page shows', async () => {
  const [command, ...output] = blocks('console')[0].split('\n');
  const cwd = scratch({ 'outgate.yaml': blocks('yaml')[0] });
  expect((await outgate(command.split(' ').slice(2), { cwd })).stdout).toBe(output.join('\n'));
});

test.each(codeIn('Rule', 1))('%s is a rule', (rule) => expect(() => parsePolicy(`allow:\n  - ${rule}`)).not.toThrow());

test.each(codeIn('Written', 1))('%s is a mistake', (rule) => expect(errorOf(`allow:\n  - ${rule}`)).toMatch(/:2: /));

test('the page has every preset, and the number of resolver operators', () => {
  expect(codeIn('Kind', 2).sort()).toEqual([...PRESETS.keys()].sort());
  const resolvers = builtInEntries().filter(({ category }) => category === 'encrypted-dns');
  expect(new Set(resolvers.map(({ operator }) => operator)).size).toBeGreaterThan(
    Number(/over (\d+) operators/.exec(page)[1]),
  );
});
