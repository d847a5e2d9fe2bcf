// The entry point of the thread that writes one run, so that no disk ever holds up a connection.
import { parentPort, workerData } from 'node:worker_threads';
import { errorMessage } from '../../core/errors.ts';
import type { Facts } from '../facts.ts';
import { Keeper, type Retention } from '../retention.ts';
import { runFilePath } from '../run-files.ts';
import { decodeBatch, type EncodedBatch } from './batch.ts';
import { FileWatch } from './file-watch.ts';
import { Writer } from './writer.ts';

export interface WriterSetup {
  directory: string;
  facts: Facts;
  retention: Retention | undefined;
}

export interface WriteOrder {
  batch: EncodedBatch | undefined;
  /** Those that have changed. */
  facts: Partial<Facts>;
  /** What `eventsDropped` would be if nothing more could be stored. */
  droppedIfFailed: number;
}

/** Every order gets one reply other than a notice. After `gone`, the next order starts a new file. */
export type WriterReply = { kind: 'written' } | { kind: 'failed' | 'gone' | 'notice'; message: string };

const { directory, facts, retention } = workerData as WriterSetup;
const path = runFilePath(directory, facts);
const reply = (message: WriterReply) => parentPort?.postMessage(message);
const keeper = retention && new Keeper(directory, path, retention, (message) => reply({ kind: 'notice', message }));
let watch = new FileWatch(path);
let writer: Writer | undefined;
let retentionTrouble: string | undefined;

function write(order: WriteOrder): WriterReply {
  try {
    const fate = watch.inspect();
    if (fate) return { kind: 'gone', message: fate };
    if (!writer) {
      writer = new Writer(path, facts);
      watch.remember();
    }
    writer.write(order.facts, order.batch && decodeBatch(order.batch));
    return { kind: 'written' };
  } catch (error) {
    const fate = watch.diagnose(error);
    if (fate) return { kind: 'gone', message: fate };
    recordLoss(order);
    return { kind: 'failed', message: errorMessage(error) };
  }
}

/** A full disk usually has room for this much, in the part of the log that the failed batch left behind. */
function recordLoss({ facts: changed, droppedIfFailed }: WriteOrder): void {
  const loss = { lastSeenAt: changed.lastSeenAt, eventsDropped: droppedIfFailed };
  try {
    writer?.write(loss);
    writer?.write({ ...changed, ...loss, batch: undefined });
  } catch {
    // The operator hears of the first failure. The run will read as interrupted, which no verdict takes for whole.
  }
}

function tidy(current: Writer): void {
  try {
    keeper?.tidy(current);
  } catch (error) {
    if (retentionTrouble === undefined) reply({ kind: 'notice', message: `Retention failed: ${errorMessage(error)}` });
    retentionTrouble = errorMessage(error);
  }
}

function makeRoom(): void {
  try {
    keeper?.survey();
  } catch {
    // The failed write has the same cause, and the operator hears of that.
  }
}

function close(): void {
  writer?.close();
  writer = undefined;
  watch = new FileWatch(path);
}

parentPort?.on('message', (order: WriteOrder | 'close') => {
  const result: WriterReply = order === 'close' ? { kind: 'written' } : write(order);
  if (order === 'close' || result.kind === 'gone') close();
  if (writer && result.kind === 'written') tidy(writer);
  if (result.kind === 'failed') makeRoom();
  if (writer?.checkpoint()) watch.remember();
  reply(result);
});
