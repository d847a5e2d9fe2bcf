// The sandbox's network. No interface leads out of it, so these rules decide only how a packet fails.
import { DNS_PORT, type Endpoint } from '../../core/endpoint.ts';

/** getaddrinfo with AI_ADDRCONFIG needs an address off loopback. This is the dummy address of RFC 7600. */
export const INSIDE_IPV4 = '192.0.0.8';
/** A unique local address, so that clients go on preferring IPv4 for global destinations. */
export const INSIDE_IPV6 = 'fd6f:7574:6761::8';

/** These ports lie above the ephemeral range and are in no common use, so that the command's own servers get the ports they ask for. */
export const PROXY_PORT = 61_128;
export const CAPTURE_PORT = 61_129;
export const OWN_PORTS = [PROXY_PORT, CAPTURE_PORT, DNS_PORT];

export const TABLE = 'outgate';
export const LOG_GROUP = 1;

/** Each counts rejected packets by address, protocol and, where there is one, port. */
export const COUNTING_SETS = ['ports4', 'ports6', 'others4', 'others6'] as const;
/** Bounds the kernel's memory under a scan. Packets beyond it are still logged, or counted as a sum. */
export const DESTINATIONS_PER_SET = 16_384;

/** Holds the ports of localhost at which a client found no server. */
export const CLOSED_PORTS_SET = 'closed';

/** TCP gets a reset, which every client understands at once. */
export const REJECT = `
    meta l4proto tcp reject with tcp reset
    reject with icmpx type admin-prohibited`;

function hostPortRules(endpoints: readonly Endpoint[]): string[] {
  return [...new Set(endpoints.map(({ address }) => address))].map((address) => {
    const ports = new Set(endpoints.filter((endpoint) => endpoint.address === address).map(({ port }) => port));
    const ranges = [...ports]
      .filter((port) => !ports.has(port - 1))
      .map((first) => {
        let last = first;
        while (ports.has(last + 1)) last++;
        return last === first ? first : `${first}-${last}`;
      });
    return `
    ${address.includes(':') ? 'ip6' : 'ip'} daddr ${address} tcp dport { ${ranges.join(', ')} } redirect to :${CAPTURE_PORT}`;
  });
}

export function sandboxRules(hostPorts: readonly Endpoint[]): string {
  const counting = `size ${DESTINATIONS_PER_SET}; flags dynamic;`;
  const acceptInside = `
    ip daddr { 127.0.0.0/8, ${INSIDE_IPV4} } accept
    ip6 daddr { ::1, ${INSIDE_IPV6} } accept`;
  // The kernel's answer to a SYN for a closed port.
  const findsNoServer = `tcp flags == rst | ack tcp sequence 0 add @${CLOSED_PORTS_SET} { tcp sport counter }`;
  return `table inet ${TABLE} {
  set ports4 { type ipv4_addr . inet_proto . inet_service; ${counting} }
  set ports6 { type ipv6_addr . inet_proto . inet_service; ${counting} }
  set others4 { type ipv4_addr . inet_proto; ${counting} }
  set others6 { type ipv6_addr . inet_proto; ${counting} }
  set ${CLOSED_PORTS_SET} { type inet_service; ${counting} }

  chain capture {
    type nat hook output priority -100;
    meta l4proto { tcp, udp } th dport ${DNS_PORT} redirect to :${DNS_PORT}
    ip daddr 127.0.0.1 tcp dport ${PROXY_PORT} accept${hostPortRules(hostPorts).join('')}${acceptInside}
    meta l4proto tcp redirect to :${CAPTURE_PORT}
  }

  chain refuse {
    type filter hook output priority 0;
    ip saddr 127.0.0.1 ${findsNoServer}
    ip6 saddr ::1 ${findsNoServer}${acceptInside}
    # Multicast from a loopback address stays on its machine, here as anywhere.
    ip saddr 127.0.0.0/8 ip daddr 224.0.0.0/4 accept
    # The kernel announces each multicast group that a listener joins. The command has sent nothing.
    meta l4proto igmp drop
    icmpv6 type { mld-listener-report, mld-listener-done, mld2-listener-report } drop
    # A late segment of a captured connection that has ended is no new attempt.
    meta l4proto tcp ct state invalid reject with tcp reset
    # Logged first and counted second: whatever a counter shows has been offered to the log already.
    log group ${LOG_GROUP}
    meta l4proto { tcp, udp } add @ports4 { ip daddr . meta l4proto . th dport counter }
    meta l4proto { tcp, udp } add @ports6 { ip6 daddr . meta l4proto . th dport counter }
    meta l4proto != { tcp, udp } add @others4 { ip daddr . meta l4proto counter }
    meta l4proto != { tcp, udp } add @others6 { ip6 daddr . meta l4proto counter }${REJECT}
  }
}
`;
}
