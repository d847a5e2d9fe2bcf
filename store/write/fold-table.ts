import type { DecisionEvent, Outcome } from '../../core/event.ts';
import { areAlike, areDuplicates } from '../../core/field-access.ts';
import type { Row } from './batch.ts';

/** How far back among one host's rows a duplicate is sought, which keeps the cost of an event constant. */
const LOOK_BACK = 12;

/** The rows of the next batch. Identical events of one second share a row. */
export class FoldTable {
  readonly rows: Row[] = [];
  readonly #byHost = new Map<string, Row[]>();

  /** Adds the event to a row of its duplicates, if there is one. */
  fold(event: DecisionEvent, id: number, outcome?: Partial<Outcome>): boolean {
    const candidates = this.#byHost.get(event.host);
    if (!candidates) return false;
    const second = Math.floor(event.time / 1000);
    for (let index = candidates.length - 1; index >= 0; index--) {
      const row = candidates[index] as Row;
      if (Math.floor(row.time / 1000) !== second || !areDuplicates(row.event, event)) continue;
      if (row.outcome && outcome ? !areAlike(row.outcome, outcome) : row.outcome !== outcome) continue;
      row.count += event.count;
      row.id = Math.min(row.id, id);
      row.time = Math.min(row.time, event.time);
      row.lastTime = Math.max(row.lastTime, event.time);
      if (row.outcome && outcome) addOutcome(row.outcome, outcome);
      return true;
    }
    return false;
  }

  add(row: Row): void {
    this.rows.push(row);
    const candidates = this.#byHost.get(row.event.host);
    if (!candidates) this.#byHost.set(row.event.host, [row]);
    else if (candidates.push(row) > LOOK_BACK) candidates.shift();
  }
}

function addOutcome(
  sum: Partial<Outcome>,
  { bytesSent, bytesReceived, durationMs, connectMs }: Partial<Outcome>,
): void {
  if (bytesSent !== undefined) sum.bytesSent = (sum.bytesSent ?? 0) + bytesSent;
  if (bytesReceived !== undefined) sum.bytesReceived = (sum.bytesReceived ?? 0) + bytesReceived;
  if (durationMs !== undefined) sum.durationMs = Math.max(sum.durationMs ?? 0, durationMs);
  if (connectMs !== undefined) sum.connectMs = Math.max(sum.connectMs ?? 0, connectMs);
}
