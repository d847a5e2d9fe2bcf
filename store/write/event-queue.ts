import type { ModelCall, ToolCallSpan } from '../../core/conversation.ts';
import type { DecisionEvent, EventSink, Outcome, ProcessInfo } from '../../core/event.ts';
import { opensConnection } from '../../core/public-event.ts';
import type { Batch, CallRow, ConnectionUpdate, Row } from './batch.ts';
import { FoldTable } from './fold-table.ts';

/** About 40,000 ordinary rows: a second of the worst flood, or hours of an agent's work while the disk is full. */
const QUEUE_BYTES = 16 * 2 ** 20;
/** Datagrams are the cheapest flood, so they may not take the room that connections need. */
const DATAGRAM_SHARE = 0.75;
const ROW_BYTES = 400;

interface Connection extends ConnectionUpdate {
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
  /** Model calls and tool calls for which there was no room. */
  callsDropped = 0;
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
  #calls: CallRow[] = [];

  constructor(capacity = QUEUE_BYTES) {
    this.#capacity = capacity;
  }

  /** From 0 to 1. */
  get fullness(): number {
    return this.#bytes / this.#capacity;
  }

  decision(event: DecisionEvent): void {
    const id = ++this.#lastId;
    const isKept = opensConnection(event)
      ? this.#openConnection(event, id)
      : this.#keep(this.#settled, event, id, nameSent(event));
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
    if (event.channel === 'dns') {
      this.#keep(this.#failedLookups, event, ++this.#lastId, { ...outcome, ...nameSent(event) });
      return;
    }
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

  modelCall(call: ModelCall): void {
    this.#addCall({ kind: 'model', key: `${call.id}`, time: call.startedAt, fields: JSON.stringify(call) });
  }

  toolCall(call: ToolCallSpan): void {
    const key = `${call.modelCall} ${call.id}`;
    this.#addCall({ kind: 'tool', key, time: call.startedAt, fields: JSON.stringify(call) });
  }

  /** Returns undefined if nothing has happened since the last batch. */
  take(): Batch | undefined {
    if (this.#bytes === 0 && this.#changed.size === 0) return undefined;
    const batch = {
      rows: this.#settled.rows,
      progress: [] as ConnectionUpdate[],
      failedLookups: this.#failedLookups.rows,
      calls: this.#calls,
    };
    for (const connection of this.#changed) {
      (connection.isStored ? batch.progress : batch.rows).push({ ...connection, outcome: { ...connection.outcome } });
      // The writer finds its tally again by these fields, so they must not change.
      if (!connection.isStored) connection.event = { ...connection.event };
      connection.isStored = true;
      connection.storedSent = connection.outcome.bytesSent ?? 0;
      connection.storedReceived = connection.outcome.bytesReceived ?? 0;
    }
    // New collections, since a long-lived one keeps its deleted entries from being collected (see `LinkedList`).
    this.#changed = new Set();
    this.#open = new Map(this.#open);
    this.#processes.clear();
    this.#settled = new FoldTable();
    this.#failedLookups = new FoldTable();
    this.#calls = [];
    this.#bytes = 0;
    this.waiting = 0;
    return batch;
  }

  #addCall(row: CallRow): void {
    if (this.fullness >= 1) this.callsDropped++;
    else {
      this.#bytes += row.fields.length;
      this.#calls.push(row);
    }
  }

  #keep(table: FoldTable, event: DecisionEvent, id: number, outcome?: Partial<Outcome>): boolean {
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

/** The bytes of a name that went upstream with no connection to count them. They are summed like those of a connection. */
function nameSent({ bytesSent }: DecisionEvent): Partial<Outcome> | undefined {
  return bytesSent ? { bytesSent } : undefined;
}

function ownBytes({ host, path, detail, tool }: DecisionEvent): number {
  const call = tool ? [tool.name, tool.id, tool.turn, tool.session].join('').length : 0;
  return ROW_BYTES + call + host.length + (path?.length ?? 0) + (detail?.length ?? 0);
}

function newRow(event: DecisionEvent, id: number, outcome: Partial<Outcome> | undefined): Row {
  return { id, time: event.time, lastTime: event.time, count: event.count, event, outcome: outcome && { ...outcome } };
}
