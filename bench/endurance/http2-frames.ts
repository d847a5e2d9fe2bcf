// HTTP/2 by hand, for the frames that no well-behaved client would send.
const TYPES = { headers: 1, reset: 3, settings: 4, continuation: 9 };

export const HEADERS = { endStream: 1, whole: 5 };

export function frame(
  type: keyof typeof TYPES,
  flags: number,
  stream: number,
  payload: Buffer = Buffer.alloc(0),
): Buffer {
  const head = Buffer.of(0, 0, 0, TYPES[type], flags, 0, 0, 0, 0);
  head.writeUIntBE(payload.length, 0, 3);
  head.writeUInt32BE(stream, 5);
  return Buffer.concat([head, payload]);
}

export const PREFACE = Buffer.concat([Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'), frame('settings', 0, 0)]);

/** Header fields in HPACK, as literals of under 127 bytes. */
export function literals(fields: Record<string, string>): Buffer {
  const counted = (text: string) => Buffer.from(`${String.fromCharCode(text.length)}${text}`, 'latin1');
  return Buffer.concat(
    Object.entries(fields).flatMap(([name, value]) => [Buffer.of(0), counted(name), counted(value)]),
  );
}

export function requestHeaders(fields: Record<string, string>): Buffer {
  return literals({ ':method': 'GET', ':scheme': 'https', ':path': '/', ':authority': 'allowed.test', ...fields });
}
