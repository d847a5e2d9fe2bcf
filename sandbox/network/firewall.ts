// Rules for the host itself, which pin one account to outgate. They hold whether or not outgate is running.

import { isIPv6 } from 'node:net';
import { DNS_PORT, type Endpoint, formatAuthority } from '../../core/endpoint.ts';
import { errorCode } from '../../core/errors.ts';
import { CAPABILITY, effectiveCapabilities } from '../../linux/capabilities.ts';
import { subscribeToLog } from '../../linux/netlink/nflog.ts';
import { NETLINK_NETFILTER, NetlinkSocket } from '../../linux/netlink/socket.ts';
import { RejectedPackets, type Rejection } from './rejected-packets.ts';
import { REJECT } from './rules.ts';

/** "og" in ASCII: far from the low numbers that other loggers take. */
const LOG_GROUP = 0x6f67;

export const firewallTable = (uid: number): string => `inet outgate_${uid}`;

/** Deleting a table that is not there is an error, so it is declared first. */
export function removalRules(uid: number): string {
  return `table ${firewallTable(uid)}\ndelete table ${firewallTable(uid)}\n`;
}

/** The ranges of /etc/subuid that belong to an account. It can act under any of these ids, with no privilege. */
export function subordinateIds(subuid: string, owners: string[]): string[] {
  return [...subuid.matchAll(/^([^:\n]+):(\d+):([1-9]\d*)\s*$/gm)]
    .filter(([, owner = '']) => owners.includes(owner))
    .map(([, , first, count]) => `${first}-${Number(first) + Number(count) - 1}`);
}

/** One transaction, which replaces the account's earlier rules. `stub` is on loopback. */
export function firewallRules(uid: number, subordinate: string[], stub: Endpoint): string {
  const ofAccount = `meta skuid { ${[uid, ...subordinate].join(', ')} }`;
  const [ip, family, loopback] = isIPv6(stub.address) ? ['ip6', 'ipv6', '::1'] : ['ip', 'ipv4', '127.0.0.1'];
  const lookups = `${ofAccount} meta nfproto ${family} meta l4proto { tcp, udp }`;
  return `${removalRules(uid)}table ${firewallTable(uid)} {
  chain lookups {
    type nat hook output priority -110;
    ${lookups} th dport ${DNS_PORT} dnat ${ip} to ${formatAuthority(stub.address, stub.port)}
  }

  # The stub serves local clients only, so a redirected query has to come from loopback.
  chain lookup_source {
    type nat hook postrouting priority 90;
    ${lookups} ${ip} daddr ${stub.address} th dport ${stub.port} ct status dnat snat ${ip} to ${loopback}
  }

  chain output {
    type filter hook output priority 0;
    ${ofAccount} jump account
  }

  chain account {
    ${ip} daddr ${stub.address} meta l4proto { tcp, udp } th dport ${stub.port} accept
    # Any other resolver on this machine would resolve whatever it is asked.
    meta l4proto { tcp, udp } th dport ${DNS_PORT} goto refuse
    ip daddr 127.0.0.0/8 accept
    ip6 daddr ::1 accept
    goto refuse
  }

  chain refuse {
    counter log group ${LOG_GROUP}${REJECT}
  }
}
`;
}

/**
 * Reports the packets that these rules reject, for any account, whether they are applied already or later.
 * Returns undefined without CAP_NET_ADMIN, or where another process is listening.
 */
export function watchFirewall(report: (rejection: Rejection) => void): RejectedPackets | undefined {
  if (!(effectiveCapabilities() & CAPABILITY.netAdmin)) return undefined;
  let log: NetlinkSocket | undefined;
  try {
    log = NetlinkSocket.open(NETLINK_NETFILTER);
    subscribeToLog(log, LOG_GROUP);
    return new RejectedPackets(log, undefined, report);
  } catch (error) {
    log?.close();
    if (errorCode(error) === undefined) throw error;
    return undefined;
  }
}
