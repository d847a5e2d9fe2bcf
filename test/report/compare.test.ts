import { describe, expect, it } from 'vitest';
import { comparedRun } from '../../report/compare/compare.ts';
import { comparisonHtml, comparisonMarkdown, comparisonText } from '../../report/compare/formats.ts';
import { comparisonTable } from '../../report/compare/table.ts';
import { parseCriteria } from '../../report/criteria/load.ts';
import { fixed, POC, record, SERVICE, SERVICE_TRAFFIC, WORK } from './sample-runs.ts';

const threeRuns = () => ({
  runs: [
    record(SERVICE_TRAFFIC, { ...SERVICE, name: 'as-shipped' }),
    record(WORK, { ...POC, name: 'hungry', peakMemoryBytes: 250e6 }),
    record(WORK, { ...POC, name: 'crashed', exitCode: 1 }),
  ].map(({ read }) => read(comparedRun)),
});

describe('compare', () => {
  it('has a column for each run, and a row for each criterion and measure', () => {
    const { columns, groups, notes } = comparisonTable(threeRuns());
    const rows = Object.fromEntries(groups.flatMap(({ rows }) => rows.map(({ label, cells }) => [label, cells])));
    expect(columns.map(({ title }) => title)).toEqual(['as-shipped', 'hungry', 'crashed']);
    expect(rows).toMatchObject({
      Verdict: [{ status: 'partial' }, { status: 'failed' }, { status: 'inconclusive', detail: 'exit code 1' }],
      Memory: [
        { status: 'held', text: '143 MB', detail: 'max 200 MB, 57 MB to spare' },
        { status: 'failed', text: '250 MB', detail: 'max 200 MB, 50 MB over' },
        { status: 'inconclusive' },
      ],
      'Cold reply': [{ text: '14.8 s, narrow' }, { text: 'not a criterion' }, { text: 'not a criterion' }],
      'Refusals of the runtime': [{ text: '26' }, { text: '0' }, { text: '0' }],
      'Unasked hosts': [{ detail: expect.stringContaining('pypi.org') }, { text: '0' }, { text: '0' }],
      Tokens: [{ text: '4,400' }, { text: 'not measured' }, { text: 'not measured' }],
      'Memory at rest': [{ text: '120 MB' }, { text: 'not measured' }, { text: 'not measured' }],
    });
    expect(notes).toContainEqual(expect.stringMatching(/^crashed: .*exit code 1/));
  });

  it('says where a run had more unasked hosts than its findings list', () => {
    const hosts = Array.from({ length: 40 }, (_, index) => ({ host: `h${index}.odd.test`, origin: 'runtime' }));
    expect(comparisonText({ runs: [record(hosts).read(comparedRun)] })).toMatch(/Unasked hosts +at least 32/);
  });

  it('shows that table in every format', () => {
    const comparison = threeRuns();
    expect(comparisonText(comparison)).toMatch(/^ +Memory +held: 143 MB +failed: 250 MB +inconclusive: 143 MB$/m);
    expect(comparisonMarkdown(comparison)).toContain(
      '| Memory | **held**: 143 MB (max 200 MB, 57 MB to spare) | **failed**',
    );
    expect(comparisonHtml(comparison)).toContain(
      '<span class="pill">failed</span> 250 MB<small>max 200 MB, 50 MB over',
    );
  });

  it('grades every run by one file, whose commands count by their stored results', () => {
    const { text } = fixed(
      '{ name: No skill created, command: test ! -d skills }',
      '{ name: New, command: "true" }',
    ).criteria;
    const { verdict, criteria } = record(WORK, POC).read((reader) =>
      comparedRun(reader, parseCriteria(text, 'mine.yaml')),
    );
    expect([verdict.criteriaFixed, ...criteria.map(({ status }) => status)]).toEqual([
      'afterwards',
      'held',
      'inconclusive',
    ]);
  });
});
