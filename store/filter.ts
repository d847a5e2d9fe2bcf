import { UPSTREAM_FAILURES } from '../core/vocabulary.ts';
import { CLOSED_DIMENSIONS, type Dimension, type Dimensions, type SqlValue, toSql } from './tally.ts';

/** One value, or any of several. */
type AnyOf<Value> = Value | readonly Value[];

const TALLY_COLUMNS = [...CLOSED_DIMENSIONS, ...(['tool', 'turn', 'session'] as const)];
type ByDimension = { [Name in (typeof TALLY_COLUMNS)[number]]?: AnyOf<NonNullable<Dimensions[Name]>> };

/** Every field that is set must hold. */
export interface Filter extends ByDimension {
  /** Milliseconds since the epoch: `from` is included and `to` is not. */
  from?: number;
  to?: number;
  /** Canonical, and as in a policy: `name`, `*.name` for its subdomains, `.name` for both. `*` is any host. */
  host?: AnyOf<string>;
  /** Attempts on this address, whether the client gave the address itself or a name. */
  address?: string;
  port?: AnyOf<number>;
  status?: AnyOf<number>;
  method?: AnyOf<string>;
  toolId?: AnyOf<string>;
  pid?: number;
  /** Only attempts that failed upstream, or only the others. */
  failed?: boolean;
  /** Only attempts that were let through and have had no byte back although the client asked, or only the others. */
  unanswered?: boolean;
  /** Only search-suffix tries of allowed names, or only the others. */
  searchTry?: boolean;
  /** Only what is tied to a tool call, or only the rest. */
  inToolCall?: boolean;
  /** Only the own traffic of criteria and scenario steps, or only the rest. */
  inStep?: boolean;
  /** Only requests that name a package, or only the rest. */
  hasPackage?: boolean;
  /** Only requests that carry a secret's placeholder, or only the rest. */
  hasSecret?: boolean;
  /** Words, each of them in `host:port/path`, a detail, the rule or the context, or a status, reason or the like, in any ASCII case. */
  search?: string;
}

/** A condition over `tallies t` and, where it says so, `events e`. */
export interface Condition {
  sql: string;
  values: SqlValue[];
}

/** A search finds these only as a whole: `dns` is part of too many words. */
const SEARCHED_WHOLE = [
  'verdict',
  'origin',
  'reason',
  'channel',
  'ended',
  'client',
  'secret',
  'step',
] as const satisfies typeof TALLY_COLUMNS;
const FAILED = `ifnull(t.ended IN (${UPSTREAM_FAILURES.map((ending) => `'${ending}'`)}), 0)`;
/** An idle connection asked for nothing, and the bytes of an inspected tunnel are counted on its requests. */
const UNANSWERED = `(e.bytesReceived = 0 AND e.details ->> 'status' IS NULL
  AND (e.bytesSent > 0 OR e.details ->> 'method' IS NOT NULL OR e.details ->> 'durationMs' >= 1000 AND e.details ->> 'connectMs' IS NULL)
  AND e.tally IN (SELECT id FROM tallies t WHERE t.verdict != 'deny' AND t.channel NOT IN ('dns', 'packet')
    AND NOT ${FAILED} AND t.ended IS NOT 'refused' AND t.inspection IS NOT 'inspected'))`;

export function condition(sql: string, ...values: Condition['values']): Condition {
  return { sql, values };
}

export function allOf(parts: (Condition | false)[]): Condition {
  return join(parts, 'AND', '1');
}

/** The filter must have no time, address, pid, method, tool id, `unanswered` or search, since tallies do not record those. */
export function onTallies(filter: Filter): Condition {
  return allOf([
    ...sharedFields(filter),
    hostIs('t.host', filter.host),
    isAnyOf('t.port', filter.port),
    isAnyOf('t.status', filter.status),
  ]);
}

export function onEvents(filter: Filter): Condition {
  const { from, to, address, pid, search, unanswered } = filter;
  const shared = allOf(sharedFields(filter));
  const call = isAnyOf("fields ->> '$.tool.id'", filter.toolId);
  return allOf([
    from !== undefined && condition('e.time >= ?', from),
    to !== undefined && condition('e.time < ?', to),
    shared.sql !== '1' && condition(`e.tally IN (SELECT id FROM tallies t WHERE ${shared.sql})`, ...shared.values),
    hostIs('e.host', filter.host),
    address !== undefined && condition("? IN (e.host, e.details ->> 'address')", address),
    isAnyOf('e.port', filter.port),
    isAnyOf("e.details ->> 'status'", filter.status),
    isAnyOf("e.details ->> 'method'", filter.method),
    call && condition(`e.context IN (SELECT id FROM contexts WHERE ${call.sql})`, ...call.values),
    pid !== undefined && condition('e.context IN (SELECT id FROM contexts WHERE pid = ?)', pid),
    unanswered !== undefined && condition(`ifnull(${UNANSWERED}, 0) = ?`, Number(unanswered)),
    ...(search?.match(/\S+/g) ?? []).map(mentions),
  ]);
}

export function isAnyOf(column: string, wanted: AnyOf<string | number | boolean> | undefined): Condition | false {
  const values = [wanted ?? []].flat().map(toSql);
  return values.length > 0 && condition(`${column} IN (${values.map(() => '?')})`, ...values);
}

function sharedFields(filter: Filter): (Condition | false)[] {
  const { failed, searchTry, inToolCall, inStep, hasPackage, hasSecret } = filter;
  const isSet = (column: Dimension, wanted: boolean | undefined) =>
    wanted !== undefined && condition(`t.${column} IS ${wanted ? 'NOT NULL' : 'NULL'}`);
  return [
    ...TALLY_COLUMNS.map((name) => isAnyOf(`t.${name}`, filter[name])),
    failed !== undefined && condition(`${FAILED} = ?`, Number(failed)),
    isSet('searchSuffix', searchTry),
    isSet('tool', inToolCall),
    isSet('step', inStep),
    isSet('package', hasPackage),
    isSet('secret', hasSecret),
  ];
}

function hostIs(column: string, wanted: Filter['host']): Condition | false {
  const patterns = [wanted ?? []].flat();
  const alternatives = patterns.flatMap((pattern) => {
    if (pattern.startsWith('*')) return [like(column, `%${escapeLike(pattern.slice(1))}`)];
    const exact = condition(`${column} = ?`, pattern.replace(/^\./, ''));
    return pattern.startsWith('.') ? [exact, like(column, `%${escapeLike(pattern)}`)] : [exact];
  });
  return patterns.length > 0 && join(alternatives, 'OR', '0');
}

function mentions(text: string): Condition {
  const plain = `%${escapeLike(text)}%`;
  // The cheap match on the JSON text comes first; the walk then rules out a hit on a field's name.
  const inJson = (column: string): Condition => {
    const value = like('atom', plain);
    const quoted = `%${escapeLike(JSON.stringify(text).slice(1, -1))}%`;
    return allOf([
      like(column, quoted),
      condition(`EXISTS (SELECT 1 FROM json_tree(${column}) WHERE type = 'text' AND ${value.sql})`, plain),
    ]);
  };
  const context = inJson('fields');
  const tally = join([like('rule', plain), ...SEARCHED_WHOLE.map((name) => like(name, escapeLike(text)))], 'OR', '0');
  const authority = "iif(instr(e.host, ':'), '[' || e.host || ']', e.host) || ':' || e.port";
  const places = [
    like('e.host', plain),
    /:\d|\[/.test(text) && like(authority, plain),
    /.\//.test(text) && like(`${authority} || (e.details ->> 'path')`, plain),
    /.\//.test(text) && like("e.host || (e.details ->> 'path')", plain),
    /^\d{3}$/.test(text) && isAnyOf("e.details ->> 'status'", Number(text)),
    condition(`e.context IN (SELECT id FROM contexts WHERE ${context.sql})`, ...context.values),
    condition(`e.tally IN (SELECT id FROM tallies WHERE ${tally.sql})`, ...tally.values),
    inJson('e.details'),
  ];
  return join(places, 'OR', '0');
}

function like(column: string, pattern: string): Condition {
  return condition(`${column} LIKE ? ESCAPE '\\'`, pattern);
}

function escapeLike(text: string): string {
  return text.replace(/[\\%_]/g, '\\$&');
}

function join(parts: (Condition | false)[], operator: 'AND' | 'OR', ifNone: string): Condition {
  const present = parts.filter((part) => part !== false);
  const sql = present.map((part) => `(${part.sql})`).join(` ${operator} `) || ifNone;
  return { sql, values: present.flatMap((part) => part.values) };
}
