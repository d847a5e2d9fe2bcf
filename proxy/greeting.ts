import { type Host, parseHost } from '../policy/host.ts';
import { parseClientHello, startsAsTls } from './wire/client-hello.ts';
import { complete, INCOMPLETE, malformed, type Parsed } from './wire/parsed.ts';

export type Greeting = { kind: 'tls'; serverName: Host | undefined } | { kind: 'other' };

const NOT_TLS = complete<Greeting>({ kind: 'other' }, 0);

/** Reads whom a connection's first bytes ask for, if they are TLS. Takes none of them: they are replayed unchanged. */
export function parseGreeting(bytes: Buffer, port: number): Parsed<Greeting> {
  const isTls = startsAsTls(bytes, port);
  if (!isTls) return isTls === undefined ? INCOMPLETE : NOT_TLS;
  const hello = parseClientHello(bytes);
  if (hello.status !== 'complete') return hello;
  const written = hello.message.serverName;
  // A server compares the bytes as they are, so a Unicode spelling of an allowed name is not that name.
  const serverName = written !== undefined && /^[!-~]+$/.test(written) ? parseHost(written) : undefined;
  if (written !== undefined && !serverName) return malformed('the TLS server name is not a host name');
  return complete({ kind: 'tls', serverName }, 0);
}
