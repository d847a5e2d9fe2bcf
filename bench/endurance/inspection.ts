// A runaway client or server, with TLS inspection on.
import { once } from 'node:events';
import type { Http2ServerResponse } from 'node:http2';
import type { Readable, Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { dial, nextText } from './clients.ts';
import type { Harness } from './harness.ts';
import { frame, HEADERS, literals, PREFACE, requestHeaders } from './http2-frames.ts';
import { checkSocketsFreed } from './overload.ts';
import { InspectedOrigin, SITE } from './tls-origin.ts';
import { LOOPBACK } from './upstreams.ts';
import { eventually, inParallel } from './waiting.ts';

const STREAMS_PER_SESSION = 100;
const BLOCK = Buffer.alloc(2 ** 16, 'x');

/** Opens GETs, half of them as HTTP/2 streams and half on HTTP/1.1 connections of their own. None is read. */
async function openRequests(origin: InspectedOrigin, count: number): Promise<Readable[]> {
  const sessions = await inParallel(Math.ceil(count / 2 / STREAMS_PER_SESSION), 1, () => origin.session());
  const streams = Array.from({ length: count / 2 }, (_, index) =>
    sessions[index % sessions.length]?.request({ ':path': '/stream' }).on('error', () => {}),
  );
  const sockets = await inParallel(count / 2, 20, async () => {
    const socket = await origin.tls('http/1.1');
    socket?.write(`GET /stream HTTP/1.1\r\nHost: ${SITE}\r\n\r\n`);
    return socket;
  });
  return [...streams, ...sockets].filter((stream) => stream !== undefined);
}

/** Writes `block` until the reader stops reading or `limit` bytes have gone, and counts them. */
function pour(response: Http2ServerResponse, block: Buffer, poured: { bytes: number }, limit = Infinity): void {
  let bytes = 0;
  const next = (error?: Error | null): void => {
    if (error) return;
    if (bytes >= limit) return void response.end();
    bytes += block.length;
    poured.bytes += block.length;
    (response as Writable).write(block, next);
  };
  next();
}

async function finish(harness: Harness, origin: InspectedOrigin, baseline: number): Promise<void> {
  await origin.checkEnforcement('beside them');
  origin.disconnect();
  await checkSocketsFreed(harness, baseline);
}

export async function openStreams(harness: Harness): Promise<void> {
  const responses: Http2ServerResponse[] = [];
  const origin = await InspectedOrigin.start(harness, (_, response) => {
    responses.push(response);
    response.write('data: first\n\n');
  });
  const baseline = harness.outgate.descriptors;
  const count = harness.scale(2_000, 100);
  let carrying = 0;
  for (const stream of await openRequests(origin, count)) {
    stream.on('data', (chunk) => {
      if (chunk.includes('data: last')) carrying++;
    });
  }
  await eventually(() => responses.length === count);
  for (const response of responses) response.write('data: last\n\n');
  const isCarrying = await eventually(() => carrying === count);
  const measured = `${carrying} streams in ${harness.outgate.megabytes('VmRSS')} MB`;
  harness.check('every stream is open at once and carries events', isCarrying, measured);
  await finish(harness, origin, baseline);
}

export async function stalledStreams(harness: Harness): Promise<void> {
  const poured = { bytes: 0 };
  const origin = await InspectedOrigin.start(harness, (_, response) => pour(response, BLOCK, poured));
  const { outgate } = harness;
  const [baseline, before] = [outgate.descriptors, outgate.megabytes('VmRSS')];
  const count = harness.scale(200, 8);
  const [first] = await openRequests(origin, count);
  const isHeldBack = await eventually(async () => {
    const { bytes } = poured;
    await sleep(harness.scale(5_000, 500));
    return origin.requests === count && bytes === poured.bytes;
  }, 120_000);
  const growth = `${outgate.megabytes('VmRSS') - before} MB more memory`;
  harness.check(`${count} endless inspected downloads that nobody reads are held back`, isHeldBack, growth);
  const held = poured.bytes;
  first?.resume();
  harness.check('one moves again once it is read', await eventually(() => poured.bytes > held));
  first?.pause();
  await finish(harness, origin, baseline);
}

export async function http2Floods(harness: Harness): Promise<void> {
  const origin = await InspectedOrigin.start(harness, () => {});
  const baseline = harness.outgate.descriptors;
  const head = requestHeaders({ ':path': '/never', ':authority': SITE });
  const cancel = Buffer.of(0, 0, 0, 8);
  const padding = frame('continuation', 0, 1, literals({ 'x-pad': 'x'.repeat(120) }));
  const floods = {
    'rapid resets': Array.from({ length: 5_000 }, (_, index) => [
      frame('headers', HEADERS.whole, 2 * index + 1, head),
      frame('reset', 0, 2 * index + 1, cancel),
    ]).flat(),
    'a header block without end': [frame('headers', HEADERS.endStream, 1, head), ...Array(5_000).fill(padding)],
  };
  const connections = harness.scale(200, 4);
  for (const [name, frames] of Object.entries(floods)) {
    const bytes = Buffer.concat([PREFACE, ...frames]);
    const closed = await inParallel(connections, 4, async () => {
      const socket = await origin.tls('h2');
      socket?.resume().write(bytes);
      return socket !== undefined && eventually(() => socket.readableEnded || socket.destroyed);
    });
    harness.check(`each of ${connections} connections with ${name} is closed`, closed.every(Boolean));
  }
  await finish(harness, origin, baseline);
}

export async function hostileModelReplies(harness: Harness): Promise<void> {
  const megabytes = harness.scale(1_000, 50);
  const event = Buffer.from(
    `data: {"choices":[{"index":0,"delta":{"content":"${'word '.repeat(200)}"}}]}\n\n`.repeat(64),
  );
  const member = gzipSync(Buffer.alloc(10 * 2 ** 20, 'x'));
  const replies: Record<string, { block: Buffer; bytes: number; type: string; coding?: string }> = {
    'endless events': { block: event, bytes: megabytes * 1e6, type: 'text/event-stream' },
    'one endless event': { block: BLOCK, bytes: megabytes * 1e6, type: 'text/event-stream' },
    'a gzip bomb': { block: member, bytes: member.length * megabytes, type: 'application/json', coding: 'gzip' },
  };
  const poured = { bytes: 0 };
  const origin = await InspectedOrigin.start(harness, (request, response) => {
    const reply = replies[String(request.headers['x-reply'])];
    if (!reply) return void response.end();
    response.writeHead(200, { 'content-type': reply.type, ...(reply.coding && { 'content-encoding': reply.coding }) });
    request.resume().on('end', () => pour(response, reply.block, poured, reply.bytes));
  });
  const baseline = harness.outgate.descriptors;
  const session = await origin.session();
  const prompt = JSON.stringify({ model: 'test', stream: true, messages: [{ role: 'user', content: 'go' }] });
  for (const name of Object.keys(replies)) {
    poured.bytes = 0;
    const headers = { ':method': 'POST', ':path': '/v1/chat/completions', 'content-type': 'application/json' };
    const stream = session.request({ ...headers, 'x-reply': name }).end(prompt);
    let received = 0;
    stream.on('data', (chunk) => {
      received += chunk.length;
    });
    await once(stream, 'close');
    const measured = `${Math.round(received / 1e6)} MB, with ${harness.outgate.megabytes('VmHWM')} MB of memory at the peak`;
    harness.check(`a model's reply of ${name} arrives whole`, received > 0 && received === poured.bytes, measured);
  }
  const calls = await harness.outgate.metric('outgate_model_calls_total');
  harness.check('each was read as a model call', calls === Object.keys(replies).length, `${calls} calls`);
  await finish(harness, origin, baseline);
}

export async function wildcardNames(harness: Harness): Promise<void> {
  const origin = await InspectedOrigin.start(harness, () => {});
  const { outgate } = harness;
  const baseline = outgate.descriptors;
  const kept = await origin.session();
  const count = harness.scale(10_000, 400);
  const statuses: unknown[] = [];
  const served = await inParallel(count, 20, async (index) => {
    if (index % 100 === 0) statuses.push((await once(kept.request().resume(), 'response'))[0][':status']);
    const name = harness.freshName();
    const socket = await origin.tls('http/1.1', name);
    socket?.write(`GET / HTTP/1.1\r\nHost: ${name}\r\n\r\n`);
    const isServed = socket !== undefined && (await nextText(socket)).startsWith('HTTP/1.1 200');
    socket?.destroy();
    return isServed;
  });
  const inspected = served.filter(Boolean).length;
  const limited = await outgate.metric('outgate_decisions_total', 'reason="limit"');
  const measured = `${inspected} inspected, ${limited} refused, ${outgate.descriptors - baseline} more descriptors`;
  harness.check('each name is inspected, or refused as over the limit', inspected + limited === count, measured);
  const isUndisturbed = statuses.every((status) => status === 200);
  harness.check('a connection from before the flood works throughout', isUndisturbed, `${statuses.length} requests`);
  // The domain's share of new certificates needs a moment to refill.
  await sleep(1000);
  await finish(harness, origin, baseline);
}

export async function questionFlood(harness: Harness): Promise<void> {
  const { trap } = harness.upstreams.ports;
  // The harness's own probes must be refused without a question.
  harness.writePolicy(
    `${harness.upstreams.policy()}deny: [unlisted.test, "allowed.test:${trap}", "${LOOPBACK}:${trap}"]\n`,
  );
  const outgate = await harness.start('--ask');
  const baseline = outgate.descriptors;
  const count = harness.scale(10_000, 300);
  let refused = 0;
  const sockets = await inParallel(count, 50, async (index) => {
    const socket = dial(outgate.ports.proxy);
    socket.once('data', (reply) => {
      if (/^HTTP\/1.1 (403|503)/.test(reply.toString())) refused++;
      socket.destroy();
    });
    await new Promise((resolve) => socket.write(`CONNECT site${index}.test:${trap} HTTP/1.1\r\n\r\n`, resolve));
    return socket;
  });
  const pending = () => outgate.metric('outgate_pending_approvals');
  const isAnswered = await eventually(async () => refused + (await pending()) === count);
  const asked = await pending();
  harness.check(
    'few questions wait, and the rest are refused at once',
    isAnswered && asked <= 100,
    `${asked} of ${count} wait`,
  );
  await harness.checkEnforcement('beside them');
  for (const socket of sockets) socket.destroy();
  harness.check('their questions go with their clients', await eventually(async () => (await pending()) === 0));
  await checkSocketsFreed(harness, baseline);
}
