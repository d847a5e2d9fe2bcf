import { formatAuthority } from '../../core/endpoint.ts';
import { maskPath } from '../../core/text/mask-path.ts';
import { parseAuthority } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';

const SHOWN_CHARACTERS = 200;
const ABSOLUTE_FORM = /^(http|ws)(s?):\/\/([^/?#]*)(.*)$/is;

export interface Target extends Destination {
  secure: boolean;
  /** With its query, byte for byte as the client sent it. */
  path: string;
}

/** Parses `HOST:PORT` from text that has one character for each byte. */
export function parseRawAuthority(bytes: string, defaultPort?: number): Destination | undefined {
  return parseAuthority(/[\x80-\xff]/.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes, defaultPort);
}

/** Parses an absolute URL. It does not use `URL`, which would resolve `..`, re-encode the path and read a backslash as a slash. */
export function parseTarget(url: string): Target | undefined {
  const [, , tls, authority, rest] = ABSOLUTE_FORM.exec(url) ?? [];
  if (authority === undefined || rest === undefined) return undefined;
  const secure = tls !== '';
  const destination = parseRawAuthority(authority, secure ? 443 : 80);
  return (
    destination && {
      host: destination.host,
      port: destination.port,
      secure,
      path: rest.startsWith('/') ? rest : `/${rest}`,
    }
  );
}

export function hostHeaderOf({ host, port }: Destination, secure: boolean): string {
  const authority = formatAuthority(host.text, port);
  return port === (secure ? 443 : 80) ? authority.slice(0, authority.lastIndexOf(':')) : authority;
}

/** Says what a client asked for in place of `expected`, without the parts that may be a secret. */
export function unreadableTarget(target: string, expected: string): string {
  const afterCredentials = target.lastIndexOf('@') + 1;
  const query = target.search(/[?#]/);
  const shown = maskPath(target.slice(afterCredentials, query === -1 ? undefined : query)).slice(0, SHOWN_CHARACTERS);
  return `"${afterCredentials > 0 ? '***@' : ''}${shown}" is not ${expected}`;
}
