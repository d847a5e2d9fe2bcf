import { createHash } from 'node:crypto';
import { describe, expect, it } from 'vitest';
import { recordOf } from '../../evidence/export.ts';
import { runCommandCriteria } from '../../report/criteria/commands.ts';
import { storedForm } from '../../report/criteria/criterion.ts';
import { parseCriteria } from '../../report/criteria/load.ts';
import { diffRuns } from '../../report/diff/diff.ts';
import { judgeRun } from '../../report/report.ts';
import { allowed, record } from './sample-runs.ts';

const withCommand = (command: string) =>
  `# The key is sk-ant-api03-SECRET0123456789abc\ncriteria:\n  - name: "Check #1"\n    command: ${command}\n  - { name: B, measure: denied, max: 0 }\n`;

async function runWith(text: string) {
  const file = parseCriteria(text, 'c.yaml');
  const facts = { criteria: storedForm(file), commandResults: await runCommandCriteria(file.criteria) };
  return { file, facts, ...record([allowed('a.test')], facts) };
}

describe('a secret in a criteria file', () => {
  it.each([
    ['plain', 'API_TOKEN=SECRET1 true'],
    ['quoted', `'true curl -H "Authorization: Bearer SECRET1" https://me:SECRET2@a.test/?key=SECRET3'`],
    ['in a block', '|\n      # Logs in.\n      export PASSWORD=SECRET1\n      true\n'],
    ['under an anchor', '&login API_TOKEN=SECRET1 true\n  - { name: Again, command: *login }'],
    ['beside a comment', 'API_TOKEN=SECRET1 true # or password=SECRET2'],
  ])('is not stored, and the run is graded as written: %s', async (_, command) => {
    for (const text of [withCommand(command), withCommand(command).replaceAll('\n', '\r\n')]) {
      const { file, facts, read } = await runWith(text);
      expect(JSON.stringify(facts)).not.toContain('SECRET');
      for (const supplied of [undefined, file]) {
        const { verdict, criteria } = read((reader) => judgeRun(reader, supplied));
        expect(verdict).toMatchObject({ status: 'held', criteriaFixed: 'beforehand' });
        expect(verdict.qualifications[0]).toContain(file.digest);
        expect(criteria[0].subject).toContain('true');
      }
    }
  });

  it('still tells two commands apart that differ only under the mask', async () => {
    const asking = (prompt: string) => runWith(withCommand(`true curl -d ${prompt} a.test`));
    const [hard, easy] = [await asking('hard'), await asking('easy')];
    expect(hard.read((reader) => judgeRun(reader, easy.file)).verdict).toMatchObject({
      status: 'inconclusive',
      criteriaFixed: 'afterwards',
    });
    const { regressions } = hard.read((before) => easy.read((after) => diffRuns(before, after)));
    expect(regressions).toEqual(['The criterion “Check #1” was redefined.']);
  });

  it('is not exported from a run that stored it in clear', () => {
    const command = 'API_TOKEN=SECRET1 true';
    const criteria = { file: 'c.yaml', text: withCommand(command) };
    const commandResults = [{ name: 'Check #1', command, exitCode: 0, output: '' }];
    const exported = record([allowed('a.test')], { criteria, commandResults }).read(recordOf);
    expect(exported.verdict.status).toBe('held');
    expect(JSON.stringify(exported)).not.toContain('SECRET');
  });
});

it('a criteria file with no secret is stored as it is, with the start of its SHA-256', () => {
  const text =
    "# Agreed on Monday; it's final.\ncriteria:\n  - name: A\n    command: |\n      # Look.\n      test -d a\n";
  const digest = createHash('sha256').update(text).digest('hex').slice(0, 12);
  expect(storedForm(parseCriteria(text, 'c.yaml'))).toEqual({ file: 'c.yaml', text, digest });
});
