// Replies, put together from the query's own question and bytes that were encoded beforehand.
import { encode } from 'dns-packet';
import { REFUSAL_TEXT } from '../core/text/refusal-text.ts';
import type { RefusalReason } from '../core/vocabulary.ts';
import { MAX_DATAGRAM_BYTES } from '../net/connection.ts';
import { type Answer, TTL_OFFSET } from '../resolver/answer.ts';
import { EDNS_PAYLOAD_BYTES, FLAG, HEADER_BYTES, RCODE, TYPE } from '../resolver/wire.ts';
import type { Envelope } from './query.ts';

/** Short, so that a name works soon after it is added to the policy. */
const REFUSAL_TTL_SECONDS = 5;
const PLAIN_UDP_BYTES = 512;
const MAX_TCP_BYTES = 0xffff;
const ECHOED_FLAGS = FLAG.opcode | FLAG.recursionDesired | FLAG.checkingDisabled;

/** RFC 8914. */
const EXTENDED_ERROR = { option: 15, other: 0, blocked: 15, prohibited: 18, noReachableAuthority: 22 };

const NOTHING = Buffer.alloc(0);
/** Tells caches how long to remember that there is no answer. Its owner, the root, lies above every name. */
const SOA = encode({
  authorities: [{ type: 'SOA', name: '.', data: { mname: 'outgate', rname: 'outgate', serial: 1 } }],
}).subarray(HEADER_BYTES);
const PLAIN_OPT = optRecord(NOTHING);

export type ErrorCause = RefusalReason | 'resolver-failed' | 'internal-error';

const ERROR_OPTS = new Map<string, Buffer>([
  ...Object.entries(REFUSAL_TEXT).map(
    ([reason, text]) => [reason, errorOpt(EXTENDED_ERROR.blocked, `outgate: ${text}`)] as const,
  ),
  ['limit', errorOpt(EXTENDED_ERROR.other, `outgate: ${REFUSAL_TEXT.limit}`)],
  // With no text it is hardly larger than the query, and of no use to someone who forges a victim's address.
  ['unauthenticated', errorOpt(EXTENDED_ERROR.prohibited, '')],
  ['resolver-failed', errorOpt(EXTENDED_ERROR.noReachableAuthority, 'outgate: the upstream resolver failed')],
  ['internal-error', errorOpt(EXTENDED_ERROR.other, 'outgate: an internal error')],
]);

/** Only what the policy refuses is NXDOMAIN, which clients remember. REFUSED would end musl's search list. */
function rcodeOf(cause: ErrorCause): number {
  if (cause === 'unauthenticated') return RCODE.refused;
  const isPassing = cause === 'resolver-failed' || cause === 'limit' || cause === 'internal-error';
  return isPassing ? RCODE.serverFailure : RCODE.noSuchName;
}

/** At most 400 bytes, so it fits any client's limit. */
export function errorReply(message: Buffer, query: Envelope, cause: ErrorCause, rcode = rcodeOf(cause)): Buffer {
  const soaTtl = rcode === RCODE.noSuchName ? REFUSAL_TTL_SECONDS : undefined;
  return assemble(message, query, rcode, NOTHING, soaTtl, ERROR_OPTS.get(cause) ?? PLAIN_OPT);
}

export function answerReply(message: Buffer, query: Envelope, answer: Answer, now: number, overTcp: boolean): Buffer {
  const { section, recordEnds } = answer;
  const { questionEnd, edns } = query;
  const ttl = Math.max(0, Math.ceil((answer.expiresAt - now) / 1000));
  const limit = overTcp
    ? MAX_TCP_BYTES
    : Math.min(MAX_DATAGRAM_BYTES, Math.max(PLAIN_UDP_BYTES, edns?.payloadBytes ?? 0));
  const room = limit - questionEnd - (answer.empty ? SOA.length : 0) - (edns ? PLAIN_OPT.length : 0);

  // A truncated reply keeps the records that fit: musl before 1.2.4 has no TCP, and uses what it gets.
  const fits = section.length <= room;
  const count = fits ? recordEnds.length : recordEnds.findIndex((end) => end > room);
  const records = fits ? section : section.subarray(0, recordEnds[count - 1] ?? 0);
  const rcode = answer.exists ? RCODE.noError : RCODE.noSuchName;
  const reply = assemble(message, query, rcode, records, answer.empty ? ttl : undefined, PLAIN_OPT);
  if (!fits) reply.writeUInt16BE(reply.readUInt16BE(2) | FLAG.truncated, 2);
  reply.writeUInt16BE(count, 6);
  for (let index = 0, start = 0; index < count; start = recordEnds[index++] ?? 0) {
    reply.writeUInt32BE(ttl, questionEnd + start + TTL_OFFSET);
  }
  return reply;
}

function assemble(
  message: Buffer,
  { questionEnd, edns }: Envelope,
  rcode: number,
  records: Buffer,
  soaTtl: number | undefined,
  opt: Buffer,
): Buffer {
  const soaStart = questionEnd + records.length;
  const optStart = soaStart + (soaTtl === undefined ? 0 : SOA.length);
  const reply = Buffer.allocUnsafe(optStart + (edns ? opt.length : 0));
  // The id and the question go back as they came, capitals and all. For so few bytes a loop beats a native copy.
  for (let at = 0; at < questionEnd; at++) reply[at] = message[at] ?? 0;
  const echoed = reply.readUInt16BE(2) & ECHOED_FLAGS;
  reply.writeUInt16BE(FLAG.response | FLAG.recursionAvailable | echoed | (rcode & FLAG.rcode), 2);
  reply.writeUInt16BE(questionEnd > HEADER_BYTES ? 1 : 0, 4);
  reply.writeUInt16BE(0, 6);
  reply.writeUInt16BE(soaTtl === undefined ? 0 : 1, 8);
  reply.writeUInt16BE(edns ? 1 : 0, 10);
  reply.set(records, questionEnd);
  if (soaTtl !== undefined) {
    reply.set(SOA, soaStart);
    reply.writeUInt32BE(soaTtl, soaStart + 5);
    reply.writeUInt32BE(soaTtl, optStart - 4);
  }
  if (edns) {
    reply.set(opt, optStart);
    reply[optStart + 5] = rcode >> 4;
    reply[optStart + 7] = edns.dnssecOk ? 0x80 : 0;
  }
  return reply;
}

function errorOpt(code: number, text: string): Buffer {
  const option = Buffer.alloc(6 + text.length);
  option.writeUInt16BE(EXTENDED_ERROR.option, 0);
  option.writeUInt16BE(2 + text.length, 2);
  option.writeUInt16BE(code, 4);
  option.write(text, 6, 'latin1');
  return optRecord(option);
}

function optRecord(options: Buffer): Buffer {
  const fixed = Buffer.alloc(11);
  fixed.writeUInt16BE(TYPE.OPT, 1);
  fixed.writeUInt16BE(EDNS_PAYLOAD_BYTES, 3);
  fixed.writeUInt16BE(options.length, 9);
  return Buffer.concat([fixed, options]);
}
