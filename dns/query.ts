// A strict reader of DNS queries. dns-packet is too lenient here: it reads a label that holds a dot or a NUL as clean.

import { type Host, parseHost } from '../policy/host.ts';
import { CLASS_IN, FLAG, HEADER_BYTES, RCODE, TYPE } from '../resolver/wire.ts';

const MAX_LABEL_BYTES = 63;
const MAX_NAME_BYTES = 255;
const OPT_BYTES = 11;
const DNSSEC_OK = 0x8000;
const DOT = 0x2e;

/** What a reply must repeat or respect. */
export interface Envelope {
  /** Where the question ends, or the header if no question could be read. */
  questionEnd: number;
  edns: { payloadBytes: number; dnssecOk: boolean } | undefined;
}

export interface DnsQuery extends Envelope {
  host: Host;
  type: number;
  fault?: undefined;
}

interface BadQuery extends Envelope {
  fault: string;
  /** Left out where any reply would be wrong. */
  rcode: number | undefined;
}

// Parsing never yields, so one buffer serves every query.
const dotted = Buffer.alloc(MAX_NAME_BYTES);

/** Never throws. EDNS options are checked for their framing and otherwise ignored. */
export function parseQuery(message: Buffer): DnsQuery | BadQuery {
  // Replying to a reply is how two servers are made to flood each other.
  if ((message[2] ?? 0) & (FLAG.response >> 8)) return { ...unreadable('a reply, not a query'), rcode: undefined };
  if (message.length < HEADER_BYTES) return unreadable('shorter than a DNS header');
  if (message.readUInt16BE(2) & FLAG.opcode) {
    return { ...unreadable('not a standard query'), rcode: RCODE.notImplemented };
  }
  if (message.readUInt16BE(4) !== 1) return unreadable('not exactly one question');

  let at = HEADER_BYTES;
  let isPlain = true;
  for (let length = message[at]; length !== 0; length = message[at]) {
    if ((length ?? 0) > MAX_LABEL_BYTES) return unreadable('a compressed or oversized label');
    if (length === undefined || at + length >= message.length) return unreadable('the question is cut short');
    const labelEnd = at + 1 + length;
    if (labelEnd - HEADER_BYTES >= MAX_NAME_BYTES) return unreadable('a name of more than 255 bytes');
    dotted[at++ - HEADER_BYTES] = DOT;
    for (; at < labelEnd; at++) {
      const byte = message[at] ?? 0;
      if (byte <= 0x20 || byte >= 0x7f || byte === DOT) isPlain = false;
      dotted[at - HEADER_BYTES] = byte;
    }
  }
  const questionEnd = at + 5;
  if (questionEnd > message.length) return unreadable('the question is cut short');

  const edns = readEdns(message, questionEnd);
  if (typeof edns === 'string') return { questionEnd, edns: undefined, fault: edns, rcode: RCODE.formatError };
  const bad = (fault: string, rcode: number): BadQuery => ({ questionEnd, edns, fault, rcode });
  if (edns && message[questionEnd + 6] !== 0) return bad('an EDNS version other than 0', RCODE.badVersion);
  if (!isPlain) return bad(`a label holds a dot or an unprintable byte: ${spelledOut(message)}`, RCODE.formatError);
  const type = message.readUInt16BE(at + 1);
  if (message.readUInt16BE(at + 3) !== CLASS_IN) return bad('a class other than IN', RCODE.notImplemented);
  if (type === TYPE.AXFR || type === TYPE.IXFR) return bad('a zone transfer', RCODE.notImplemented);

  const host = parseHost(dotted.toString('latin1', 1, at - HEADER_BYTES));
  if (host?.kind !== 'name') return bad(`not a host name: ${spelledOut(message)}`, RCODE.noSuchName);
  return { questionEnd, edns, host, type };
}

function unreadable(fault: string): BadQuery {
  return { questionEnd: HEADER_BYTES, edns: undefined, fault, rcode: RCODE.formatError };
}

/** Reads what follows the question, where only an OPT record may stand. A string says what is wrong. */
function readEdns(message: Buffer, start: number): Envelope['edns'] | string {
  const additionals = message.readUInt16BE(10);
  if (message.readUInt32BE(6) !== 0 || additionals > 1) return 'records besides the question';
  if (additionals === 0) return start === message.length ? undefined : 'bytes after the question';
  if (start + OPT_BYTES > message.length) return 'the EDNS record is cut short';
  if (message[start] !== 0 || message.readUInt16BE(start + 1) !== TYPE.OPT) return 'records besides the question';
  let option = start + OPT_BYTES;
  if (option + message.readUInt16BE(start + 9) !== message.length) return 'the EDNS record has the wrong length';
  while (option + 4 <= message.length) option += 4 + message.readUInt16BE(option + 2);
  if (option !== message.length) return 'an EDNS option has the wrong length';
  return {
    payloadBytes: message.readUInt16BE(start + 3),
    dnssecOk: (message.readUInt16BE(start + 7) & DNSSEC_OK) !== 0,
  };
}

/** The question's name as a zone file would write it, with odd bytes as `\DDD`. */
function spelledOut(message: Buffer): string {
  let name = '';
  for (let at = HEADER_BYTES, length = message[at]; length; at += length + 1, length = message[at]) {
    const label = message.toString('latin1', at + 1, at + 1 + length);
    name += `${label.replace(/[^!-~]|[.\\]/g, (odd) => `\\${String(odd.charCodeAt(0)).padStart(3, '0')}`)}.`;
  }
  return name || '.';
}
