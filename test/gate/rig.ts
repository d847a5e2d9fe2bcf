// A gate with a real resolver in front of a fake upstream. Nothing is dialled.
import { onTestFinished } from 'vitest';
import { Gate } from '../../gate/gate.ts';
import { parseHost } from '../../policy/host.ts';
import { loadPolicy } from '../../policy/load.ts';
import { TYPE } from '../../resolver/wire.ts';
import { resolverFor } from '../dns/harness.ts';
import { FakeDns } from '../support/fake-dns.ts';
import { scratchFile } from '../support/scratch.ts';

export const policyOf = async (text: string) =>
  (await loadPolicy({ policy: scratchFile('outgate.yaml', text) })).policy;

export const callerOf = (origin = 'agent', more = {}) => ({ declared: { origin, by: 'listener' }, ...more });

export function connectTo(authority: string, more = {}) {
  const [name, port = 443] = authority.split(':');
  return { channel: 'connect', protocol: 'tcp', host: parseHost(name), port: Number(port), ...more };
}

export function requestTo(url: string, { method = 'GET', headers = [], ...more } = {}) {
  const [, protocol, authority, target] = /^(https?):\/\/([^/]+)(.*)$/.exec(url);
  const [name, port = protocol === 'https' ? 443 : 80] = authority.split(':');
  const request = { method, target, headers, upgrade: false, isDoh: false };
  return connectTo(`${name}:${port}`, { channel: protocol, protocol, request, ...more });
}

export function queryFor(name: string, queryType = 'A') {
  return { channel: 'dns', protocol: 'udp', host: parseHost(name), type: TYPE[queryType], queryType };
}

export async function startGate(policy: string, { names = {}, resolvConf = '', hosts = '', ...options } = {}) {
  const upstream = await FakeDns.start({ 'allowed.test': '198.51.100.10', ...names });
  const { resolver } = resolverFor([upstream], { resolvConf, hosts });
  const [events, outcomes] = [[], []];
  const gate = new Gate({
    run: 'test',
    policy: await policyOf(policy),
    resolver,
    attributor: { attribute: ({ declared }) => ({ origin: declared?.origin ?? 'unknown', evidence: 'listener' }) },
    sink: {
      decision: (event) => events.push(event),
      transferred() {},
      closed: (event, outcome) => outcomes.push({ host: event.host, ...outcome }),
    },
    ...options,
  });
  onTestFinished(() => gate.close());
  return {
    ...{ gate, upstream, resolver, events, outcomes },
    ask: async (attempt, caller = callerOf()) => gate.authorize(caller, attempt),
    reasons: () => events.map(({ verdict, reason }) => `${verdict} ${reason}`),
  };
}
