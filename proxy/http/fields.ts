import type { Fields } from './exchange.ts';

export { fieldValue, withoutFields } from '../../core/http-fields.ts';

/** `Host` is among these because each hop writes its own, from the destination that was decided on. */
const HOP_BY_HOP = new Set([
  ...['connection', 'keep-alive', 'proxy-connection'],
  ...['te', 'transfer-encoding', 'upgrade', 'http2-settings', 'host'],
]);
const PROXY_HOP = new Set([...HOP_BY_HOP, 'proxy-authenticate', 'proxy-authorization']);

/**
 * The fields that are not meant for one hop alone. Unless the message `isProxied`, its sender has addressed the other
 * end directly, and proxy credentials are for that end.
 */
export function endToEnd(fields: Fields, isProxied = true): string[] {
  const dropped = isProxied ? PROXY_HOP : HOP_BY_HOP;
  const kept: string[] = [];
  let options = '';
  for (let index = 0; index < fields.length; index += 2) {
    const name = fields[index] as string;
    const value = fields[index + 1] as string;
    const key = name.toLowerCase();
    if (key === 'connection' && value !== 'keep-alive') options += `,${value}`;
    else if (!dropped.has(key)) kept.push(name, value);
  }
  if (options === '') return kept;
  // A message that lost its length this way would be framed differently by the next hop.
  const named = new Set(options.toLowerCase().match(/[^,\s]+/g));
  named.delete('content-length');
  return kept.filter((_, index) => !named.has((kept[index - (index % 2)] as string).toLowerCase()));
}

/** By lower-case name. A repeated field stays a list, unless `isSingle` asks for its values to be joined. */
export function fieldsByName(fields: Fields, isSingle = (_name: string) => true): Record<string, string | string[]> {
  const byName: Record<string, string | string[]> = Object.create(null);
  for (let index = 0; index < fields.length; index += 2) {
    const name = (fields[index] as string).toLowerCase();
    const value = fields[index + 1] as string;
    const earlier = byName[name];
    if (earlier === undefined) byName[name] = value;
    else if (Array.isArray(earlier)) earlier.push(value);
    else if (!isSingle(name)) byName[name] = [earlier, value];
    else if (earlier !== value) byName[name] = `${earlier}, ${value}`;
  }
  return byName;
}

/** Fields as HTTP/1.1 writes them. */
export function fieldLines(fields: Fields): string {
  let lines = '';
  for (let index = 0; index < fields.length; index += 2) lines += `${fields[index]}: ${fields[index + 1]}\r\n`;
  return lines;
}

/** About what a head takes in HTTP/1.1, whichever version carried it. `startLine` is its target or reason phrase. */
export function headBytes(startLine: string, fields: Fields): number {
  let bytes = startLine.length + 'GET  HTTP/1.1\r\n\r\n'.length;
  for (const field of fields) bytes += field.length + 2;
  return bytes;
}
