// HTTP/1.x heads (RFC 9112). outgate writes every head anew from what it parsed, so a server cannot read another.
import type { RequestHead, ResponseHead } from '../http/exchange.ts';
import { complete, INCOMPLETE, malformed, type Parsed } from './parsed.ts';

/** A body's length in bytes, or how its end is marked. */
export type Framing = number | 'chunked' | 'until-close';

export interface Http1Request extends RequestHead {
  framing: Framing;
  keepAlive: boolean;
}

export interface Http1Response extends ResponseHead {
  framing: Framing;
  keepAlive: boolean;
}

export const METHOD = /^[A-Z_-]{1,24}$/;
export const TARGET = /^[!-~\x80-\xff]+$/;
const METHOD_SO_FAR = /^[A-Z_-]{1,24}( |$)/;
const REQUEST_LINE = /^([A-Z_-]{1,24}) ([!-~\x80-\xff]+) HTTP\/(1\.[01])\r?$/;
const STATUS_LINE = /^HTTP\/(1\.[01]) +([1-9]\d\d)(?: ([\t -~\x80-\xff]*)| [^\r]*)?\r?$/;
const FIELD_LINE = /([\w!#$%&'*+.^`|~-]+):([\t -~\x80-\xff]*)\r?\n/y;
const FIELD_START = /^[\w!#$%&'*+.^`|~-]+:/;
const LENGTH = /^\d{1,15}$/;
/** After a switch to one of these, further requests could not be decided. The offer is declined by ignoring it. */
const DECLINED_UPGRADES = /\b(?:h2c?|HTTP|TLS)\b/i;
const [TAB, LINE_FEED, CARRIAGE_RETURN, SPACE] = [0x09, 0x0a, 0x0d, 0x20];

/** Where the blank line that ends a head ends, or -1. Hand-written peers end their lines with a bare line feed. */
export function endOfHead(bytes: Buffer, from = 0): number {
  for (let at = from; at < bytes.length; at++) {
    if (bytes[at] !== LINE_FEED) continue;
    if (bytes[at + 1] === LINE_FEED) return at + 2;
    if (bytes[at + 1] === CARRIAGE_RETURN && bytes[at + 2] === LINE_FEED) return at + 3;
  }
  return -1;
}

/** Bytes that cannot become a request are malformed as soon as that shows, so no refusal waits for a time-out. */
export function parseRequestHead(bytes: Buffer): Parsed<Http1Request> {
  let start = 0;
  while (bytes[start] === CARRIAGE_RETURN || bytes[start] === LINE_FEED) start++;
  const length = endOfHead(bytes, start);
  const text = bytes.toString('latin1', start, length === -1 ? undefined : length);
  const lineEnd = text.indexOf('\n');
  if (lineEnd === -1) return text === '' || METHOD_SO_FAR.test(text) ? INCOMPLETE : malformed('not an HTTP request');
  const [, method, target, version] = REQUEST_LINE.exec(text.slice(0, lineEnd)) ?? [];
  if (method === undefined || target === undefined) return malformed('the request line is not METHOD TARGET HTTP/1.x');
  if (length === -1) return INCOMPLETE;

  const headers = parseFields(text, lineEnd + 1);
  if (!headers) return malformed('a header line is not NAME: VALUE');
  const { host, lengths, coding, connection, upgrade } = controlFields(headers);
  if (host?.includes(',')) return malformed('the request has two Host headers');
  const isChunked = coding !== undefined;
  if (isChunked && (coding !== 'chunked' || version === '1.0' || lengths !== undefined)) {
    return malformed('the Transfer-Encoding is not chunked alone, or stands beside a Content-Length');
  }
  if (lengths !== undefined && !LENGTH.test(lengths)) return malformed('the Content-Length is not one number');

  const framing = isChunked ? 'chunked' : Number(lengths ?? 0);
  const offersUpgrade = upgrade !== undefined && connection.includes('upgrade') && !DECLINED_UPGRADES.test(upgrade);
  const request: Http1Request = {
    method,
    target,
    authority: host,
    version: version === '1.0' ? '1.0' : '1.1',
    headers,
    hasBody: framing !== 0,
    isUpgrade: (offersUpgrade || method === 'CONNECT') && framing === 0,
    framing,
    keepAlive: isKeptAlive(version, connection),
  };
  return complete(request, length);
}

/** Responses are read as leniently as curl and browsers read them, with the repairs that RFC 9112 asks of a proxy. */
export function parseResponseHead(bytes: Buffer, method: string): Parsed<Http1Response> {
  const length = endOfHead(bytes);
  if (length === -1) return 'HTTP/'.startsWith(bytes.toString('latin1', 0, 5)) ? INCOMPLETE : malformed('no status');
  const text = bytes.toString('latin1', 0, length);
  const lineEnd = text.indexOf('\n');
  const [, version, digits, phrase = ''] = STATUS_LINE.exec(text.slice(0, lineEnd)) ?? [];
  if (digits === undefined) return malformed('no status');
  let headers = parseFields(text, lineEnd + 1) ?? parseFields(repaired(text.slice(lineEnd + 1)), 0);
  if (!headers) return malformed('a header line is not NAME: VALUE');

  const { lengths, coding, connection } = controlFields(headers);
  // A gateway may repeat the field of the server behind it, although it chunks the body only once.
  const isChunked = coding === 'chunked' || coding === 'chunked,chunked';
  if (coding !== undefined && !isChunked && coding !== 'identity') return malformed('an unknown Transfer-Encoding');
  let size = lengths;
  if (lengths !== undefined && (isChunked || !LENGTH.test(lengths))) {
    const distinct = new Set(lengths.split(',').map(withoutPadding));
    [size] = isChunked ? [] : distinct;
    if (size !== undefined && (distinct.size > 1 || !LENGTH.test(size))) return malformed('no single Content-Length');
    headers = withOneLength(headers, size);
  }

  const status = Number(digits);
  const isUpgrade = status === 101 || (method === 'CONNECT' && status >= 200 && status < 300);
  const hasBody = isUpgrade || mayHaveBody(method, status);
  let framing: Framing = isChunked ? 'chunked' : size === undefined ? 'until-close' : Number(size);
  if (isUpgrade || !hasBody) framing = isUpgrade ? 'until-close' : 0;
  const keepAlive = framing !== 'until-close' && isKeptAlive(version, connection);
  const mayHaveTrailers = framing === 'chunked';
  return complete({ status, phrase, headers, hasBody, mayHaveTrailers, isUpgrade, framing, keepAlive }, length);
}

export function mayHaveBody(method: string, status: number): boolean {
  return method !== 'HEAD' && status >= 200 && status !== 204 && status !== 304;
}

/** Reads the lines from `start` up to the blank line that ends `text`. */
export function parseFields(text: string, start: number): string[] | undefined {
  const fields: string[] = [];
  FIELD_LINE.lastIndex = start;
  while (text.length - FIELD_LINE.lastIndex > 2) {
    const match = FIELD_LINE.exec(text);
    if (!match) return undefined;
    fields.push(match[1] as string, withoutPadding(match[2] as string));
  }
  return fields;
}

/** `trim` would also remove the byte 0xA0, which can end a character in UTF-8. */
function withoutPadding(value: string): string {
  const isPadding = (index: number) => value.charCodeAt(index) === SPACE || value.charCodeAt(index) === TAB;
  let start = 0;
  let end = value.length;
  while (isPadding(start)) start++;
  while (end > start && isPadding(end - 1)) end--;
  return value.slice(start, end);
}

/** The fields that frame a message or steer its connection. Repeated ones are joined with commas. */
function controlFields(fields: readonly string[]) {
  let host: string | undefined;
  let lengths: string | undefined;
  let coding: string | undefined;
  let upgrade: string | undefined;
  let connection = '';
  for (let index = 0; index < fields.length; index += 2) {
    const name = (fields[index] as string).toLowerCase();
    const value = fields[index + 1] as string;
    if (name === 'host') host = host === value ? host : joined(host, value);
    else if (name === 'content-length') lengths = joined(lengths, value);
    else if (name === 'transfer-encoding') coding = joined(coding, value.toLowerCase());
    else if (name === 'upgrade') upgrade = joined(upgrade, value);
    else if (name === 'connection' || name === 'proxy-connection') connection += `,${value.toLowerCase()}`;
  }
  return { host, lengths, coding, upgrade, connection };
}

function joined(earlier: string | undefined, value: string): string {
  return earlier === undefined ? value : `${earlier},${value}`;
}

function isKeptAlive(version: string | undefined, connection: string): boolean {
  return !connection.includes('close') && (version === '1.1' || connection.includes('keep-alive'));
}

/** Unfolds continued lines, removes the space before a colon, blanks control characters, and drops what is no field. */
function repaired(lines: string): string {
  const fields = lines
    .replace(/\r?\n[ \t]+/g, ' ')
    .split(/\r?\n/)
    .map((line) => line.replace(/^([\w-]+)[ \t]+:/, '$1:').replace(/[^\0\t\r -~\x80-\xff]/g, ' '))
    .filter((line) => FIELD_START.test(line));
  return [...fields, '\n'].join('\n');
}

function withOneLength(fields: string[], length: string | undefined): string[] {
  const others = fields.filter((_, index) => fields[index - (index % 2)]?.toLowerCase() !== 'content-length');
  return length === undefined ? others : [...others, 'Content-Length', length];
}
