import { complete, INCOMPLETE, malformed, type Parsed } from './parsed.ts';

export interface ClientHello {
  /** One character for each byte, not yet validated. */
  serverName: string | undefined;
  /** The application protocols on offer (ALPN). */
  protocols: string[];
}

/** The limit includes the record headers. Post-quantum key shares make a real hello about 2 KB. */
const MAX_HELLO_BYTES = 32_768;

const FIRST_RECORD_TYPE = 20;
const HANDSHAKE_RECORD = 22;
const LAST_RECORD_TYPE = 24;
const SSL2_RECORD = 0x80;
const RECORD_HEADER_BYTES = 5;
const HANDSHAKE_HEADER_BYTES = 4;
const VERSION_AND_RANDOM_BYTES = 34;
const CLIENT_HELLO = 1;
const SERVER_NAME_EXTENSION = 0;
const ALPN_EXTENSION = 16;
const HOST_NAME = 0;

/**
 * Whether a connection's first bytes are TLS, or nothing while one more byte is needed. Every record type counts, since
 * servers skip a stray alert in front of a hello. Some also accept odd versions, so on the HTTPS port the type is enough;
 * elsewhere that would catch binary protocols that start with a length.
 */
export function startsAsTls(bytes: Buffer, port: number): boolean | undefined {
  const [type, majorVersion] = bytes;
  if (type === undefined) return undefined;
  const isRecordType = type >= FIRST_RECORD_TYPE && type <= LAST_RECORD_TYPE;
  if (port === 443) return isRecordType || type === SSL2_RECORD;
  return isRecordType && (majorVersion === undefined ? undefined : majorVersion === 3);
}

/** Reassembles the first handshake message from however many records carry it. */
export function parseClientHello(bytes: Buffer): Parsed<ClientHello> {
  const fragments: Buffer[] = [];
  let gathered = 0;
  let needed: number | undefined;
  let offset = 0;
  while (needed === undefined || gathered < needed) {
    if (offset < bytes.length && bytes[offset] !== HANDSHAKE_RECORD) return malformed('TLS starts without a hello');
    if (bytes.length < offset + RECORD_HEADER_BYTES) return INCOMPLETE;
    const start = offset + RECORD_HEADER_BYTES;
    offset = start + bytes.readUInt16BE(offset + 3);
    if (offset === start) return malformed('an empty TLS record');
    if (offset > MAX_HELLO_BYTES) return malformed(`a ClientHello of more than ${MAX_HELLO_BYTES} bytes`);
    if (bytes.length < offset) return INCOMPLETE;
    fragments.push(bytes.subarray(start, offset));
    gathered += offset - start;
    if (needed === undefined && gathered >= HANDSHAKE_HEADER_BYTES) {
      const header = joined(fragments, HANDSHAKE_HEADER_BYTES);
      if (header[0] !== CLIENT_HELLO) return malformed('TLS starts without a hello');
      needed = HANDSHAKE_HEADER_BYTES + header.readUIntBE(1, 3);
      if (needed > MAX_HELLO_BYTES) return malformed(`a ClientHello of more than ${MAX_HELLO_BYTES} bytes`);
    }
  }
  const hello = readHello(joined(fragments, needed));
  return hello ? complete(hello, offset) : malformed('a ClientHello that does not parse');
}

/** Nearly every hello comes in one record, which need not be copied. */
function joined(fragments: Buffer[], length: number): Buffer {
  const [first] = fragments;
  return first && first.length >= length ? first.subarray(0, length) : Buffer.concat(fragments, length);
}

/** Where the length-prefixed field at `offset` ends; past any message if the prefix itself is cut off. */
function endOfVector(message: Buffer, offset: number, prefixBytes: 1 | 2): number {
  if (offset + prefixBytes > message.length) return Number.POSITIVE_INFINITY;
  return offset + prefixBytes + message.readUIntBE(offset, prefixBytes);
}

/** Lengths must add up exactly and there may be one name only, so that the server cannot read another name than outgate did. */
function readHello(message: Buffer): ClientHello | undefined {
  const afterSessionId = endOfVector(message, HANDSHAKE_HEADER_BYTES + VERSION_AND_RANDOM_BYTES, 1);
  const afterCipherSuites = endOfVector(message, afterSessionId, 2);
  const afterCompression = endOfVector(message, afterCipherSuites, 1);
  if (afterCompression === message.length) return { serverName: undefined, protocols: [] };
  if (endOfVector(message, afterCompression, 2) !== message.length) return undefined;

  let serverName: string | undefined;
  const protocols: string[] = [];
  for (let extension = afterCompression + 2; extension < message.length; ) {
    const end = endOfVector(message, extension + 2, 2);
    if (end > message.length) return undefined;
    if (message.readUInt16BE(extension) === SERVER_NAME_EXTENSION) {
      const list = extension + 4;
      const holdsOneName =
        endOfVector(message, list, 2) === end &&
        message[list + 2] === HOST_NAME &&
        endOfVector(message, list + 3, 2) === end;
      if (!holdsOneName || serverName !== undefined) return undefined;
      serverName = message.toString('latin1', list + 5, end);
    } else if (message.readUInt16BE(extension) === ALPN_EXTENSION) {
      for (let at = extension + 6; at < end; at = endOfVector(message, at, 1)) {
        protocols.push(message.toString('latin1', at + 1, endOfVector(message, at, 1)));
      }
    }
    extension = end;
  }
  return { serverName, protocols };
}
