import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { runCommandCriteria } from '../../report/criteria/commands.ts';
import { MEASURES } from '../../report/criteria/criterion.ts';
import { loadCriteria, parseCriteria, parseStoredCriteria } from '../../report/criteria/load.ts';
import { PROJECT } from '../support/outgate.ts';
import { until } from '../support/process.ts';
import { scratchFile } from '../support/scratch.ts';

const limit = (measure: string, max: string) => `criteria:\n  - name: It\n    measure: ${measure}\n    max: ${max}\n`;
const read = (text: string) => parseCriteria(text, 'criteria.yaml').criteria;

describe('a criteria file', () => {
  it("takes a preset's name for a host where it has its dot, or where a run has already stored it", () => {
    const text = `${limit('denied', '0')}    host: pypi`;
    expect(read(`${text}.`)[0].host).toBe('pypi');
    expect(parseStoredCriteria({ file: 'c.yaml', text }).criteria[0].host).toBe('pypi');
  });

  it('ships as an example that uses every measure', () => {
    const { criteria } = loadCriteria(join(PROJECT, 'examples/criteria.yaml'));
    expect(new Set(criteria.map((criterion) => criterion.measure)).size).toBe(Object.keys(MEASURES).length + 1);
  });

  it.each([
    ['first-model-call', ['15s', '15 s', '15 S', '15 seconds', '15000ms', '0.25 min', '"15\u00a0s"', '15,0 s'], 15_000],
    ['first-model-call', ['1m30s', '1 min 30 s', '1.5m'], 90_000],
    ['first-model-call', ['1.1s'], 1100],
    ['peak-memory', ['200MB', '200 MB', '200mb', '0.2 GB', '200 megabytes', '200,000,000 B'], 200e6],
    ['peak-memory', ['200 MiB', '200Mi'], 200 * 2 ** 20],
    ['peak-cpu', ['250%', '250 %', '2.5 cores'], 250],
    ['bytes-sent', ['1000', '1kB'], 1000],
    ['denied', ['1000', '"1000"', '1,000'], 1000],
    ['peak-memory', ['0'], 0],
  ])('reads %s as %j', (measure, spellings, max) => {
    expect(spellings.map((spelling) => read(limit(measure, spelling))[0].max)).toEqual(spellings.map(() => max));
  });

  it('means the same however it was saved or capitalised', () => {
    const text = `${limit('denied', '0')}    host: a.test\n`;
    const variants = [
      `\ufeff${text}`,
      text.replaceAll('\n', '\r\n'),
      Buffer.from(`\ufeff${text}`, 'utf16le'),
      text.replace('measure: denied', 'Measure: Denied').replace('a.test', 'https://A.test./'),
    ];
    for (const variant of variants) expect(loadCriteria(scratchFile('c.yaml', variant)).criteria).toEqual(read(text));
  });

  it.each([
    [limit('first-model-call', '15'), ':4: "15" has no unit. Write 15s'],
    [
      limit('peak-memory', '200M'),
      ':4: "200M" has a unit that is unknown or ambiguous for a size. Write 200MB or 200MiB',
    ],
    [limit('peak-memory', '15s'), ':4: "15s" has a unit that is unknown'],
    [limit('peak-memory', '1,500 MB'), ':4: 1,500 can be read in two ways'],
    [limit('peak-cpu', '2.5'), ':4: "2.5" has no unit'],
    [limit('denied', '-1'), ':4: "-1" is not a count'],
    [limit('denied', '0.5'), ':4: "0.5" is not a count'],
    [limit('denied', '1.000'), ':4: "1.000" is not a count'],
    [limit('denied', '.inf'), ':4:'],
    [limit('denied', ''), ':4: "max" is empty'],
    [limit('denyed', '0'), ':3: "measure" cannot be "denyed". Write "denied"'],
    [`${limit('denied', '0')}    orign: agent\n`, ':5: Unknown key "orign". Write "origin"'],
    [`${limit('denied', '0')}    kind: telemetry\n`, ':5: "kind" does not go with "measure: denied"'],
    [`${limit('peak-cpu', '1%')}    origin: agent\n`, ':5: "origin" does not go with "measure: peak-cpu"'],
    [`${limit('denied', '0')}    host: *.a.test\n`, ':5: YAML misreads *.a.test without quotes'],
    [`${limit('denied', '0')}    host: a.test:443\n`, ':5: A criterion counts every port of a host. Write a.test'],
    [`${limit('denied', '0')}    host: a*.b.test\n`, ':5: A criterion takes no range or partial name'],
    [`${limit('denied', '0')}    command: ls\n`, ':2: A criterion needs exactly one of'],
    [`${limit('denied', '0')}  - { name: It, command: ls }\n`, ':5: Two criteria are named "It"'],
    ['criteria:\n  - { name: It, measure: denied }\n', ':2: "max" is missing'],
    ['criteria:\n  - { name: It, command: ls, timeout: 0 }\n', ':2: "timeout" must be more than 0'],
    ['criteria:\n  - name: It\n    command: ! test -d skills\n', ':3: YAML drops a "!"'],
    [`${limit('denied', '1')}    min: 2\n`, ':5: "min" is above "max"'],
    [`exit-codes: [0, 256]\n${limit('denied', '0')}`, ':1: An exit code is at most 255'],
    [`exit-codes:\n  - 0\n  - ok\n${limit('denied', '0')}`, ':3: "ok" is not a count'],
    [`exit-codes: 0, 1\n${limit('denied', '0')}`, ':1: "0, 1" is not a count'],
    [`${limit('denied', '0')}    host: PyPI\n`, ':5: "pypi" names a preset or a category'],
    [`${limit('denied', '0')}    host: telemetry\n`, ':5: "telemetry" names a preset or a category'],
    ['criteria: [{ name: A, command: "true # sha256:0123456789ab" }]', ':1: This is a masked command'],
    ['scenario:\n  - reboot\n', ':2: "reboot" is not a step. Write restart'],
    ['scenario:\n  - restart\n', ':1: "criteria" is missing'],
    ['scenario:\n  - restart\n  - name: Up\n', ':3: "command" is missing'],
    ['scenario:\n  - { name: Up, comand: ls }\n', ':2: Unknown key "comand". Write "command"'],
    ['scenario:\n  - name: Up\n    command: ls\n    max: 15\n', ':4: "15" has no unit'],
    ['scenario:\n  - { name: Up, command: ls, max: 9s, timeout: 5s }\n', ':2: "timeout" would stop the step'],
    ['scenario:\n  - name: Up\n    command: ! ls\n', ':3: YAML drops a "!"'],
    [`${limit('denied', '0')}scenario:\n  - { name: It, command: ls }\n`, ':6: Two criteria are named "It"'],
    ['criteria: []\n', ':1: "criteria" cannot be empty'],
    ['', ':1: "criteria" is missing'],
  ])('gives file, line and cause for %j', (text, message) => {
    expect(() => read(text)).toThrow(`criteria.yaml${message}`);
  });
});

describe('a command criterion', () => {
  const run = async (command: string, timeoutMs = 30_000) =>
    (await runCommandCriteria([{ name: 'It', command, timeoutMs }]))[0];

  it('keeps the exit code and the end of the output', async () => {
    const { exitCode, output } = await run('seq 100000; echo why; exit 3');
    expect(exitCode).toBe(3);
    expect(output).toMatch(/100000\nwhy$/);
    expect(output.length).toBeLessThanOrEqual(2000);
  });

  it.each([
    ['holds a null byte', 'a\0b', 'null bytes'],
    ['is too long for the system', `: ${'x'.repeat(3_000_000)}`, 'E2BIG'],
  ])('that %s has no exit code, and names the cause', async (_, command, cause) => {
    const listeners = process.listenerCount('SIGHUP');
    const { exitCode, output } = await run(command);
    expect([exitCode, output, process.listenerCount('SIGHUP')]).toEqual([
      null,
      expect.stringContaining(cause),
      listeners,
    ]);
  });

  it.each([
    ['a named value', 'echo API_TOKEN=hunter2'],
    ['a URL', 'echo "fatal: cannot reach https://me:hunter2@git.test/x" >&2'],
    ['a header', 'echo "> Authorization: Bearer hunter2"'],
    ['a private key', "printf '%s\\n' '-----BEGIN EC PRIVATE KEY-----' hunter2 '-----END EC PRIVATE KEY-----'"],
    ['a value whose name is cut off', 'printf password=; yes hunter2 | head -n 5000 | tr "\\n" -; echo'],
  ])('masks the secret in %s, and keeps the rest', async (_, command) => {
    const { output } = await run(`${command}; echo "it can't be done" >&2`);
    expect(output).not.toContain('hunter2');
    expect(output).toContain("it can't be done");
  });

  it('is stopped at its timeout, with all that it started', async () => {
    const { exitCode, output } = await run('sleep 100 & echo $!; wait', 1000);
    expect(exitCode).toBeNull();
    expect(output).toContain('Stopped at its timeout');
    const isGone = async () => (await run(`ps -o stat= -p ${Number.parseInt(output, 10)} | grep -v Z`)).exitCode === 1;
    expect(await until(isGone)).toBe(true);
  });

  it('waits neither for input nor for a child left in the background', async () => {
    const { exitCode, output } = await run('cat; sleep 100 & echo $!');
    process.kill(Number(output));
    expect(exitCode).toBe(0);
  });
});
