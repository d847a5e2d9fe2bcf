import { setTimeout as sleep } from 'node:timers/promises';
import { dial, echoes, fetchThrough, lookUp, nextText, openTunnel, RCODE } from './clients.ts';
import type { Harness } from './harness.ts';
import { checkSocketsFreed } from './overload.ts';
import { eventually } from './waiting.ts';

/** Keeps the load heavy without letting one kind of it starve the others. */
const REST_MS = 5;

/** Each says whether outgate did the right thing. */
const OPERATIONS: Record<string, (harness: Harness) => Promise<boolean>> = {
  allowed: (harness) => harness.allows(),
  refused: (harness) => harness.refuses(),
  'distinct names': async (harness) => (await harness.flood(10)) === 10,
  'cached DNS queries': async ({ outgate }) =>
    (await lookUp(outgate.ports.dns, 20, () => 'allowed.test'))[RCODE.answered] === 20,
  'plain HTTP': async (harness) =>
    (await fetchThrough(
      harness.outgate.ports.proxy,
      `http://${harness.freshName()}:${harness.upstreams.ports.web}/`,
    )) === 200,
  async 'a download that is reset'({ outgate, upstreams }) {
    const { socket, status } = await openTunnel(outgate.ports.proxy, `allowed.test:${upstreams.ports.firehose}`);
    await sleep(REST_MS * 20);
    socket.resetAndDestroy();
    return status === 200;
  },
  async 'a tunnel that outlives reloads'({ outgate, upstreams }) {
    const { socket } = await openTunnel(outgate.ports.proxy, `allowed.test:${upstreams.ports.echo}`);
    await sleep(REST_MS * 200);
    return echoes(socket).finally(() => socket.destroy());
  },
  async malformed({ outgate }) {
    const socket = dial(outgate.ports.proxy);
    socket.write('\0 not a request\r\n\r\n');
    return (await nextText(socket).finally(() => socket.destroy())).startsWith('HTTP/1.1 4');
  },
};

/**
 * The baseline is taken at rest after a first, shorter round of the same load: caches and compiled code are then as
 * large as they get, and whatever grows further is a leak.
 */
export async function soak(harness: Harness): Promise<void> {
  const outgate = await harness.start();
  const descriptors = outgate.descriptors;
  const [warmUpMs, loadMs, restMs, slackMegabytes] = harness.scale(
    [90_000, 600_000, 60_000, 25],
    [1_500, 4_000, 200, 100],
  );
  await mixedLoad(harness, warmUpMs);
  await sleep(restMs);
  const baseline = outgate.megabytes('VmRSS');

  const { acts, wrong } = await mixedLoad(harness, loadMs);
  harness.check(
    `${loadMs / 1000} s of mixed load get the right answers`,
    wrong.size === 0,
    `${acts} rounds ${[...wrong].join(', ')}`.trim(),
  );
  const [applied, rejected] = [await reloads(harness, 'success'), await reloads(harness, 'failure')];
  harness.check(
    'good edits of the policy apply and broken ones do not',
    applied > 0 && rejected > 0,
    `${applied} applied, ${rejected} rejected`,
  );
  await checkSocketsFreed(harness, descriptors);
  await sleep(restMs);
  const after = outgate.megabytes('VmRSS');
  harness.check(
    `its memory is back within ${slackMegabytes} MB of its baseline`,
    after <= baseline + slackMegabytes,
    `${baseline} MB before, ${after} MB after`,
  );
}

function reloads({ outgate }: Harness, result: string): Promise<number> {
  return outgate.metric('outgate_policy_reloads_total', result);
}

async function mixedLoad(harness: Harness, durationMs: number): Promise<{ acts: number; wrong: Set<string> }> {
  const deadline = Date.now() + durationMs;
  const outcome = { acts: 0, wrong: new Set<string>() };
  const lanes = Object.entries(OPERATIONS).map(async ([name, act]) => {
    for (; Date.now() < deadline; await sleep(REST_MS)) {
      outcome.acts++;
      if (!(await act(harness))) outcome.wrong.add(name);
    }
  });
  for (let edit = 0; edit < 3 || Date.now() < deadline; edit++) {
    const result = edit % 3 === 1 ? 'failure' : 'success';
    const before = await reloads(harness, result);
    harness.writePolicy(result === 'failure' ? 'alow: ["*"]\n' : harness.upstreams.policy(`edit${Date.now()}`));
    if (edit % 2 === 0) harness.outgate.child.kill('SIGHUP');
    if (!(await eventually(async () => (await reloads(harness, result)) > before))) outcome.wrong.add('reload');
    await sleep(harness.scale(2_000, 0));
  }
  await Promise.all(lanes);
  return outcome;
}
