// Measures `outgate report` from the start of its process to its last byte.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../core/package-file.ts';
import { bigRunShapes, fillBigRun } from './big-run.ts';
import { type Figure, median } from './figure.ts';

const FORMATS = ['text', 'json', 'markdown', 'html'];
const ROUNDS = 3;

function secondsToReport(data: string, format: string): number {
  const started = performance.now();
  const args = [packageFile('dist/cli/main.js'), 'report', '--data', data, '--format', format];
  execFileSync(process.execPath, args, { maxBuffer: Infinity });
  return (performance.now() - started) / 1000;
}

export async function measure(): Promise<Figure[]> {
  return bigRunShapes().map(([shape, options]) => {
    const data = mkdtempSync(join(tmpdir(), 'outgate-bench-'));
    try {
      fillBigRun(data, options);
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
