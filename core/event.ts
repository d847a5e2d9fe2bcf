// An event's fields are defined here and nowhere else. The types, the folding of duplicates, the store's columns, its
// filters, the log and the CSV all follow from these two tables, so a new field is one line in one of them.
import type { Category, Channel, Ending, InspectionResult, Origin, Reason, Verdict } from './vocabulary.ts';

/** Commands have their secrets masked. Parents run from the nearest outward. */
export interface ProcessInfo {
  pid: number;
  command: string;
  parents: { pid: number; command: string }[];
}

/** The tool call under way, as the model's reply or a runtime's hook named it. */
export interface ToolCall {
  name: string;
  id?: string;
  turn?: string;
  session?: string;
}

/** What a request to a registry names. Only a download has a version. */
export interface PackageInfo {
  ecosystem: string;
  name: string;
  version?: string;
}

/**
 * How the store keeps a field.
 * - `column`: in a column of its own, which the store's code names.
 * - `dimension`: it has few values, and a run's totals can be grouped and filtered by it.
 * - `open-dimension`: the same, but a client can vary it without end, so after a flood only single events have it.
 * - `context`: it is long and many events share it, so it is stored once.
 * - `detail`: with each event.
 */
export type Storage = 'column' | 'dimension' | 'open-dimension' | 'context' | 'detail';

/** SQLite has only text and numbers, so a dimension of another type says what it is. */
export type Encoding = 'boolean' | 'json';
type EncodingOf<Value> = [Value] extends [string | number | undefined] ? [] : [encoding: Encoding];

export interface Field<Value = unknown, Kept extends Storage = Storage> {
  storage: Kept;
  encoding?: Encoding;
  /** Never set. It carries the field's type, in which `undefined` makes the field optional. */
  type?: [Value];
}

const column = <Value>(): Field<Value, 'column'> => ({ storage: 'column' });
const context = <Value>(): Field<Value, 'context'> => ({ storage: 'context' });
const detail = <Value>(): Field<Value, 'detail'> => ({ storage: 'detail' });

function dimension<Value>(...[encoding]: EncodingOf<Value>): Field<Value, 'dimension'> {
  return { storage: 'dimension', encoding };
}

function openDimension<Value>(...[encoding]: EncodingOf<Value>): Field<Value, 'open-dimension'> {
  return { storage: 'open-dimension', encoding };
}

export const EVENT_FIELDS = {
  /** Milliseconds since the epoch; ISO 8601 wherever it is shown. */
  time: column<number>(),
  run: column<string>(),
  channel: dimension<Channel>(),
  verdict: dimension<Verdict>(),
  reason: dimension<Reason>(),
  /** The deciding rule's text and place: `pypi.org (outgate.yaml:4)`. */
  rule: dimension<string | undefined>(),
  /** The canonical name, or the address where there is no name, or empty where a malformed request named neither. */
  host: column<string>(),
  port: column<number | undefined>(),
  /** The address asked for, refused or about to be dialled; for a stray DNS query, the outside resolver. */
  address: openDimension<string | undefined>(),
  /** `tcp`, `udp`, `tls`, `http`, `https`, `icmp`, `icmpv6`, or an IP protocol's number. */
  protocol: dimension<string | undefined>(),
  origin: dimension<Origin>(),
  evidence: context<string>(),
  category: dimension<Category>(),
  process: context<ProcessInfo | undefined>(),
  count: column<number>(),
  /** The policy's name for the client. */
  client: dimension<string | undefined>(),
  /** The client's address, where it is not on this machine. */
  source: context<string | undefined>(),
  method: detail<string | undefined>(),
  /** With its secrets masked, and never with the query string. */
  path: detail<string | undefined>(),
  /** The record type of a DNS query, such as `AAAA`. */
  queryType: detail<string | undefined>(),
  /** Set on a refused DNS query that is only an allowed name tried under this search-list suffix. */
  searchSuffix: openDimension<string | undefined>(),
  /** The name in a TLS ClientHello, where it is not `host`. */
  sni: detail<string | undefined>(),
  /** What exactly was wrong, where `reason` alone does not say. */
  detail: detail<string | undefined>(),
  /** True where the runtime's model is known not to have answered yet. */
  startup: dimension<boolean | undefined>('boolean'),
  tool: context<ToolCall | undefined>(),
  package: openDimension<PackageInfo | undefined>('json'),
  /** The name of the policy's secret whose placeholder the request carried. */
  secret: dimension<string | undefined>(),
  /** True where that placeholder was on its way to a host that the secret is not for. It was not swapped. */
  secretMisuse: dimension<boolean | undefined>('boolean'),
  /** The criterion or scenario step whose own traffic this is. */
  step: dimension<string | undefined>(),
  /** The length of a name that went to the upstream resolver, on a DNS query or on a refusal of its addresses. */
  bytesSent: column<number | undefined>(),
};

export const OUTCOME_FIELDS = {
  ended: dimension<Ending>(),
  bytesSent: column<number>(),
  bytesReceived: column<number>(),
  durationMs: detail<number>(),
  /** The address that answered, and how long it took to connect to it. */
  address: detail<string | undefined>(),
  connectMs: detail<number | undefined>(),
  /** The status of the response to an HTTP request. */
  status: openDimension<number | undefined>(),
  /** Whether the requests in a tunnel were read, or else why not. */
  inspection: dimension<InspectionResult | undefined>(),
};

type ValueOf<Of> = Of extends Field<infer Value> ? Value : never;
type Values<Fields> = {
  [Name in keyof Fields as undefined extends ValueOf<Fields[Name]> ? never : Name]: ValueOf<Fields[Name]>;
} & {
  [Name in keyof Fields as undefined extends ValueOf<Fields[Name]> ? Name : never]?: ValueOf<Fields[Name]>;
};

/** One decision. Every text in it may have been written by the agent. */
export interface DecisionEvent extends Values<typeof EVENT_FIELDS> {}

/** How an attempt that was let through went. Bytes are counted from the client's side. */
export interface Outcome extends Values<typeof OUTCOME_FIELDS> {}

export type FieldName<Fields, Kept extends Storage = Storage> = {
  [Name in keyof Fields]: Fields[Name] extends { storage: Kept } ? Name : never;
}[keyof Fields];

/** The names of the fields that are kept in one of these ways, in the table's order. */
export function fieldsKeptAs<Fields extends Record<string, Field>, Kept extends Storage>(
  fields: Fields,
  ...storages: Kept[]
): FieldName<Fields, Kept>[] {
  const kept = Object.entries(fields).filter(([, { storage }]) => storages.some((one) => one === storage));
  return kept.map(([name]) => name as FieldName<Fields, Kept>);
}

/**
 * A consumer of events. Calls come from the relay path, so none may block or throw.
 *
 * Every event that is not `deny`, on a channel other than `dns` and `packet`, is followed by exactly one `closed` with
 * the same object. A `dns` event gets one only when the upstream resolver failed.
 */
export interface EventSink {
  decision(event: DecisionEvent): void;
  /** Bytes moved since the last call: about once a second while they flow, and once more before `closed`. */
  transferred?(event: DecisionEvent, bytesSent: number, bytesReceived: number): void;
  closed?(event: DecisionEvent, outcome: Outcome): void;
}
