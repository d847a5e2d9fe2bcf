// Makes the command, and nothing else on the machine, trust the authority of its run.
import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { nssFiles } from '../../sandbox/nss.ts';
import type { Sandbox } from '../../sandbox/sandbox.ts';
import { systemTrustFiles, trustFiles, trustVariables } from '../../sandbox/trust.ts';

/** A runtime's own sandbox often hides the temporary folder, and never this one. */
const SYSTEM_FOLDER = '/etc/ssl/certs';

/** The files hold certificates alone, which any account may read. */
function inTemporaryFolder(files: Record<string, string | Buffer>): Record<string, string> {
  const folder = mkdtempSync(join(tmpdir(), 'outgate-trust-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  chmodSync(folder, 0o755);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return trustVariables(folder, process.env);
}

/** Takes the authority's certificate in PEM, and returns the command's variables. A sandbox gets system files too. */
export async function installTrust(authority: string, sandbox: Sandbox | undefined): Promise<Record<string, string>> {
  const files = trustFiles(authority, process.env);
  if (!sandbox) return inTemporaryFolder(files);
  const system = { ...systemTrustFiles(authority, files), ...nssFiles(authority, process.env) };
  if (!existsSync(SYSTEM_FOLDER)) {
    await sandbox.addFiles(system);
    return inTemporaryFolder(files);
  }
  const folder = join(SYSTEM_FOLDER, 'outgate');
  const own = Object.entries(files).map(([name, content]) => [join(folder, name), content]);
  await sandbox.addFiles({ ...system, ...Object.fromEntries(own) });
  return trustVariables(folder, process.env);
}
