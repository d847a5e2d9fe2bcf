import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { EVIDENCE } from '../../attribution/evidence.ts';
import { loadProfile } from '../../attribution/profiles/load.ts';
import { builtInProfiles } from '../../attribution/profiles/profile.ts';
import { scratchFile } from '../support/scratch.ts';

const page = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');

test('every kind of evidence stands in the table for its strength', () => {
  const tables = page('origins')
    .split(/\| `evidence` +\|/)
    .slice(1);
  const listed = tables.map((table) =>
    [...table.split('\n\n')[0].matchAll(/^\| `(.+?)`/gm)].map(([, name]) => name).sort(),
  );
  const named = (wanted) =>
    Object.keys(EVIDENCE)
      .filter((name) => EVIDENCE[name][0] === wanted)
      .sort();
  expect(listed).toEqual(['direct', 'inferred', 'none'].map(named));
});

test('every off switch is documented', () => {
  for (const setting of builtInProfiles().flatMap(({ unasked }) => unasked.flatMap(({ off }) => off))) {
    expect(page('profiles')).toContain(`\`${setting}\``);
  }
});

test('the example profile loads', () => {
  const [, example] = /```yaml\n(.*?)```/s.exec(page('profiles'));
  expect(loadProfile(scratchFile('helpdesk.yaml', example)).unasked).toHaveLength(1);
});
