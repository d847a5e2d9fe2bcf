// The machine and the network around outgate fail.
import { execFileSync } from 'node:child_process';
import { lookUp, openTunnel, RCODE, statusOf } from './clients.ts';
import type { Harness } from './harness.ts';
import { checkSocketsFreed } from './overload.ts';
import { inParallel } from './waiting.ts';

const FEW_DESCRIPTORS = 300;

export async function deadResolver(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const baseline = outgate.descriptors;
  harness.upstreams.resolverMode = 'dead';
  const count = harness.scale(500, 20);
  const [statuses, codes] = await Promise.all([
    inParallel(count, count, () =>
      statusOf(outgate.ports.proxy, `${harness.freshName()}:${harness.upstreams.ports.echo}`),
    ),
    lookUp(outgate.ports.dns, count, () => harness.freshName()),
  ]);
  const isFailure = statuses.every((status) => status === 502 || status === 504) && codes[RCODE.failed] === count;
  harness.check('allowed names fail as upstream trouble, not as refusals', isFailure);
  harness.check('the rest is still refused', await harness.refuses());
  await harness.checkWarned('that the resolver fails', /upstream resolver is failing/);
  const failures = await outgate.metric('outgate_upstream_errors_total', 'resolver-failed');
  harness.check('the metrics count each failure', failures === 2 * count, `${failures} failures`);
  harness.upstreams.resolverMode = 'honest';
  await checkSocketsFreed(harness, baseline);
}

export async function lyingResolver(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const { upstreams } = harness;
  const rebound = await statusOf(outgate.ports.proxy, `rebound.listed.test:${upstreams.ports.trap}`);
  harness.check('a listed name that resolves to a private address is refused', rebound === 403);
  upstreams.resolverMode = 'lying';
  const statuses = await inParallel(harness.scale(500, 20), 100, () =>
    statusOf(outgate.ports.proxy, `${harness.freshName()}:${upstreams.ports.echo}`),
  );
  const isUnmoved = statuses.every((status) => status === 502 || status === 504);
  harness.check(
    'answers with a wrong id, question or owner, and broken ones, open no tunnel',
    isUnmoved,
    `${statuses.length} attempts`,
  );
  upstreams.resolverMode = 'honest';
}

export async function stalledOutput(harness: Harness): Promise<void> {
  const outgate = await harness.start('--no-process-lookup');
  outgate.child.stdout.pause();
  // Long names fill the log's backlog with fewer lines.
  await harness.flood(harness.scale(200_000, 20_000), `${'x'.repeat(54)}.`.repeat(4));
  await harness.checkWarned('on standard error', /Standard output is losing log lines \(it is not being read\)/);
  const lost = await outgate.metric('outgate_log_lines_dropped_total');
  harness.check('the lost lines are counted', lost > 0, `${lost} lines`);
}

export async function closedOutput(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  outgate.child.stdout.destroy();
  await harness.flood(harness.scale(100_000, 1_000));
  await harness.checkWarned('on standard error', /Standard output is losing log lines/);
  outgate.child.stderr.destroy();
  harness.writePolicy('broken on purpose, so that outgate has something to say');
  outgate.child.kill('SIGHUP');
  await harness.checkEnforcement('with standard error closed too');
}

export async function noDescriptors(harness: Harness): Promise<void> {
  harness.wrapper = ['prlimit', `--nofile=${FEW_DESCRIPTORS}`];
  const outgate = await harness.start();
  const baseline = outgate.descriptors;
  const target = `allowed.test:${harness.upstreams.ports.echo}`;
  const attempts = await inParallel(FEW_DESCRIPTORS, 1, () => openTunnel(outgate.ports.proxy, target));
  const tunnels = attempts.filter(({ status }) => status === 200);
  const refusals = await outgate.metric('outgate_decisions_total', 'reason="limit"');
  harness.check(
    'under a low limit, each tunnel too many is refused on record',
    refusals > 0 && tunnels.length + refusals === FEW_DESCRIPTORS,
    `${tunnels.length} open, ${refusals} refused`,
  );
  for (const { socket } of attempts) socket.destroy();
  await checkSocketsFreed(harness, baseline);

  // As if something else had used them up, which no limit of outgate's own can foresee.
  const setLimit = (soft: number) => execFileSync('prlimit', ['--pid', String(outgate.child.pid), `--nofile=${soft}:`]);
  setLimit(outgate.firstFreeDescriptor);
  const starved = await inParallel(20, 5, () =>
    statusOf(outgate.ports.proxy, `unlisted.test:${harness.upstreams.ports.trap}`),
  );
  const refusedLookups = await harness.flood(100);
  harness.check(
    'with none left at all, no tunnel opens and DNS queries are still refused',
    starved.every((status) => status !== 200) && refusedLookups === 100,
  );
  await harness.checkWarned('that descriptors have run out', /descriptors|open files|EMFILE/i);
  setLimit(FEW_DESCRIPTORS);
}
