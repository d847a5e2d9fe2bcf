import { formatAuthority } from '../../core/endpoint.ts';
import { parseAuthority } from '../../policy/host.ts';
import type { Destination } from '../../policy/policy.ts';

import { asUtf8 } from '../wire/request-head.ts';

const ABSOLUTE_FORM = /^(http|ws)(s?):\/\/([^/?#]*)(.*)$/is;

export interface Target extends Destination {
  secure: boolean;
  /** With its query, byte for byte as the client sent it. */
  path: string;
}

/** Not through `URL`, which would resolve `..`, re-encode the path and read a backslash as a slash. */
export function parseTarget(url: string): Target | undefined {
  const [, , tls, authority, rest] = ABSOLUTE_FORM.exec(url) ?? [];
  if (authority === undefined || rest === undefined) return undefined;
  const secure = tls !== '';
  const destination = parseAuthority(asUtf8(authority), secure ? 443 : 80);
  return (
    destination && {
      host: destination.host,
      port: destination.port,
      secure,
      path: rest.startsWith('/') ? rest : `/${rest}`,
    }
  );
}

export function hostHeaderOf({ host, port, secure }: Target): string {
  const authority = formatAuthority(host.text, port);
  return port === (secure ? 443 : 80) ? authority.slice(0, authority.lastIndexOf(':')) : authority;
}
