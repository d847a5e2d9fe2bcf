import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { Command } from 'commander';
import { localUrl, parseEndpoint } from '../../core/endpoint.ts';
import { errorMessage, UsageError } from '../../core/errors.ts';
import { makeFolder } from '../../core/make-folder.ts';
import { Vault } from '../../gate/secrets/vault.ts';
import { loadPolicy } from '../../policy/load.ts';
import { trustFiles, trustVariables } from '../../sandbox/trust.ts';
import { type AuthorityFlags, authorityPath, caFileFlag, storedAuthority } from '../engine/stored-authority.ts';
import { dataFlag, flag, type PolicyFlags, policyFlags } from '../flags.ts';
import { DEFAULT_PROXY, exportLine, proxyExports } from '../serve/client-variables.ts';
import { liveService, type Service } from '../serve/live-service.ts';

const WGETRC = 'wgetrc';
const SYSTEM_WGETRC = '/etc/wgetrc';

interface EnvFlags extends AuthorityFlags, PolicyFlags {
  proxy?: string;
  trustDir?: string;
}

export function define(command: Command): void {
  const flags = [
    flag('--proxy <host:port>', 'where the client finds the proxy (default: where the live `serve` listens)'),
    flag('--trust-dir <dir>', 'where to write the certificate bundles (default: trust/ in the store)'),
    dataFlag(),
    caFileFlag(),
    ...policyFlags(),
  ];
  for (const option of flags) command.addOption(option);
  command.action(printVariables);
}

async function printVariables(flags: EnvFlags): Promise<void> {
  const service = liveService(flags.data) ?? (await plannedService(flags));
  const { authorityFile, placeholders = {} } = service;
  const proxy = flags.proxy ?? service.proxy;
  if (!proxy) throw new UsageError('The live `serve` has its --proxy off. Name one of its other proxies with --proxy.');
  const lines = proxyExports(proxyUrl(proxy));
  // Whoever names a folder for the bundles wants them, perhaps for a `serve` that has yet to be restarted.
  const caFile = flags.caFile ?? authorityFile ?? (flags.trustDir && authorityPath(flags));
  const trust = caFile ? writeTrust(flags, (await storedAuthority({ ...flags, caFile })).certificate) : {};
  for (const [name, value] of Object.entries({ ...trust, ...placeholders })) lines.push(exportLine({ [name]: value }));
  process.stdout.write(`${lines.join('\n')}\n`);
}

/** What a `serve` with these flags will need, once it has been started. */
async function plannedService(flags: EnvFlags): Promise<Service> {
  const { policy } = await loadPolicy(flags);
  const trustsAuthority = policy.usesInspection || flags.inspect !== false;
  return {
    proxy: DEFAULT_PROXY,
    authorityFile: trustsAuthority ? authorityPath(flags) : undefined,
    placeholders: new Vault(policy).placeholders,
  };
}

/** A client on another machine knows the proxy by name, which a listener's address cannot be. */
function proxyUrl(authority: string): string {
  const url = URL.parse(authority.includes('://') ? authority : `http://${authority}`);
  if (url?.protocol !== 'http:' || !/:\d+\/?$/.test(authority)) {
    throw new UsageError(`--proxy: "${authority}" is not a host and port. Write ${DEFAULT_PROXY} or outgate:3128.`);
  }
  const isEverywhere = url.hostname === '0.0.0.0' || url.hostname === '[::]';
  return isEverywhere ? localUrl(parseEndpoint(url.host, 80)) : url.href.slice(0, -1);
}

/** Writes the bundles, and returns the variables that point to them. */
function writeTrust({ trustDir, data }: EnvFlags, certificate: string): Record<string, string> {
  const folder = resolve(trustDir ?? join(data, 'trust'));
  const variables = trustVariables(folder, process.env);
  try {
    makeFolder(folder);
    const files = { ...trustFiles(certificate, process.env), [WGETRC]: wgetSettings(variables.SSL_CERT_FILE) };
    for (const [name, content] of Object.entries(files)) {
      // A client that is running must never read half a bundle.
      const draft = join(folder, `.${name}.${process.pid}`);
      writeFileSync(draft, content);
      renameSync(draft, join(folder, name));
    }
  } catch (error) {
    throw new UsageError(`The certificate bundles cannot be written to ${folder}: ${errorMessage(error)}`);
  }
  return { ...variables, SYSTEM_WGETRC: join(folder, WGETRC) };
}

/** wget reads no variable for its roots. This stands in for the system's settings, so that the user's own still apply. */
function wgetSettings(bundle: string | undefined): string {
  const system = existsSync(SYSTEM_WGETRC) ? readFileSync(SYSTEM_WGETRC, 'utf8') : '';
  return `${system}\nca_certificate = ${bundle}\n`;
}
