// What the sandbox costs: the time around a command that does nothing, and the time that a refusal takes inside.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { packageFile } from '../core/package-file.ts';
import { type Figure, median } from './figure.ts';

const STARTS = 11;
const REFUSALS = 21;
const POLICY = 'allow:\n  - api.test\n  - preset: pypi\n';

/** Prints the milliseconds from each connect to its reset. A client that sends nothing is the slowest to be refused. */
const refusedClient = (firstBytes: string): string => `(async () => {
  for (let tries = 0; tries < ${REFUSALS}; tries++) {
    const start = performance.now();
    const socket = require('net').connect(5432, '198.51.100.1').on('error', () => {}).resume();
    socket.write(${JSON.stringify(firstBytes)});
    await new Promise((resolve) => socket.on('close', resolve));
    console.log(performance.now() - start);
  }
})()`;

function figure(name: string, times: number[], atMost: number): Figure {
  const detail = `median of ${times.length}, from ${Math.min(...times).toFixed(0)} to ${Math.max(...times).toFixed(0)}`;
  return { name, value: median(times), unit: 'ms', target: { atMost }, detail };
}

export async function measure(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), 'outgate-bench-'));
  // Nothing is looked up, and if it were, it would stay on this machine.
  const outgate = [packageFile('dist/cli/main.js'), 'run', '--data', folder, '--upstream-dns', '127.0.0.1:9', '--'];
  const run = (...command: string[]): string =>
    execFileSync(process.execPath, [...outgate, ...command], {
      cwd: folder,
      env: { PATH: process.env.PATH },
      stdio: 'pipe',
      encoding: 'utf8',
    });
  const timeStart = (): number => {
    const start = performance.now();
    run('true');
    return performance.now() - start;
  };
  const timeRefusals = (firstBytes: string): number[] =>
    run(process.execPath, '-e', refusedClient(firstBytes)).trim().split('\n').map(Number);
  try {
    const bare = Array.from({ length: STARTS }, timeStart);
    writeFileSync(join(folder, 'outgate.yaml'), POLICY);
    return [
      figure('`outgate run -- true`, no policy file', bare, 800),
      figure('`outgate run -- true`, with a policy file', Array.from({ length: STARTS }, timeStart), 800),
      figure('Refusal of a captured connection', timeRefusals('\0hello'), 100),
      figure('Refusal of a captured connection that stays silent', timeRefusals(''), 100),
    ];
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
