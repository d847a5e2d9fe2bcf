import assert from 'node:assert/strict';
import { TlsRecords } from '../../attribution/model/tls-records.ts';
import { maskPath } from '../../core/text/mask-path.ts';
import { parseAuthority, parseHost } from '../../policy/host.ts';
import { withProxyAuthorization } from '../../proxy/credentials.ts';
import { isDoh } from '../../proxy/http/doh.ts';
import { fieldValue } from '../../proxy/http/fields.ts';
import { parseTarget } from '../../proxy/http/target.ts';
import { parseClientHello } from '../../proxy/wire/client-hello.ts';
import { BodyDecoder } from '../../proxy/wire/http1-body.ts';
import { parseRequestHead, parseResponseHead } from '../../proxy/wire/http1-head.ts';
import { parseOpening } from '../../proxy/wire/opening.ts';
import { INCOMPLETE } from '../../proxy/wire/parsed.ts';
import { parseGreeting, parseLogin, parseSocksRequest } from '../../proxy/wire/socks5.ts';
import type { Target } from './fuzz.ts';
import { judge, outcomeOf, POLICY, parseInPieces } from './promises.ts';

const NOBODY = { process: undefined, declared: undefined, source: undefined, token: undefined };
const ALLOWED = Buffer.from('allowed.test');

const join = (...parts: (Buffer | string | number[])[]) => Buffer.concat(parts.map((part) => Buffer.from(part)));

/** `body` after its length. What is too long for the prefix is cut. */
function sized(prefixBytes: number, body: Buffer): Buffer {
  const kept = body.subarray(0, 256 ** prefixBytes - 1);
  const prefix = Buffer.alloc(prefixBytes);
  prefix.writeUIntBE(kept.length, 0, prefixBytes);
  return join(prefix, kept);
}

export const requestHead: Target = {
  name: 'request-head',
  samples: [
    'CONNECT allowed.test:443 HTTP/1.1\r\nHost: allowed.test:443\r\nProxy-Authorization: Basic YWdlbnQ6eA==\r\n\r\n',
    'CONNECT [::ffff:198.51.100.7]:80 HTTP/1.0\n\n\x16\x03\x01',
    'CONNECT evil.test:443 HTTP/1.1\r\nHost: allowed.test\r\n\r\n',
    'GET http://allowed.test/@scope%2fname?key=1 HTTP/1.1\r\nHost: evil.test\r\nProxy-Authorization: Bearer x\r\n\r\n',
    'GET https://allowed.test@evil.test:443/resolve?name=a.test&dns=AAABAAABAAAAAAAAAWEAAAEAAQ HTTP/1.1\r\n\r\n',
    'POST http://198.51.100.7/dns-query HTTP/1.1\r\nContent-Type: application/dns-message\r\nContent-Length: 1\r\n\r\nx',
  ].map((text) => Buffer.from(text, 'latin1')),
  around: (host) => join('CONNECT ', host, ':443 HTTP/1.1\r\n\r\n'),
  check(input) {
    const head = parseInPieces(parseRequestHead, input);
    if (head.status !== 'complete') return outcomeOf(head);
    const { method, target, headers } = head.message;
    assertWritable([method, target, ...headers]);
    const opening = parseOpening(input, 80);
    assert.equal(
      opening.status === 'complete' && opening.message.kind,
      'http1',
      'a tunnel would relay a request unread',
    );
    withProxyAuthorization(NOBODY, fieldValue(headers, 'proxy-authorization'));
    assert.doesNotMatch(maskPath(target), /\?/, 'a query string would be recorded');
    if (isDoh(target, headers, method)) return 'DoH';
    const isTunnel = method === 'CONNECT';
    const destination = isTunnel ? parseAuthority(Buffer.from(target, 'latin1').toString()) : parseTarget(target);
    const [, asked = ''] = input.toString().split(' ', 2);
    const authority = isTunnel ? asked : (asked.split(/[/?#]/, 3)[2] ?? '');
    return judge(destination?.host, destination?.port ?? 0, authority.replace(/:\d+$/, ''));
  },
};

/** Whatever is accepted must be safe to write into another head. */
function assertWritable(fields: readonly string[] = []): void {
  for (const field of fields) assert.doesNotMatch(field, /[\0\r\n]/, 'a field could end its line');
}

const CHUNKED = 'Transfer-Encoding: chunked\r\n\r\n';

export const http1Response: Target = {
  name: 'http1-response',
  samples: [
    'HTTP/1.1 200 OK\r\nContent-Length: 2, 2\r\nSet-Cookie : a\r\n b\r\n\r\nok',
    `HTTP/1.1 200\r\nContent-Length: 1\r\n${CHUNKED}2;x=y\r\nok\r\nA\r\n0123456789\r\n0\r\nX-Sum: 1\r\n\r\n`,
    'HTTP/1.0 304 Not Modified\nConnection: keep-alive\n\n',
  ].map((text) => Buffer.from(text)),
  check(input) {
    const head = parseInPieces((bytes) => parseResponseHead(bytes, 'GET'), input);
    if (head.status !== 'complete') return outcomeOf(head);
    const { phrase, headers, framing } = head.message;
    assertWritable([phrase, ...headers]);
    const stated = fieldValue(headers, 'content-length');
    if (stated !== undefined && framing !== 0 && !head.message.isUpgrade) {
      assert.equal(Number(stated), framing, 'the client would be told another length');
    }
    const body = new BodyDecoder(framing);
    for (let rest = input.subarray(head.length); !body.isDone; ) {
      const part = rest.length === 0 ? INCOMPLETE : body.next(rest);
      if (part.status !== 'complete') return `body: ${outcomeOf(part)}`;
      assert.ok(part.length > 0 && part.length <= rest.length, 'a part of the body is not within the input');
      rest = rest.subarray(part.length);
    }
    assertWritable(body.trailers);
    return 'whole';
  },
};

const socksRequest = (address: Buffer) => join([5, 1, 0], address, [1, 187]);

export const socks5: Target = {
  name: 'socks5',
  samples: [
    join([5, 2, 0, 2]),
    join([1], sized(1, join('agent')), sized(1, join('x'))),
    socksRequest(join([1, 198, 51, 100, 7])),
    socksRequest(join([4], Buffer.alloc(10), [255, 255, 198, 51, 100, 7])),
    socksRequest(join([3], sized(1, ALLOWED))),
  ],
  around: (host) => socksRequest(join([3], sized(1, host))),
  check(input) {
    parseInPieces(parseGreeting, input);
    parseInPieces(parseLogin, input);
    const request = parseInPieces(parseSocksRequest, input);
    if (request.status !== 'complete') return outcomeOf(request);
    const address = input.subarray(4, request.length - 2);
    const groups = () => address.toString('hex').match(/.{4}/g)?.join(':');
    const written = input[3] === 3 ? address.toString('utf8', 1) : input[3] === 1 ? address.join('.') : groups();
    return judge(parseHost(request.message.host), request.message.port, written ?? '');
  },
};

const serverNameOf = (name: Buffer) => join([0, 0], sized(2, sized(2, join([0], sized(2, name)))));
const PROTOCOLS = join([0, 16], sized(2, sized(2, join(sized(1, join('h2')), sized(1, join('http/1.1'))))));
const VERSIONS = join([0, 43], sized(2, join([2, 3, 4])));

function hello(extensions: Buffer[], recordBytes = 16_384): Buffer {
  const ciphers = sized(2, join([0x13, 1, 0x13, 2]));
  const body = join(
    [3, 3],
    Buffer.alloc(32),
    sized(1, Buffer.alloc(8)),
    ciphers,
    [1, 0],
    sized(2, join(...extensions)),
  );
  const message = join([1], sized(3, body));
  const records = Array.from({ length: Math.ceil(message.length / recordBytes) }, (_, index) =>
    join([22, 3, 1], sized(2, message.subarray(index * recordBytes, (index + 1) * recordBytes))),
  );
  return join(...records);
}

/** Every name that a careless server might find in a hello: it checks no length but those it must step over. */
function namesToAServer(input: Buffer): string[] {
  const fragments: Buffer[] = [];
  for (let at = 0; at + 5 <= input.length && input[at] === 22; at += 5 + input.readUInt16BE(at + 3)) {
    fragments.push(input.subarray(at + 5, at + 5 + input.readUInt16BE(at + 3)));
  }
  const message = Buffer.concat(fragments);
  const after = (at: number, prefixBytes: number) => at + prefixBytes + message.readUIntBE(at, prefixBytes);
  const names: string[] = [];
  for (let at = after(after(after(38, 1), 2), 1) + 2; at < after(1, 3); at = after(at + 2, 2)) {
    if (message.readUInt16BE(at) !== 0) continue;
    for (let name = at + 6; name < after(at + 2, 2); name = after(name + 1, 2)) {
      names.push(message.toString('latin1', name + 3, after(name + 1, 2)));
    }
  }
  return names;
}

const TUNNEL = { host: { kind: 'name', text: 'allowed.test' }, port: 443, origin: 'unknown' } as const;

export const clientHello: Target = {
  name: 'client-hello',
  samples: [
    hello([serverNameOf(ALLOWED), VERSIONS]),
    hello([VERSIONS, serverNameOf(ALLOWED)], 30),
    hello([serverNameOf(ALLOWED), join([0, 1], serverNameOf(join('evil.test')).subarray(2))]),
    hello([serverNameOf(join('evil.test')), join([0, 21], sized(2, serverNameOf(ALLOWED)))]),
    hello([VERSIONS, PROTOCOLS]),
  ],
  around: (host) => hello([serverNameOf(host)]),
  check(input) {
    new TlsRecords().push(input);
    parseInPieces(parseClientHello, input);
    const opening = parseOpening(input, TUNNEL.port);
    if (opening.status !== 'complete') return outcomeOf(opening);
    if (opening.message.kind !== 'tls') {
      assert.notEqual(input[0], 22, 'a handshake passed as something else');
      return 'not TLS';
    }
    if (POLICY.vetServerName(TUNNEL, opening.message.serverName)) return 'refused';
    assert.match(namesToAServer(input).join(), /^allowed\.test\.?$/i, 'a server could read another name');
    return 'allowed';
  },
};
