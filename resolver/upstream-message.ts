// Queries to an upstream resolver, and what may be trusted in its replies. Pure.
import { isDeepStrictEqual } from 'node:util';
import { decode, encode, type OptAnswer, type RecordType, type Answer as ResourceRecord } from 'dns-packet';
import { EDNS_PAYLOAD_BYTES, FLAG, HEADER_BYTES, RCODE, TYPE, typeName } from './wire.ts';

/** Real chains through CDNs stay under ten. */
const MAX_ALIASES = 16;
/** A change of address is noticed within the hour, whatever the zone asks for. */
const MAX_TTL_SECONDS = 3600;
/** A name that has just been created should soon work. */
const MAX_NEGATIVE_TTL_SECONDS = 30;
const NEGATIVE_TTL_WITHOUT_SOA_SECONDS = 5;
const SMALLEST_RECORD_BYTES = 11;
const REPLACEMENT_CHARACTER = '\ufffd';

export interface UpstreamQuery {
  id: number;
  name: string;
  type: number;
  edns: boolean;
}

export interface ValidatedReply {
  exists: boolean;
  records: ResourceRecord[];
  ttlSeconds: number;
}

/** `unrelated` is no reply to this query, and may be a forgery: the real one can still come. */
export type UpstreamReply = ValidatedReply | 'unrelated' | 'truncated' | 'no-edns' | 'failed';

const OPT: OptAnswer = {
  type: 'OPT',
  name: '.',
  udpPayloadSize: EDNS_PAYLOAD_BYTES,
  extendedRcode: 0,
  ednsVersion: 0,
  flags: 0,
  flag_do: false,
  options: [],
};

/** Made from the name and type alone: no other bit that a client sent, not even its capitals, can carry data out. */
export function encodeQuery({ id, name, type, edns }: UpstreamQuery): Buffer {
  const questions = [{ name, type: `UNKNOWN_${type}` as RecordType }];
  return encode({ id, type: 'query', flags: FLAG.recursionDesired, questions, additionals: edns ? [OPT] : [] });
}

export function readReply(message: Buffer, query: UpstreamQuery): UpstreamReply {
  if (message.length < HEADER_BYTES || message.readUInt16BE(0) !== query.id) return 'unrelated';
  const flags = message.readUInt16BE(2);
  if ((flags & (FLAG.response | FLAG.opcode)) !== FLAG.response) return 'unrelated';
  const rcode = flags & FLAG.rcode;
  const isAnswer = rcode === RCODE.noError || rcode === RCODE.noSuchName;
  // Servers often leave the question out of an error.
  if ((isAnswer || message.readUInt16BE(4) !== 0) && !repeatsQuestion(message, query)) return 'unrelated';
  if (rcode === RCODE.formatError && query.edns) return 'no-edns';
  if (!isAnswer) return 'failed';
  if (flags & FLAG.truncated) return 'truncated';
  // dns-packet trusts the counts, and would spend milliseconds on a short packet that claims thousands.
  const recordCount = message.readUInt16BE(6) + message.readUInt16BE(8) + message.readUInt16BE(10);
  if (recordCount * SMALLEST_RECORD_BYTES > message.length) return 'failed';
  try {
    return validate(message, query, rcode === RCODE.noError);
  } catch {
    return 'failed';
  }
}

/** On the bytes, because dns-packet reads a label that holds a dot as two labels. */
function repeatsQuestion(message: Buffer, query: UpstreamQuery): boolean {
  const asked = encodeQuery({ ...query, edns: false });
  const nameEnd = asked.length - 4;
  return (
    message.readUInt16BE(4) === 1 &&
    message.length >= asked.length &&
    message.toString('latin1', HEADER_BYTES, nameEnd).toLowerCase() ===
      asked.toString('latin1', HEADER_BYTES, nameEnd) &&
    message.readUInt32BE(nameEnd) === asked.readUInt32BE(nameEnd)
  );
}

/** Keeps the chain of aliases from the name and the records at its end. Anything else is the server's own idea. */
function validate(message: Buffer, { name, type }: UpstreamQuery, exists: boolean): ValidatedReply | 'failed' {
  const { answers = [], authorities = [] } = decode(message);
  // dns-packet reads past the end of a message whose last record is cut short.
  if (decode.bytes > message.length) return 'failed';
  const ownedBy = (owner: string) =>
    answers.filter((record) => record.type !== 'OPT' && record.class === 'IN' && record.name.toLowerCase() === owner);
  const records: ResourceRecord[] = [];
  let candidates = ownedBy(name);
  while (type !== TYPE.CNAME) {
    const alias = candidates.find((record) => record.type === 'CNAME');
    if (alias?.type !== 'CNAME') break;
    if (records.push(alias) > MAX_ALIASES) return 'failed';
    candidates = ownedBy(alias.data.toLowerCase());
  }
  const wanted = exists ? candidates.filter((record) => hasType(record, type)) : [];
  records.push(...(type === TYPE.CNAME ? wanted.slice(0, 1) : wanted));
  if (!records.every(survivesEncoding)) return 'failed';
  const ceiling = wanted.length > 0 ? MAX_TTL_SECONDS : negativeTtl(authorities);
  return { exists, records, ttlSeconds: Math.min(ceiling, ...records.map(ttlOf)) };
}

/** dns-packet reads the names in a record as UTF-8 text with dots, which not every label comes back from. */
function survivesEncoding(record: ResourceRecord): boolean {
  if (record.type === 'A' || record.type === 'AAAA' || record.type === 'OPT') return true;
  const texts = typeof record.data === 'string' ? [record.data] : Object.values(record.data);
  if (texts.some((text) => typeof text === 'string' && text.includes(REPLACEMENT_CHARACTER))) return false;
  const [again] = decode(encode({ answers: [record] })).answers ?? [];
  return again !== undefined && 'data' in again && isDeepStrictEqual(again.data, record.data);
}

function hasType(record: ResourceRecord, type: number): boolean {
  if (record.type === typeName(type)) return true;
  const encodedType = encode({ questions: [{ name: '.', type: record.type }] }).readUInt16BE(HEADER_BYTES + 1);
  return encodedType === type;
}

function negativeTtl(authorities: ResourceRecord[]): number {
  const soa = authorities.find((record) => record.type === 'SOA');
  if (!soa) return NEGATIVE_TTL_WITHOUT_SOA_SECONDS;
  return Math.min(MAX_NEGATIVE_TTL_SECONDS, ttlOf(soa), soa.data.minimum ?? 0);
}

function ttlOf(record: ResourceRecord): number {
  const ttl = record.type === 'OPT' ? 0 : (record.ttl ?? 0);
  // RFC 2181, section 8: with the top bit set it counts as zero.
  return ttl >= 2 ** 31 ? 0 : ttl;
}
