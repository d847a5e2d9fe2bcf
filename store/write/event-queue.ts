import type { DecisionEvent, EventSink, Outcome, ProcessInfo } from '../../core/event.ts';
import { opensConnection } from '../../core/public-event.ts';
import type { Batch, Progress, Row } from './batch.ts';
import { FoldTable } from './fold-table.ts';

/** About 40,000 ordinary rows: a second of the worst flood, or hours of an agent's work while the disk is full. */
const QUEUE_BYTES = 16 * 2 ** 20;
/** Datagrams are the cheapest flood, so they may not take the room that connections need. */
const DATAGRAM_SHARE = 0.75;
const ROW_BYTES = 400;

interface Connection extends Progress {
  outcome: Partial<Outcome>;
  isStored: boolean;
}

/**
 * What waits for the writer, folded and bounded. A connection that ends before the next batch folds with those that
 * ended alike. One that is still open then gets a row of its own, which is kept up to date.
 */
export class EventQueue implements Required<EventSink> {
  /** Decisions for which there was no room. */
  dropped = 0;
  /** Decisions that the next batch will hold. */
  waiting = 0;
  readonly #capacity: number;
  #bytes = 0;
  #lastId = 0;
  readonly #processes = new Set<ProcessInfo>();
  #settled = new FoldTable();
  #failedLookups = new FoldTable();
  #open = new Map<DecisionEvent, Connection>();
  #changed = new Set<Connection>();

  constructor(capacity = QUEUE_BYTES) {
    this.#capacity = capacity;
  }

  /** From 0 to 1. */
  get fullness(): number {
    return this.#bytes / this.#capacity;
  }

  decision(event: DecisionEvent): void {
    const id = ++this.#lastId;
    const isKept = opensConnection(event) ? this.#openConnection(event, id) : this.#keep(this.#settled, event, id);
    if (isKept) this.waiting += event.count;
    else this.dropped += event.count;
  }

  transferred(event: DecisionEvent, bytesSent: number, bytesReceived: number): void {
    const connection = this.#open.get(event);
    if (!connection) return;
    const { outcome } = connection;
    outcome.bytesSent = (outcome.bytesSent ?? 0) + bytesSent;
    outcome.bytesReceived = (outcome.bytesReceived ?? 0) + bytesReceived;
    this.#changed.add(connection);
  }

  closed(event: DecisionEvent, outcome: Outcome): void {
    if (event.channel === 'dns') return void this.#keep(this.#failedLookups, event, ++this.#lastId, outcome);
    const connection = this.#open.get(event);
    if (!connection) return;
    this.#open.delete(event);
    if (connection.isStored) {
      connection.outcome = outcome;
      this.#changed.add(connection);
      return;
    }
    this.#changed.delete(connection);
    if (this.#settled.fold(event, connection.id, outcome)) this.#bytes -= ownBytes(event);
    else this.#settled.add(newRow(event, connection.id, outcome));
  }

  /** Nothing where there is no news. */
  take(): Batch | undefined {
    if (this.#bytes === 0 && this.#changed.size === 0) return undefined;
    const batch = { rows: this.#settled.rows, progress: [] as Progress[], failedLookups: this.#failedLookups.rows };
    for (const connection of this.#changed) {
      (connection.isStored ? batch.progress : batch.rows).push({ ...connection, outcome: { ...connection.outcome } });
      // The writer finds its tally again by these fields, so they must not change.
      if (!connection.isStored) connection.event = { ...connection.event };
      connection.isStored = true;
      connection.storedSent = connection.outcome.bytesSent ?? 0;
      connection.storedReceived = connection.outcome.bytesReceived ?? 0;
    }
    // Made anew: a table that has grown old keeps alive all that has passed through it since (see `LinkedList`).
    this.#changed = new Set();
    this.#open = new Map(this.#open);
    this.#processes.clear();
    this.#settled = new FoldTable();
    this.#failedLookups = new FoldTable();
    this.#bytes = 0;
    this.waiting = 0;
    return batch;
  }

  #keep(table: FoldTable, event: DecisionEvent, id: number, outcome?: Outcome): boolean {
    if (table.fold(event, id, outcome)) return true;
    if (!this.#makeRoom(event)) return false;
    table.add(newRow(event, id, outcome));
    return true;
  }

  #openConnection(event: DecisionEvent, id: number): boolean {
    if (!this.#makeRoom(event)) return false;
    const { time, count } = event;
    const outcome = { bytesSent: 0, bytesReceived: 0 };
    const connection = {
      id,
      time,
      lastTime: time,
      count,
      event,
      outcome,
      storedSent: 0,
      storedReceived: 0,
      isStored: false,
    };
    this.#open.set(event, connection);
    this.#changed.add(connection);
    return true;
  }

  #makeRoom(event: DecisionEvent): boolean {
    const { channel, process } = event;
    if (this.fullness >= (channel === 'dns' || channel === 'packet' ? DATAGRAM_SHARE : 1)) return false;
    this.#bytes += ownBytes(event);
    if (process && !this.#processes.has(process)) {
      this.#bytes += process.parents.reduce((sum, { command }) => sum + command.length, process.command.length);
      this.#processes.add(process);
    }
    return true;
  }
}

function ownBytes({ host, path, detail, tool }: DecisionEvent): number {
  const call = tool ? [tool.name, tool.id, tool.turn, tool.session].join('').length : 0;
  return ROW_BYTES + call + host.length + (path?.length ?? 0) + (detail?.length ?? 0);
}

function newRow(event: DecisionEvent, id: number, outcome: Outcome | undefined): Row {
  return { id, time: event.time, lastTime: event.time, count: event.count, event, outcome: outcome && { ...outcome } };
}
