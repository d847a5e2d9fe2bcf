import { type Endpoint, formatAuthority, localUrl } from '../../core/endpoint.ts';
import { printable } from '../../core/text/printable.ts';
import type { AdminServer } from '../../dashboard/server/admin.ts';
import type { LoadedPolicy } from '../../policy/load.ts';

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

/** A banner for whoever is at the terminal, and one line for whatever reads the log. */
export function announce(run: string, policy: LoadedPolicy, listening: Listening): void {
  const { stdout, stderr } = process;
  const terminal = [stdout, stderr].find((stream) => stream.isTTY);
  terminal?.write(banner(run, policy, listening));
  if (stdout.isTTY) return;
  const { admin, ...others } = listening;
  const endpoints = Object.entries({ ...others, admin: admin?.endpoint }).map(([name, at]) => [name, authorityOf(at)]);
  const line = { level: 30, time: new Date().toISOString(), run, policy: describePolicy(policy) };
  stdout.write(`${JSON.stringify({ ...line, ...Object.fromEntries(endpoints), msg: 'listening' })}\n`);
}

function banner(run: string, policy: LoadedPolicy, { proxy, agentProxy, runtimeProxy, dns, admin }: Listening): string {
  const rows = {
    Policy: printable(describePolicy(policy)),
    Proxy: proxy && `${authorityOf(proxy)} (HTTP, CONNECT, SOCKS5)`,
    'For tools': authorityOf(agentProxy),
    'For runtime': authorityOf(runtimeProxy),
    Resolver: dns && `${authorityOf(dns)} (proxy clients do not need it)`,
    Dashboard: admin && `${admin.url} (metrics at /metrics)`,
  };
  const lines = [`outgate is serving run ${run}`, ''];
  for (const [label, text] of Object.entries(rows)) if (text) lines.push(`  ${label.padEnd(12)}${text}`);
  const entry = proxy ?? runtimeProxy ?? agentProxy;
  if (entry) lines.push('', 'Paste this where the agent starts:', '', ...exportLines(localUrl(entry)));
  return `${lines.join('\n')}\n\n`;
}

/** Both spellings, as curl reads only `http_proxy` and others only the capitals. An inherited NO_PROXY would be a way round. */
function exportLines(url: string): string[] {
  const quoted = url.includes('[') ? `'${url}'` : url;
  return [
    `  export HTTPS_PROXY=${quoted} https_proxy=${quoted}`,
    `  export HTTP_PROXY=${quoted} http_proxy=${quoted}`,
    '  export NO_PROXY=localhost,127.0.0.1 no_proxy=localhost,127.0.0.1 NODE_USE_ENV_PROXY=1',
  ];
}
