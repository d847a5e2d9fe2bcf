import type { Caller } from '../../gate/attempt.ts';
import type { Gate } from '../../gate/gate.ts';
import { parseHost } from '../../policy/host.ts';
import type { Rejection } from '../../sandbox/network/rejected-packets.ts';

const UNKNOWN_CALLER: Caller = { process: undefined, declared: undefined, source: undefined, token: undefined };

/** Passes packets that the kernel has rejected to the gate, which records them. */
export function recordRejection(gate: Gate, { count, overran, target, peer }: Rejection): void {
  const { address, protocol, port } = target ?? {};
  const host = address === undefined ? undefined : parseHost(address);
  // The sender is on this machine, whichever of its addresses it sent from.
  const caller = peer ? { ...gate.identify(peer), source: undefined } : UNKNOWN_CALLER;
  const detail = overran ? 'counted by the kernel: these came faster than they could be read one by one' : undefined;
  gate.authorize(caller, { channel: 'packet', host, address, port, protocol, count, detail });
}
