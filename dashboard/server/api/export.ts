import { stringify } from 'csv-stringify/sync';
import { EVENT_FIELDS, OUTCOME_FIELDS } from '../../../core/event.ts';
import { publicEvent } from '../../../core/public-event.ts';
import { printable, printableJson } from '../../../core/text/printable.ts';
import type { RunReader } from '../../../store/reader.ts';
import type { ShownEvent } from '../../api.ts';
import { PARAMETERS, readParameters } from './parameters.ts';
import type { Query, QueryResult } from './query.ts';

/** A chunk is small enough that other queries get their turn during an export. */
const EVENTS_PER_CHUNK = 2000;

/** Spreadsheets and scripts rely on the order of these columns. Every other field of an event follows them. */
const FIRST_COLUMNS = [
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
const FIELDS = Object.keys({ ...EVENT_FIELDS, ...OUTCOME_FIELDS }).filter((name) => name !== 'process');
const COLUMNS = [...new Set([...FIRST_COLUMNS, ...FIELDS])];

/** The first chunk fixes the run and its last event, so that the export of a live run ends. */
export function exportChunk(reader: RunReader, query: Query): QueryResult {
  const { afterId, beforeId } = query.remaining ?? { afterId: 0, beforeId: reader.lastEventId() + 1 };
  const filter = readParameters(PARAMETERS.filter, query);
  const events = reader.events({ filter, afterId, beforeId, limit: EVENTS_PER_CHUNK }).map(publicEvent);
  const last = events[EVENTS_PER_CHUNK - 1];
  return {
    text: query.kind === 'csv' ? asCsv(events, !query.remaining) : asJsonLines(events),
    next: last && { ...query, run: reader.file.id, remaining: { afterId: last.id, beforeId } },
  };
}

function asJsonLines(events: ShownEvent[]): string {
  return events.map((event) => `${printableJson(event)}\n`).join('');
}

/** No cell can start a formula or hold a control character, whatever the agent wrote. */
function asCsv(events: ShownEvent[], header: boolean): string {
  const rows = events.map(({ process, tool, ...fields }) => ({
    ...fields,
    pid: process?.pid,
    maskedCommand: process?.command,
    maskedParents: process?.parents.map(({ command }) => command).join(' < '),
    package: fields.package && Object.values(fields.package).join(' '),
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
    cast: { string: (text) => printable(text).trimStart(), boolean: String },
  });
}
