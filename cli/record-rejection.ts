import { DNS_PORT } from '../core/endpoint.ts';
import type { Caller } from '../gate/caller.ts';
import type { Desk } from '../gate/desk.ts';
import { ENCRYPTED_DNS_PORT } from '../policy/catalog.ts';
import { parseHost } from '../policy/host.ts';
import type { Decision } from '../policy/policy.ts';
import type { Rejection } from '../sandbox/network/rejected-packets.ts';

const NOBODY: Caller = { process: undefined, declared: undefined, source: undefined, token: undefined };

/** Records packets that the kernel has rejected. They cannot be relayed, so they are `deny` in every mode. */
export function recordRejection(desk: Desk, { count, overran, target, peer }: Rejection): void {
  const { address, protocol, port } = target ?? {};
  const host = address === undefined ? undefined : parseHost(address);
  // The sender is on this machine, whichever of its addresses it sent from.
  const caller = peer ? { ...desk.meet(peer), source: undefined } : NOBODY;
  const detail = overran ? 'counted by the kernel: these came faster than they could be read one by one' : undefined;
  const opened = desk.open(caller, { channel: 'packet', host, address, port, protocol, count, detail });

  const ruled = host && port ? desk.policy.decide({ host, port, origin: opened.attribution.origin }) : undefined;
  // Allow rules are for TCP through outgate, so they list no packet.
  let decision: Omit<Decision, 'verdict'> = ruled && ruled.verdict !== 'allow' ? ruled : { reason: 'unlisted' };
  if (port === DNS_PORT) decision = { reason: 'outside-resolver' };
  if (port === ENCRYPTED_DNS_PORT) decision = { reason: 'encrypted-dns' };
  desk.record(opened, { ...decision, verdict: 'deny' });
}
