import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parseTarget } from '../../../proxy/http/target.ts';
import { parseClientHello, startsAsTls } from '../../../proxy/wire/client-hello.ts';
import { parseRequestHead } from '../../../proxy/wire/http1-head.ts';
import { parseGreeting, parseLogin, parseSocksRequest } from '../../../proxy/wire/socks5.ts';
import { clientHello } from '../hello.ts';

const always = (...parts) => fc.assert(fc.property(...parts), { seed: 20_261_225, numRuns: 300 });
const name = fc.stringMatching(/^[a-z]{1,20}\.test$/);
const port = fc.integer({ min: 1, max: 65_535 });
const counted = (text) => [text.length, ...Buffer.from(text)];

const MESSAGES = {
  ClientHello: [
    parseClientHello,
    fc
      .tuple(name, fc.nat(300), fc.integer({ min: 1, max: 600 }))
      .map(([serverName, padding, recordBytes]) => [
        clientHello(serverName, { padding, recordBytes }),
        { serverName, protocols: [] },
      ]),
  ],
  'request head': [
    parseRequestHead,
    fc
      .tuple(name, fc.constantFrom('\r\n', '\n'))
      .map(([host, end]) => [
        Buffer.from(`CONNECT ${host}:443 HTTP/1.1${end}HOST:  ${host} ${end}${end}`),
        { method: 'CONNECT', target: `${host}:443`, headers: ['HOST', host] },
      ]),
  ],
  'SOCKS5 greeting': [
    parseGreeting,
    fc.array(fc.nat(255)).map((methods) => [Buffer.of(5, methods.length, ...methods), methods]),
  ],
  'SOCKS5 login': [
    parseLogin,
    fc
      .tuple(fc.string(), fc.string())
      .map(([user, password]) => [Buffer.of(1, ...counted(user), ...counted(password)), { user, password }]),
  ],
  'SOCKS5 request': [
    parseSocksRequest,
    fc
      .tuple(name, port)
      .map(([host, port]) => [Buffer.of(5, 1, 0, 3, ...counted(host), port >> 8, port), { command: 1, host, port }]),
  ],
};

describe.each(Object.entries(MESSAGES))('the parser of a %s', (_name, [parse, valid]) => {
  it('reads it back and leaves what follows', () => {
    always(valid, fc.uint8Array(), ([bytes, message], following) => {
      expect(parse(Buffer.concat([bytes, following]))).toMatchObject({
        status: 'complete',
        message,
        length: bytes.length,
      });
    });
  });

  it('waits for more at every split', () => {
    always(valid, ([bytes]) => [...bytes.keys()].every((end) => parse(bytes.subarray(0, end)).status === 'incomplete'));
  });

  it('never throws or reads past the end, whichever bytes are changed', () => {
    always(valid, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1 }), ([bytes], changes) => {
      for (const [at, value] of changes) bytes[at % bytes.length] = value;
      return (parse(bytes).length ?? 0) <= bytes.length;
    });
  });
});

it('a target keeps any path byte for byte', () => {
  always(name, port, fc.stringMatching(/^\/[!-~]*$/), (host, port, path) => {
    expect(parseTarget(`http://${host}:${port}${path}`)).toEqual({
      host: { kind: 'name', text: host },
      port,
      secure: false,
      path,
    });
  });
});

it('a protocol that starts with a length of 22 is not taken for TLS, except on port 443', () => {
  expect([27_017, 443].map((port) => startsAsTls(Buffer.of(22, 1, 0, 0), port))).toEqual([false, true]);
});
