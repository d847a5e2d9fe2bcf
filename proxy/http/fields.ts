import type { Fields } from './exchange.ts';

export { fieldValue, withoutFields } from '../../core/http-fields.ts';

/** `Host` is among these because each hop writes its own, from the destination that was decided on. */
const HOP_BY_HOP = new Set([
  ...['connection', 'keep-alive', 'proxy-authenticate', 'proxy-authorization', 'proxy-connection'],
  ...['te', 'transfer-encoding', 'upgrade', 'http2-settings', 'host'],
]);

/** The fields that are not meant for one hop alone. */
export function endToEnd(fields: Fields): string[] {
  const kept: string[] = [];
  let options = '';
  for (let index = 0; index < fields.length; index += 2) {
    const name = fields[index] as string;
    const value = fields[index + 1] as string;
    const key = name.toLowerCase();
    if (key === 'connection' && value !== 'keep-alive') options += `,${value}`;
    else if (!HOP_BY_HOP.has(key)) kept.push(name, value);
  }
  if (options === '') return kept;
  // A message that lost its length this way would be framed differently by the next hop.
  const named = new Set(options.toLowerCase().match(/[^,\s]+/g));
  named.delete('content-length');
  return kept.filter((_, index) => !named.has((kept[index - (index % 2)] as string).toLowerCase()));
}

/** By lower-case name, with repeated fields joined as RFC 9110 allows. Only `Set-Cookie` must stay a list. */
export function fieldsByName(fields: Fields): Record<string, string | string[]> {
  const byName: Record<string, string | string[]> = Object.create(null);
  for (let index = 0; index < fields.length; index += 2) {
    const name = (fields[index] as string).toLowerCase();
    const value = fields[index + 1] as string;
    const earlier = byName[name];
    if (earlier === undefined || earlier === value) byName[name] = value;
    else if (Array.isArray(earlier)) earlier.push(value);
    else if (name === 'set-cookie') byName[name] = [earlier, value];
    else byName[name] = `${earlier}${name === 'cookie' ? '; ' : ', '}${value}`;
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
