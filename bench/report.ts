// The whole command, from the start of its process to its last byte.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../core/package-file.ts';
import { readText } from '../policy/files/text-file.ts';
import { fillBigRun } from './big-run.ts';
import { type Figure, median } from './figure.ts';

const FORMATS = ['text', 'json', 'markdown', 'html'];
const ROUNDS = 3;
const SHAPES = { '2,000 hosts': false, 'every refused name different': true };

function secondsToReport(data: string, format: string): number {
  const started = performance.now();
  const args = [packageFile('dist/cli/main.js'), 'report', '--data', data, '--format', format];
  execFileSync(process.execPath, args, { maxBuffer: Infinity });
  return (performance.now() - started) / 1000;
}

export async function measure(): Promise<Figure[]> {
  const criteria = { file: 'criteria.yaml', text: readText(packageFile('examples/criteria.yaml')) };
  return Object.entries(SHAPES).map(([shape, distinctNames]) => {
    const data = mkdtempSync(join(tmpdir(), 'outgate-bench-'));
    try {
      fillBigRun(data, { distinctNames, run: { criteria } });
      const times = FORMATS.map((format) =>
        median(Array.from({ length: ROUNDS }, () => secondsToReport(data, format))),
      );
      return {
        name: `Report over a million events, ${shape}`,
        value: Math.max(...times),
        unit: 's',
        target: { atMost: 2 },
        detail: `the slowest of ${FORMATS.map((format, index) => `${format} ${times[index]?.toFixed(2)}`).join(', ')}`,
      };
    } finally {
      rmSync(data, { recursive: true, force: true });
    }
  });
}
