import { type Endpoint, formatAuthority, localUrl } from '../../core/endpoint.ts';
import { printable } from '../../core/text/printable.ts';
import type { AdminServer } from '../../dashboard/server/admin.ts';
import type { LoadedPolicy } from '../../policy/load.ts';
import { proxyExports } from './client-variables.ts';

export interface Listening {
  proxy?: Endpoint;
  agentProxy?: Endpoint;
  runtimeProxy?: Endpoint;
  dns?: Endpoint;
  admin?: AdminServer;
}

export const authorityOf = (endpoint: Endpoint | undefined): string | undefined =>
  endpoint && formatAuthority(endpoint.address, endpoint.port);

export function describePolicy({ path, ruleCount, mode, isEmpty }: LoadedPolicy): string {
  const source = path ?? (ruleCount > 0 ? '--allow' : 'none');
  const size = `${ruleCount} ${ruleCount === 1 ? 'rule' : 'rules'}`;
  if (mode === 'observe') return `${source}, ${size}, observe: unlisted destinations are let through`;
  return `${source}, ${size}, enforce${isEmpty ? ': everything is refused. Start with `outgate init` or --allow HOST' : ''}`;
}

function inspectionText({ policy }: LoadedPolicy): string | undefined {
  if (!policy.usesInspection) return undefined;
  return `${policy.inspect ? 'on' : 'where a rule or a secret needs it'}; clients must trust \`outgate ca\``;
}

/** A banner for whoever is at the terminal, and one line for whatever reads the log. */
export function announce(run: string, policy: LoadedPolicy, listening: Listening, dataDir: string | undefined): void {
  const { stdout, stderr } = process;
  const terminal = [stdout, stderr].find((stream) => stream.isTTY);
  terminal?.write(banner(run, policy, listening, dataDir));
  if (stdout.isTTY) return;
  const { admin, ...others } = listening;
  const endpoints = Object.entries({ ...others, admin: admin?.endpoint }).map(([name, at]) => [name, authorityOf(at)]);
  const line = { level: 30, time: new Date().toISOString(), run, policy: describePolicy(policy) };
  stdout.write(`${JSON.stringify({ ...line, ...Object.fromEntries(endpoints), msg: 'listening' })}\n`);
}

function banner(
  run: string,
  policy: LoadedPolicy,
  { proxy, agentProxy, runtimeProxy, dns, admin }: Listening,
  dataDir: string | undefined,
): string {
  const rows = {
    Policy: printable(describePolicy(policy)),
    Inspection: inspectionText(policy),
    Proxy: proxy && `${authorityOf(proxy)} (HTTP, CONNECT, SOCKS5)`,
    'For tools': authorityOf(agentProxy),
    'For runtime': authorityOf(runtimeProxy),
    Resolver: dns && `${authorityOf(dns)} (proxy clients do not need it)`,
    Dashboard: admin && `${admin.url} (metrics at /metrics)`,
  };
  const lines = [`outgate is serving run ${run}`, ''];
  for (const [label, text] of Object.entries(rows)) if (text) lines.push(`  ${label.padEnd(12)}${text}`);
  const entry = proxy ?? runtimeProxy ?? agentProxy;
  if (entry) {
    // A client that is inspected also needs the certificate bundle and its placeholders, which are too long to paste.
    const store = dataDir === undefined ? '' : ` --data ${printable(dataDir)}`;
    const setup = policy.policy.usesInspection ? [`eval "$(outgate env${store})"`] : proxyExports(localUrl(entry));
    lines.push('', 'Paste this where the agent starts:', '', ...setup.map((line) => `  ${line}`));
  }
  return `${lines.join('\n')}\n\n`;
}
