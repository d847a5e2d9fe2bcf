import type { RunReader } from '../../store/reader.ts';
import type { Turn } from '../model.ts';
import { COUNTED, countsOf, distinct, groupBy, spanOf } from './traffic.ts';

/** The turns in which a tool used the network, in order. Only a runtime's hook can tell them. */
export function turnsOf(reader: RunReader): Turn[] {
  const filter = { inToolCall: true, ...COUNTED };
  const calls = reader.tally({ by: ['session', 'turn', 'tool', 'verdict', 'host'], filter, order: 'first' });
  return groupBy(calls, ({ session, turn }) => JSON.stringify([session, turn])).map((rows) => ({
    session: rows[0].session ?? null,
    turn: rows[0].turn ?? null,
    tools: distinct(rows.map(({ tool }) => tool)),
    ...spanOf(rows),
    ...countsOf(rows),
    hosts: distinct(rows.map(({ host }) => host)),
    refusedHosts: distinct(rows.filter(({ verdict }) => verdict !== 'allow').map(({ host }) => host)),
  }));
}
