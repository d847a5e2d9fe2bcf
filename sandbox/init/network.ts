import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { basename } from 'node:path';
import { DNS_PORT, type Endpoint } from '../../core/endpoint.ts';
import { NETLINK_NETFILTER, NETLINK_SOCK_DIAG, NetlinkSocket } from '../../linux/netlink/socket.ts';
import { bindLoopback } from '../../linux/sockets.ts';
import { CAPTURE_PORT, INSIDE_IPV4, INSIDE_IPV6, PROXY_PORT, sandboxRules } from '../network/rules.ts';
import type { InsideSocket } from '../protocol.ts';

// Browsers take a machine with only loopback to be offline. Both ends of this link are inside, and no route uses it.
const LINK = `link add name eth0 type veth peer name veth0
${['eth0', 'veth0'].map((name) => `link set ${name} addrgenmode none\nlink set ${name} arp off multicast off up`).join('\n')}
`;

// Every address routes to loopback, so that a client gets as far as sending, and its attempt can be seen. The
// routes are `local`: over an ordinary one the kernel sends no ICMP error for IPv4, and no packet at all for IPv6.
const ipv4 = (device: string): string => `link set lo up
address add ${INSIDE_IPV4}/32 dev ${device}
route add local default dev lo src ${INSIDE_IPV4}
`;
const IPV6 = `address add ${INSIDE_IPV6}/128 dev lo nodad
route add local ::/0 dev lo src ${INSIDE_IPV6}
`;

/** Runs a program, and returns the first line of its error if it fails. */
function tryRun(program: string, args: string[], input: string): string | undefined {
  const { status, stderr, error } = spawnSync(program, args, { input, encoding: 'utf8' });
  return status === 0 ? undefined : `${basename(program)}: ${stderr?.trim().split('\n')[0] || error?.message}`;
}

function trySysctl(name: string, value: string): void {
  try {
    writeFileSync(`/proc/sys/net/${name}`, value);
  } catch {
    // Each setting is a convenience, and the sandbox is as tight without it.
  }
}

/** Sets up addresses and rules, and opens the sockets that outgate will use from outside. */
export function buildNetwork(
  { ip, nft }: { ip: string; nft: string },
  hostPorts: readonly Endpoint[],
): [InsideSocket, number][] {
  trySysctl('ipv6/conf/lo/disable_ipv6', '0');
  // Lets `ping` send without a capability, so that its packets are counted like any others.
  trySysctl('ipv4/ping_group_range', `${process.getgid?.()} ${process.getgid?.()}`);
  // Lets any account serve on port 80, as it can in most containers.
  trySysctl('ipv4/ip_unprivileged_port_start', '0');

  // A kernel without veth gets a sandbox all the same.
  tryRun(ip, ['-force', '-batch', '-'], LINK);
  const device = readFileSync('/proc/net/dev', 'latin1').includes('eth0:') ? 'eth0' : 'lo';
  // The rules go in as an argument: some versions of nft will not read from the socket that Node gives as input.
  const failure = tryRun(ip, ['-batch', '-'], ipv4(device)) ?? tryRun(nft, [sandboxRules(hostPorts)], '');
  if (failure) throw new Error(failure);
  const hasIpv6 = tryRun(ip, ['-6', '-batch', '-'], IPV6) === undefined;

  const families: (4 | 6)[] = hasIpv6 ? [4, 6] : [4];
  return [
    [{ role: 'sock-diag' }, NetlinkSocket.open(NETLINK_SOCK_DIAG).fd],
    [{ role: 'packet-log' }, NetlinkSocket.open(NETLINK_NETFILTER).fd],
    [{ role: 'netfilter' }, NetlinkSocket.open(NETLINK_NETFILTER).fd],
    [{ role: 'proxy', family: 4 }, bindLoopback('tcp', 4, PROXY_PORT)],
    ...families.flatMap((family): [InsideSocket, number][] => [
      [{ role: 'capture', family }, bindLoopback('tcp', family, CAPTURE_PORT)],
      [{ role: 'dns-tcp', family }, bindLoopback('tcp', family, DNS_PORT)],
      [{ role: 'dns-udp', family }, bindLoopback('udp', family, DNS_PORT)],
    ]),
  ];
}

/** The socket is paused, so that a server's first bytes wait in the kernel for its new owner. */
export async function connectInside([host, ...others]: string[], port: number): Promise<Socket> {
  const socket = connect({ host, port, noDelay: true }).pause();
  try {
    await once(socket, 'connect');
    return socket.on('error', () => {});
  } catch (error) {
    if (others.length === 0) throw error;
    return connectInside(others, port);
  }
}
