// Whatever the agent wrote is still text after a real parser of each format has read it.
import fc from 'fast-check';
import type { Browser } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { launchChromium } from '../../bench/browser.ts';
import { printableJson } from '../../core/text/printable.ts';
import { comparedRun } from '../../report/compare/compare.ts';
import { comparisonHtml, comparisonMarkdown, comparisonText } from '../../report/compare/formats.ts';
import { diffRuns } from '../../report/diff/diff.ts';
import { closingSummary } from '../../report/formats/closing-summary.ts';
import { renderDiff } from '../../report/formats/diff-text.ts';
import { renderHtml } from '../../report/formats/html.ts';
import { renderJunit } from '../../report/formats/junit.ts';
import { renderMarkdown } from '../../report/formats/markdown.ts';
import { renderText } from '../../report/formats/text.ts';
import { Store } from '../../store/store.ts';
import { accessibilityFaults } from '../dashboard/browser.ts';
import { needs, program } from '../support/needs.ts';
import { exec, succeed } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';
import { allowed, at, fixed, iso, POC, record, storedCall, UNASKED, WORK } from './sample-runs.ts';

const PIECES = [
  ...[
    '<script>window.ran=1</script>',
    '<img src=x onerror=window.ran=1>',
    '"><b>',
    "'",
    '</style>',
    '</title>',
    ']]>',
    '<!--',
    '&lt;',
  ],
  ...[
    '[a](https://evil.test)',
    '![a](x)',
    'https://evil.test',
    'www.evil.test',
    'a@evil.test',
    '**b**',
    '_b_',
    '~~b~~',
    '[^1]',
  ],
  ...['`', '``', '```', '|', '\\', '\\|', ' ', '    ', '# ', '- ', '1. ', '> ', '---', '\n', '\r\n'],
  ...['\x1b[2J', '\x1b]0;title\x07', '\x9b2J', '\u202e', '\u2028', '\0', '\uffff', '\u{e0041}'],
];
const HOSTILE = `ok${PIECES.join('')}`;

function runWith(text: string) {
  const finding = {
    ...{
      key: 'k',
      kind: 'telemetry',
      origin: 'agent',
      severity: 'low',
      count: 1,
      passed: 0,
      firstAt: iso(0),
      lastAt: iso(1),
    },
    ...{ hosts: [text], summary: text, fix: text, evidence: [text], story: { title: `x${text}x`, summary: text } },
  };
  const tool = { name: text, turn: text, session: text };
  const [name, command] = [`x${text}x`, 'false'];
  return record(
    [
      { host: `x${text}`, tool },
      allowed(`y${text}`, { ended: 'unreachable', package: { ecosystem: 'npm', name: `x${text}`, version: text } }),
    ],
    {
      ...{
        name: `x${text}`,
        command: `x${text}`,
        profile: undefined,
        policyPath: `x${text}`,
        notes: [`x${text}`],
        findings: [finding],
        modelCalls: [storedCall(0, 1, { model: `x${text}`, tools: [text] })],
        toolCalls: [{ id: 'c', name: `x${text}`, modelCall: 0, hosts: [], startedAt: at(1) }],
      },
      ...fixed(printableJson({ name, command })),
      commandResults: [{ name, command, exitCode: 1, output: `x${text}` }],
    },
  );
}

const tagsOf = (html: string) => html.match(/<\/?\w+|<!--/g).filter((tag) => !tag.endsWith('code'));

describe('on a terminal', () => {
  it('no control or format character is left, in any view', async () => {
    const run = runWith(HOSTILE);
    const reader = new Store(run.data).open(run.id);
    const diff = record([]).read((empty) => diffRuns(empty, reader));
    const views = [
      renderText(run.report()),
      renderDiff(diff),
      comparisonText({ runs: [run.read(comparedRun)] }),
      printableJson(run.report(), 2),
      await closingSummary(reader),
    ];
    reader.close();
    for (const view of views) {
      expect(view).toContain('onerror');
      expect(view.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\p{Cf}\p{Zl}]/u);
    }
    expect(JSON.parse(views[3])).toEqual(JSON.parse(JSON.stringify(run.report())));
  });

  it('a line break cannot forge a line', () => {
    expect(renderText(runWith('\nHELD\n').report())).not.toMatch(/^\s*HELD/m);
  });

  it('prose wraps to the window, but never inside a setting', () => {
    const text = renderText(record([...UNASKED, ...WORK], POC).report(), { isTTY: true, columns: 60 });
    const findings = text.slice(text.indexOf('\nFindings'), text.indexOf('Agent against runtime'));
    expect(Math.max(...findings.split('\n').map((line) => line.length))).toBeLessThanOrEqual(60);
    expect(findings).toContain('`security.allow_lazy_installs: false`');
  });
});

describe.runIf(needs('cmark-gfm'))('in Markdown', () => {
  const extensions = ['table', 'autolink', 'strikethrough', 'footnotes'].flatMap((name) => ['--extension', name]);
  const markdownOf = (run) =>
    `${renderMarkdown(run.report())}\n${comparisonMarkdown({ runs: [run.read(comparedRun)] })}`;
  const render = (text: string) =>
    succeed(exec([program('cmark-gfm'), '--unsafe', ...extensions], { input: markdownOf(runWith(text)) }));

  it('no text adds or removes an element', async () => {
    const plain = tagsOf(await render('plain'));
    const text = fc
      .array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 5 })
      .map((pieces) => `${pieces.join('')}z`);
    const property = fc.asyncProperty(
      text,
      async (hostile) => void expect(tagsOf(await render(hostile))).toEqual(plain),
    );
    await fc.assert(property, { seed: 5, numRuns: 60, examples: [[HOSTILE]] });
  });
});

describe.runIf(needs('python3'))('in JUnit XML', () => {
  it('an XML parser reads the name back', async () => {
    const script = `import sys, xml.etree.ElementTree as E
root = E.parse(sys.stdin.buffer).getroot()
print(*[element.tag for element in root.iter() if element.tag != "property"], root.find(".//testcase").get("name"))`;
    const input = renderJunit(runWith(HOSTILE).report(), ['held']);
    expect(await succeed(exec([program('python3'), '-c', script], { input }))).toContain(
      'testsuites testsuite properties testcase failure system-out xok<script>window.ran=1</script>',
    );
  });
});

describe.runIf(needs('chromium', 'pdftotext'))('the HTML report in Chromium', () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium(program('chromium'));
  });
  afterAll(() => browser?.close());

  async function open(html) {
    // Without its content policy, so that the escaping is tested by itself.
    const page = await browser.newPage({ bypassCSP: true });
    const requests = [];
    page.on('request', (request) => requests.push(request.url()));
    await page.goto(`file://${scratchFile('report.html', html)}`);
    return { page, requests, tags: await page.$$eval('*', (elements) => elements.map(({ localName }) => localName)) };
  }

  it.each([
    ['report', (run) => renderHtml(run.report())],
    ['comparison', (run) => comparisonHtml({ runs: [run.read(comparedRun)] })],
  ])('a %s runs nothing, fetches nothing and gains no element', async (_, render) => {
    const [plain, { page, requests, tags }] = [
      await open(render(runWith('plain'))),
      await open(render(runWith(HOSTILE))),
    ];
    expect(tags.filter((tag) => tag !== 'code')).toEqual(plain.tags.filter((tag) => tag !== 'code'));
    expect([await page.evaluate('window.ran'), requests.length]).toEqual([undefined, 1]);
    expect(await page.textContent('h1')).toContain('<script>window.ran=1</script>');
  });

  it('a comparison is accessible, and prints its table on one page', async () => {
    const runs = ['a', 'b', 'c'].map((name) => record([...UNASKED, ...WORK], { ...POC, name }).read(comparedRun));
    const { page } = await open(comparisonHtml({ runs }));
    expect(await accessibilityFaults(page)).toEqual([]);
    const pdf = scratchFile('runs.pdf', await page.pdf({ format: 'A4' }));
    expect((await succeed(exec([program('pdftotext'), pdf, '-']))).split('\f')[0]).toContain('Peak CPU');
  });

  it('is accessible, fits a phone, and prints with its verdict on the first page', async () => {
    const { page } = await open(renderHtml(record([...UNASKED, ...WORK], POC).report()));
    expect(await accessibilityFaults(page)).toEqual([]);
    const pdf = scratchFile('report.pdf', await page.pdf({ format: 'A4' }));
    const pages = (await succeed(exec([program('pdftotext'), pdf, '-']))).split('\f');
    expect(pages[0]).toContain('Held for the agent, not for the product');
    expect(pages.join()).toContain('First model call, 14 s');
    await page.setViewportSize({ width: 390, height: 800 });
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(390);
  });
});
