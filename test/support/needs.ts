import { spawnSync } from 'node:child_process';
import { installLine, locate } from '../../scripts/programs.mjs';

export const IS_ROOT = process.getuid?.() === 0;

const LAB_PROGRAMS = ['unshare', 'ip', 'nft', 'openssl'];

function obstacle(wanted: string[]): string | undefined {
  const missing = wanted
    .flatMap((name) => (name === 'lab' ? LAB_PROGRAMS : name === 'root' ? [] : name))
    .filter((name) => !locate(name));
  if (missing.length > 0) return `${missing.join(', ')} not installed. Run: ${installLine(missing)}`;
  if (wanted.includes('root') && !IS_ROOT) return 'they need root. Run: sudo npm run test:e2e';
  if (wanted.includes('lab')) {
    const probe = spawnSync('unshare', ['--user', '--map-root-user', '--net', '--mount', 'true']);
    if (probe.status !== 0) return `no user namespaces (${probe.stderr}). For the fix, run: outgate doctor`;
  }
  return undefined;
}

/**
 * For `describe.runIf(needs('lab', 'curl'))`. Takes names from scripts/programs.mjs, `lab` for the sealed network and
 * `root`. A skip says why, and in CI it is a failure.
 */
export function needs(...wanted: string[]): boolean {
  const cause = obstacle(wanted);
  if (cause === undefined) return true;
  if (process.env.CI === 'true') throw new Error(`These tests may not be skipped in CI: ${cause}`);
  process.stderr.write(`Skipping tests: ${cause}\n`);
  return false;
}

/** The path of a program that `needs` has vouched for. */
export function program(name: string): string {
  const path = locate(name);
  if (!path) throw new Error(`${name} is not installed. Run: ${installLine([name])}`);
  return path;
}
