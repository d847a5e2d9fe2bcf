// Makes a fresh clone ready for `npm start` or `npm test`: the dependencies and the build.
import { spawnSync } from 'node:child_process';
import { lstatSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(command, ...args) {
  // Standard output is kept for what `npm start` goes on to log.
  const { status, error } = spawnSync(command, args, { stdio: ['ignore', process.stderr, 'inherit'] });
  if (error) console.error(`Could not run ${command}: ${error.message}`);
  if (status !== 0) process.exit(status ?? 1);
}

function needsInstall() {
  // A link points at an install that somebody else keeps, and `npm ci` would empty it.
  if (lstatSync('node_modules', { throwIfNoEntry: false })?.isSymbolicLink()) return false;
  const installed = statSync('node_modules/.package-lock.json', { throwIfNoEntry: false });
  const compiler = statSync('node_modules/typescript', { throwIfNoEntry: false });
  return !installed || !compiler || installed.mtimeMs < statSync('package-lock.json').mtimeMs;
}

if (needsInstall()) run('npm', 'ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund');
run(process.execPath, 'scripts/build.mjs');
