import { describe, expect, test } from 'vitest';
import { listRunFiles } from '../../store/run-files.ts';
import { useLab } from '../support/lab.ts';
import { needs } from '../support/needs.ts';
import { ACCOUNTS, countBy, python, runsIn, sh } from './runs.ts';

const SEND = `
import socket, sys
def send(count, address, port):
    s = socket.socket(socket.AF_INET6 if ':' in address else socket.AF_INET, socket.SOCK_DGRAM)
    refused = 0
    for _ in range(count):
        try: s.sendto(b'x', (address, port))
        except PermissionError: refused += 1
    return refused
`;

const target = ({ protocol, host, port }) => [protocol, host, port].join(' ').trim();

describe.runIf(needs('lab', 'python3', 'ping')).each(ACCOUNTS)('rejected packets, as $who', ({ asUser }) => {
  const lab = useLab();
  const { run, start } = runsIn(lab, asUser);

  test('192 datagrams are reported as 192, each fails at once, and none arrives', async () => {
    const { stdout, stderr, events } = await run([], python(`${SEND}print(send(192, '198.51.100.7', 443))`));
    expect(stdout).toBe('192\n');
    expect(countBy(events, target)).toEqual({ 'udp 198.51.100.7 443': 192 });
    expect(stderr).toContain('192 refused');
    expect(await lab.host.reached()).toEqual([]);
  });

  test('IPv6, ping, broadcast ranges and port 853 are counted by destination, and stay deny under observe', async () => {
    const script = `${SEND}send(3, '2001:db8::7', 443); send(2, '198.51.100.53', 853); send(1, '198.51.100.255', 9)`;
    const pings = 'ping -c 1 198.51.100.8; ping -c 1 2001:db8::8';
    const { events } = await run(['--observe', '--allow', '2001:db8::7'], sh(`python3 -c "$1"; ${pings}`, script));
    expect(countBy(events, (event) => `${target(event)}: ${event.verdict} ${event.reason} ${event.category}`)).toEqual({
      'udp 2001:db8::7 443: deny unlisted other': 3,
      'udp 198.51.100.53 853: deny encrypted-dns encrypted-dns': 2,
      'udp 198.51.100.255 9: deny unlisted other': 1,
      'icmp 198.51.100.8: deny unlisted other': 1,
      'icmpv6 2001:db8::8: deny unlisted other': 1,
    });
    expect(await lab.host.reached()).toEqual([]);
  });

  test('multicast on loopback stays inside, joining a group is no attempt, and multicast to the link is one', async () => {
    const script = `${SEND}
group, loopback = socket.inet_aton('224.0.0.251'), socket.inet_aton('127.0.0.1')
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); s.bind(('', 5353))
s.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group + loopback)
s.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, loopback)
s.sendto(b'inside', ('224.0.0.251', 5353))
s6 = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
group6 = socket.inet_pton(socket.AF_INET6, 'ff02::fb') + socket.if_nametoindex('eth0').to_bytes(4, sys.byteorder)
s6.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_JOIN_GROUP, group6)
# The kernel sends its report a little after the join, and counts it when a rule stops it.
while 'Ip6OutDiscards 0 ' in ' '.join(open('/proc/net/snmp6').read().split()): pass
print(s.recv(9).decode(), send(1, '224.0.0.251', 5353))`;
    const { stdout, events } = await run([], python(script));
    expect(stdout).toBe('inside 1\n');
    expect(countBy(events, target)).toEqual({ 'udp 224.0.0.251 5353': 1 });
    expect(await lab.host.reached()).toEqual([]);
  });

  test('a sender that only waits for a reply gets an error, and is named', async () => {
    const running = start(
      [],
      python(`
import socket, sys
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM); s.connect(('198.51.100.7', 443))
try: s.send(b'x')
except OSError: pass
try: s.recv(1)
except OSError as error: print(error.strerror, flush=True)
sys.stdin.read()`),
    );
    await running.waitFor(/No route to host/);
    await running.until(() => listRunFiles(running.data).length > 0 && running.stored().events.length > 0);
    running.child.stdin.end();
    await running.exited;
    expect(running.stored().events).toMatchObject([{ process: { command: expect.stringContaining('python3') } }]);
  });

  /** outgate is stopped while the script runs, so all that it sends is left waiting in the kernel. */
  async function flood(script: string) {
    const running = start([], python(`${SEND}print('ready', flush=True); input()\n${script}\nprint('sent')`));
    await running.waitFor(/^ready/m);
    running.child.kill('SIGSTOP');
    running.child.stdin.write('\n');
    await running.waitFor(/^sent/m);
    await running.stop('SIGCONT');
    return running.stored();
  }

  test('a flood that overruns the log is still counted exactly, by destination', async () => {
    const { events } = await flood(`send(20000, '198.51.100.7', 443); send(5000, '2001:db8::7', 9)`);
    expect(countBy(events, target)).toEqual({ 'udp 198.51.100.7 443': 20_000, 'udp 2001:db8::7 9': 5000 });
    expect(events.at(-1).detail).toContain('counted by the kernel');
  });

  test('connections that are closed or reset before they can be accepted are on record too', async () => {
    const { events } = await flood(`
for address, linger in [('198.51.100.7', 0), ('198.51.100.8', 1), ('2001:db8::8', 1)]:
    for port in range(8000, 8020):
        s = socket.create_connection((address, port))
        s.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([linger]) + bytes(7)); s.close()`);
    expect(countBy(events, ({ channel, verdict, host }) => `${channel} ${verdict} ${host}`)).toEqual({
      'tcp deny 198.51.100.7': 20,
      'tcp deny 198.51.100.8': 20,
      'tcp deny 2001:db8::8': 20,
    });
  });

  test('a scan of more destinations than the counters hold is still counted in full', async () => {
    const { events, record } = await flood(`
send(15000, '198.51.100.7', 443)
for port in range(1000, 18000): send(1, '198.51.100.8', port)`);
    expect(countBy(events, () => 'all').all + record.eventsDropped).toBe(32_000);
    expect(events.at(-1)).toMatchObject({ host: '', count: 17_000 - 16_383 });
  });
});
