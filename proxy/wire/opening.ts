// Tells from a tunnel's first bytes which protocol it carries. It takes none of them.
import { type Host, parseHost } from '../../policy/host.ts';
import { parseClientHello, startsAsTls } from './client-hello.ts';
import { complete, INCOMPLETE, malformed, type Parsed } from './parsed.ts';

export interface TlsOpening {
  kind: 'tls';
  serverName: Host | undefined;
  /** The application protocols on offer (ALPN). */
  protocols: readonly string[];
}

/** `undecided` is an unfinished first line, which may yet become an HTTP request line. */
export type Opening = TlsOpening | { kind: 'http1' | 'http2' | 'undecided' | 'other' };

export const HTTPS_PORT = 443;
const HTTP2_PREFACE = /^PRI \* HTTP\/2\.0\r\n/;
const BEGUN_REQUEST = /^\s*(?:GET|HEAD|POST|PUT|DELETE|PATCH|OPTIONS)\s+(?:\/|https?:\/\/)/;
/** Servers differ in the spaces and the case that they accept, so anything that one might take for a request counts. */
const ENDS_IN_VERSION = /HTTP\/[\d.]{1,12}\s*$/i;
const FIRST_LINE = /^\s*(?:$|([\w!#$%&'*+.^`|~-][^\0\n]*)(\n|$))/;
const MAX_LINE_BYTES = 16_384;

export function parseOpening(bytes: Buffer, port: number): Parsed<Opening> {
  const isTls = startsAsTls(bytes, port);
  if (isTls === undefined) return INCOMPLETE;
  return isTls ? parseTlsOpening(bytes) : complete({ kind: cleartextKind(bytes) }, 0);
}

/** Many database clients send neither a server name nor ALPN. Every HTTPS client that asks for a name sends it. */
export function isNamelessClient({ serverName, protocols }: TlsOpening, port: number): boolean {
  return serverName === undefined && protocols.length === 0 && port !== HTTPS_PORT;
}

/** Whether a server's first bytes are the SETTINGS frame with which HTTP/2 begins. Its client never waits for that. */
export function isHttp2Settings(bytes: Buffer): boolean {
  return bytes.length >= 9 && bytes.readUInt16BE(0) === 0 && bytes[3] === 4 && bytes.readUIntBE(4, 5) === 0;
}

function parseTlsOpening(bytes: Buffer): Parsed<Opening> {
  const hello = parseClientHello(bytes);
  if (hello.status !== 'complete') return hello;
  const { serverName: written, protocols } = hello.message;
  // A server compares the bytes as they are, so a Unicode spelling of an allowed name is not that name.
  const serverName = written !== undefined && /^[!-~]+$/.test(written) ? parseHost(written) : undefined;
  if (written !== undefined && !serverName) return malformed('the TLS server name is not a host name');
  return complete({ kind: 'tls', serverName, protocols }, 0);
}

function cleartextKind(bytes: Buffer): Exclude<Opening['kind'], 'tls'> {
  const text = bytes.toString('latin1', 0, MAX_LINE_BYTES);
  if (HTTP2_PREFACE.test(text)) return 'http2';
  if (BEGUN_REQUEST.test(text)) return 'http1';
  const [matched, line = '', lineFeed] = FIRST_LINE.exec(text) ?? [];
  if (matched === undefined) return 'other';
  if (lineFeed) return ENDS_IN_VERSION.test(line) ? 'http1' : 'other';
  if (bytes.length < MAX_LINE_BYTES) return 'undecided';
  return mayBeLongRequestLine(text) ? 'http1' : 'other';
}

/** Padding, or a long target, could otherwise push the version out of sight. One endless word is taken for bulk data. */
function mayBeLongRequestLine(text: string): boolean {
  const [method = '', target = '', version = ''] = text.trimStart().split(/\s+/, 3);
  return method.length < MAX_LINE_BYTES / 2 && (target.startsWith('/') || /^(?:H|$)/i.test(version));
}
