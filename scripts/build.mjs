// Compiles the source into dist/, or with --check only type-checks it.
import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

function run(script, ...args) {
  try {
    execFileSync(process.execPath, [`node_modules/${script}`, ...args], { stdio: 'inherit' });
  } catch (failure) {
    process.exit(failure.status ?? 1);
  }
}

async function parseProfiles() {
  const { PARSED_PROFILES } = await import('../dist/attribution/profiles/profile.js');
  const { readProfile } = await import('../dist/attribution/profiles/load.js');
  const files = readdirSync('attribution/profiles')
    .filter((file) => file.endsWith('.yaml'))
    .sort();
  writeFileSync(PARSED_PROFILES, JSON.stringify(files.map((file) => readProfile(`attribution/profiles/${file}`))));
}

if (process.argv.includes('--check')) {
  run('typescript/bin/tsc', '--noEmit');
  run('typescript/bin/tsc', '--noEmit', '--project', 'dashboard/web');
} else {
  rmSync('dist', { recursive: true, force: true });
  run('typescript/bin/tsc');
  await parseProfiles();
  run('vite/bin/vite.js', 'build', 'dashboard/web', '--logLevel', 'warn');
  chmodSync('dist/cli/main.js', 0o755);
}
