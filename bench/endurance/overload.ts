// A runaway client.
import { setTimeout as sleep } from 'node:timers/promises';
import { defaultLimits } from '../../proxy/limits.ts';
import { dial, echoes, nextText, openTunnel, statusOf } from './clients.ts';
import type { Harness } from './harness.ts';
import { eventually, inParallel, TIMEOUT_MS } from './waiting.ts';

/** Kept free for the probes that run beside a crowd of tunnels. */
const SPARE_CONNECTIONS = 50;
const DRIP_MS = 1_000;

export async function openTunnels(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const baseline = outgate.descriptors;
  const wanted = harness.scale(10_000, 300);
  const count = Math.min(wanted, defaultLimits().connections - SPARE_CONNECTIONS);
  const tunnels = await inParallel(count, 50, () =>
    openTunnel(outgate.ports.proxy, `allowed.test:${harness.upstreams.ports.echo}`),
  );
  const working = await inParallel(count, 200, async (index) => {
    const tunnel = tunnels[index];
    return tunnel?.status === 200 && (await echoes(tunnel.socket));
  });
  const carrying = working.filter(Boolean).length;
  const shortfall = count < wanted ? `; the limit on open files leaves no room for ${wanted}` : '';
  harness.check(
    'every tunnel is open at once and carries data',
    carrying === count,
    `${carrying} tunnels in ${outgate.megabytes('VmRSS')} MB${shortfall}`,
  );
  await harness.checkEnforcement('beside them');
  for (const [index, { socket }] of tunnels.entries()) {
    if (index % 2 === 0) socket.resetAndDestroy();
    else socket.destroy();
  }
  await checkSocketsFreed(harness, baseline);
}

export async function slowHeads(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const baseline = outgate.descriptors;
  const sockets = await inParallel(harness.scale(5_000, 200), 50, async (index) => {
    const socket = dial(outgate.ports.proxy);
    // One in ten comes close to the size limit first, which costs outgate the most memory.
    const head = `CONNECT unlisted.test:${harness.upstreams.ports.trap} HTTP/1.1\r\nX: ${'x'.repeat(index % 10 === 0 ? 60_000 : 1)}`;
    await new Promise((resolve) => socket.write(head, resolve));
    return socket;
  });
  const { headMs } = defaultLimits();
  const replies = Promise.all(sockets.map((socket) => nextText(socket, headMs + TIMEOUT_MS)));
  const drip = setInterval(() => {
    for (const socket of sockets) if (socket.writable && !socket.isPaused()) socket.write('x');
  }, DRIP_MS);
  harness.finally(() => clearInterval(drip));
  await harness.checkEnforcement(`beside ${sockets.length} heads that never end`);
  if (harness.scale(true, false)) {
    const refused = (await replies).filter((reply) => reply.startsWith('HTTP/1.1 4')).length;
    harness.check(
      'each is refused when its time is up, although it keeps sending',
      refused === sockets.length,
      `${refused} refusals`,
    );
  }
  for (const socket of sockets) socket.destroy();
  await checkSocketsFreed(harness, baseline);
}

export async function stalledReaders(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const { upstreams } = harness;
  const baseline = outgate.descriptors;
  const before = outgate.megabytes('VmRSS');
  const count = harness.scale(50, 4);
  const downloads = await inParallel(count, 1, () =>
    openTunnel(outgate.ports.proxy, `allowed.test:${upstreams.ports.firehose}`),
  );
  const isHeldBack = await eventually(async () => {
    const bytes = upstreams.firehoseBytes;
    await sleep(harness.scale(5_000, 500));
    return bytes > 0 && bytes === upstreams.firehoseBytes;
  });
  const growth = outgate.megabytes('VmRSS') - before;
  harness.check(
    `${count} endless downloads that nobody reads are held back`,
    isHeldBack && growth < 50,
    `${growth} MB more memory`,
  );
  await harness.checkEnforcement('beside them');
  const held = upstreams.firehoseBytes;
  downloads[0]?.socket.resume();
  harness.check('one moves again once it is read', await eventually(() => upstreams.firehoseBytes > held));
  for (const { socket } of downloads) socket.destroy();
  await checkSocketsFreed(harness, baseline);
}

export async function distinctNames(harness: Harness): Promise<void> {
  // Process lookup would slow the flood down, and so spare the log, the findings and the store.
  const outgate = await harness.start('--no-process-lookup');
  const [lookups, tunnels] = harness.scale([1_000_000, 20_000], [10_000, 300]);
  const flood = harness.flood(lookups);
  const statuses = inParallel(tunnels, 4, (index) => statusOf(outgate.ports.proxy, `www.site${index}.test:443`));
  await harness.checkEnforcement('during the flood');
  const refused = (await flood) + (await statuses).filter((status) => status === 403).length;
  harness.check('every distinct name is refused', refused === lookups + tunnels, `${refused} names`);
}

/** Idle connections of the plain HTTP pool and of `/metrics` close by themselves, so the count may fall lower. */
export async function checkSocketsFreed(harness: Harness, baseline: number): Promise<void> {
  const { outgate } = harness;
  const isFreed = await eventually(
    async () => (await outgate.metric('outgate_open_connections')) === 0 && outgate.descriptors <= baseline,
  );
  harness.check(
    'its sockets are back at their baseline',
    isFreed,
    `${baseline} descriptors before, ${outgate.descriptors} after`,
  );
}
