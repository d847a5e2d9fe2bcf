// The entry point of the thread that writes one run, so that no disk ever holds up a connection.
import type { KeyObject } from 'node:crypto';
import { parentPort } from 'node:worker_threads';
import { errorMessage } from '../../core/errors.ts';
import type { Facts } from '../facts.ts';
import { signingKey } from '../signing.ts';
import { serveMessages, threadSetup } from '../sqlite-thread.ts';
import { decodeBatch, type EncodedBatch } from './batch.ts';
import { FileWatch } from './file-watch.ts';
import { Retention, type RetentionLimits } from './retention.ts';
import { Writer } from './writer.ts';

export interface WriterSetup {
  directory: string;
  path: string;
  facts: Facts;
  limits: RetentionLimits | undefined;
}

export interface WriteOrder {
  batch: EncodedBatch | undefined;
  /** Those that have changed. */
  facts: Partial<Facts> & { lastSeenAt: string };
  /** What `eventsDropped` would be if nothing more could be stored. */
  droppedIfFailed: number;
}

/** `seal` also closes the file. */
export type WriterOrder = WriteOrder | 'seal' | 'close';

/** Every order gets one reply other than a notice. After `gone`, the next order starts a new file. */
export type WriterReply = { kind: 'written' } | { kind: 'failed' | 'gone' | 'notice'; message: string };

const { directory, path, facts, limits } = threadSetup<WriterSetup>();
const notify = (message: string) => parentPort?.postMessage({ kind: 'notice', message } satisfies WriterReply);
const retention = limits && new Retention(directory, path, limits, notify);
let watch = new FileWatch(path);
let writer: Writer | undefined;
/** The key, or why there is none. It is read at the start, so that the command cannot put another in its place. */
let key: KeyObject | string | undefined;
let hasRetentionFailed = false;

function write(order: WriteOrder): WriterReply {
  try {
    const fate = watch.inspect();
    if (fate) return { kind: 'gone', message: fate };
    if (!writer) {
      writer = new Writer(path, facts);
      watch.remember();
    }
    writer.write(order.facts, order.batch && decodeBatch(order.batch));
    key ??= readKey();
    return { kind: 'written' };
  } catch (error) {
    const fate = watch.diagnose(error);
    if (fate) return { kind: 'gone', message: fate };
    recordLoss(order);
    return { kind: 'failed', message: errorMessage(error) };
  }
}

/** A full disk usually has room for this much, in the part of the log that the failed batch left behind. */
function recordLoss({ batch, facts: changed, droppedIfFailed }: WriteOrder): void {
  const loss = { lastSeenAt: changed.lastSeenAt, heartbeat: changed.heartbeat, eventsDropped: droppedIfFailed };
  // A batch may hold only bytes or calls. Its loss is in no count, so the run must not read as ended in order.
  const endedAt = batch && droppedIfFailed === 0 ? undefined : changed.endedAt;
  try {
    writer?.write(loss);
    writer?.write({ ...changed, ...loss, endedAt, batch: undefined });
  } catch {
    // The operator hears of the first failure. The run will read as interrupted, which no verdict counts as wholly recorded.
  }
}

function applyRetention(current: Writer, now: number): void {
  try {
    retention?.apply(current, now);
  } catch (error) {
    if (!hasRetentionFailed) notify(`Retention failed: ${errorMessage(error)}`);
    hasRetentionFailed = true;
  }
}

function makeRoom(): void {
  try {
    retention?.survey();
  } catch {
    // The failed write has the same cause, and the operator hears of that.
  }
}

function readKey(): KeyObject | string {
  try {
    return signingKey(directory);
  } catch (error) {
    return errorMessage(error);
  }
}

function seal(): void {
  try {
    if (typeof key !== 'object') throw new Error(key);
    writer?.seal(facts.id, key);
  } catch (error) {
    notify(`This run is not sealed. ${errorMessage(error)}`);
  }
}

function close(): void {
  writer?.close();
  writer = undefined;
  watch = new FileWatch(path);
}

function carryOut(order: WriteOrder): WriterReply {
  const result = write(order);
  if (result.kind === 'gone') close();
  if (result.kind === 'failed') makeRoom();
  if (writer && result.kind === 'written') applyRetention(writer, Date.parse(order.facts.lastSeenAt));
  if (writer?.checkpoint()) watch.remember();
  return result;
}

serveMessages((order: WriterOrder): WriterReply => {
  if (typeof order === 'object') return carryOut(order);
  if (order === 'seal') seal();
  close();
  return { kind: 'written' };
});
