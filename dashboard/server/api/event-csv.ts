import { stringify } from 'csv-stringify/sync';
import { printable } from '../../../core/text/printable.ts';
import type { ShownEvent } from '../../api.ts';

/** Spreadsheets and scripts rely on this order: add at the end. */
const COLUMNS = [
  'id',
  'time',
  'run',
  'verdict',
  'origin',
  'host',
  'port',
  'reason',
  'count',
  'channel',
  'category',
  'rule',
  'evidence',
  'address',
  'protocol',
  'method',
  'path',
  'queryType',
  'searchSuffix',
  'sni',
  'detail',
  'client',
  'source',
  'ended',
  'bytesSent',
  'bytesReceived',
  'durationMs',
  'pid',
  'maskedCommand',
  'maskedParents',
  'tool',
  'turn',
  'session',
];

/** No cell can start a formula or hold a control character, whatever the agent wrote. */
export function eventsAsCsv(events: ShownEvent[], header: boolean): string {
  const rows = events.map(({ process, tool, ...fields }) => ({
    ...fields,
    pid: process?.pid,
    maskedCommand: process?.command,
    maskedParents: process?.parents.map(({ command }) => command).join(' < '),
    tool: tool?.name,
    turn: tool?.turn,
    session: tool?.session,
  }));
  return stringify(rows, {
    columns: COLUMNS,
    header,
    // Without the mark, Excel reads UTF-8 as the local code page.
    bom: header,
    record_delimiter: 'windows',
    escape_formulas: true,
    quoted_match: /;/,
    // Some spreadsheets trim a cell before they look for a formula.
    cast: { string: (text) => printable(text).trimStart() },
  });
}
