import { areTwins } from '../../core/duplicates.ts';
import type { DecisionEvent, Outcome } from '../../core/event.ts';
import type { Row } from './batch.ts';

/** How far back among one host's rows a twin is sought, which keeps the cost of an event constant. */
const LOOK_BACK = 12;

/** Rows in the making: identical events of one second share a row. */
export class FoldTable {
  readonly rows: Row[] = [];
  readonly #byHost = new Map<string, Row[]>();

  /** Adds the event to a row of its twins, if there is one. */
  fold(event: DecisionEvent, id: number, outcome?: Outcome): boolean {
    const candidates = this.#byHost.get(event.host);
    if (!candidates) return false;
    const second = Math.floor(event.time / 1000);
    for (let index = candidates.length - 1; index >= 0; index--) {
      const row = candidates[index] as Row;
      if (Math.floor(row.time / 1000) !== second || !areTwins(row.event, event)) continue;
      if (row.outcome?.ended !== outcome?.ended || row.outcome?.address !== outcome?.address) continue;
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

function addOutcome(sum: Partial<Outcome>, outcome: Outcome): void {
  sum.bytesSent = (sum.bytesSent ?? 0) + outcome.bytesSent;
  sum.bytesReceived = (sum.bytesReceived ?? 0) + outcome.bytesReceived;
  sum.durationMs = Math.max(sum.durationMs ?? 0, outcome.durationMs);
  if (outcome.connectMs !== undefined) sum.connectMs = Math.max(sum.connectMs ?? 0, outcome.connectMs);
}
