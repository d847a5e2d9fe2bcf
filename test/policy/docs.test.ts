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
import { scratch } from '../support/scratch.ts';
import { errorOf, httpRequest, runCommand } from './asking.ts';

const page = ['policy', 'request-rules'].map((name) => readFileSync(packageFile(`docs/${name}.md`), 'utf8')).join('\n');
const blocks = (language) =>
  [...page.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, 'g'))].map(([, text]) => text);
const fitsSchema = new Ajv({ allowUnionTypes: true }).compile(
  JSON.parse(readFileSync(packageFile('policy.schema.json'), 'utf8')),
);

const spansOf = (cell) => [...cell.matchAll(/`(.+?)`/g)].map(([, code]) => code);

/** The cells of the table with this first heading. */
function rowsOf(heading) {
  const [table] = page.slice(page.search(new RegExp(`^\\| ${heading} +\\|`, 'm'))).split('\n\n');
  return table
    .split('\n')
    .slice(2)
    .map((row) =>
      row
        .slice(2, -2)
        .split(' | ')
        .map((cell) => cell.trim()),
    );
}

const codeIn = (heading, column) => rowsOf(heading).flatMap((cells) => spansOf(cells[column - 1]));

test.each(blocks('yaml'))('example %# loads, fits the JSON Schema and gets no diagnostic', async (text) => {
  const lists = [...text.matchAll(/file: ([\w.-]+)/g)].map(([, name], index) => [name, `listed${index}.test`]);
  const folder = scratch({ 'outgate.yaml': text, ...Object.fromEntries(lists) });
  const loaded = await loadPolicy({ policy: join(folder, 'outgate.yaml'), allow: ['any.test'], withoutSecrets: true });
  expect(lintPolicy(loaded)).toEqual([]);
  expect(fitsSchema(parse(text))).toBe(true);
});

test.each(blocks('console'))('explain prints what example %# shows', async (block) => {
  const [command, ...output] = block.split('\n');
  const cwd = scratch({ 'outgate.yaml': blocks('yaml').findLast((text) => page.indexOf(text) < page.indexOf(block)) });
  expect((await runCommand(command.split(' ').slice(2), { cwd })).stdout).toBe(output.join('\n'));
});

const passes = (rules, path) => parsePolicy(rules).decide(httpRequest(`GET https://a.test${path}`)).verdict === 'allow';
const allowing = (pattern) => `allow: [{ host: a.test, paths: ["${pattern}"] }]`;

test.each(rowsOf('Pattern'))('%s fits %s, and not %s', (pattern, fitting, others) => {
  const paths = [...spansOf(fitting), ...spansOf(others)];
  expect(paths.filter((path) => passes(allowing(spansOf(pattern)), path))).toEqual(spansOf(fitting));
});

test.each(rowsOf('Request'))('%s under allow: %s, and under deny: %s', (paths, ...expected) => {
  const policies = [allowing('/public/**'), 'allow: [a.test]\ndeny: [{ host: a.test, paths: [/admin/**] }]'];
  for (const path of spansOf(paths)) {
    expect(policies.map((rules) => (passes(rules, path) ? 'passes' : 'refused'))).toEqual(expected);
  }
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
