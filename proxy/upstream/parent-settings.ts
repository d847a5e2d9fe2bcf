import { BlockList, isIP } from 'node:net';
import { isLoopback, isWildcard } from '../../core/endpoint.ts';
import { UsageError } from '../../core/errors.ts';
import { type Host, isLocalhost, parseHost } from '../../policy/host.ts';

export interface ParentProxy {
  host: Host;
  port: number;
  secure: boolean;
  /** The value of `Proxy-Authorization`. */
  authorization: string | undefined;
  carries(host: Host): boolean;
}

export interface ParentSettings {
  url: string;
  bypass: readonly string[];
  user?: string;
  password?: string;
}

export function parentProxy({ url: text, bypass, user, password = '' }: ParentSettings): ParentProxy {
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  const host = url && parseHost(url.hostname);
  // The text is not repeated, as it may hold a password.
  if (!url || !host || !['http:', 'https:'].includes(url.protocol) || url.pathname !== '/') {
    throw new UsageError('The parent proxy is not an HTTP proxy address. Write it as http://proxy.corp.example:8080.');
  }
  const secure = url.protocol === 'https:';
  const login = user ? `${user}:${password}` : (url.username || url.password) && decodedLogin(url);
  const isBypassed = bypassMatcher(bypass);
  return {
    host,
    port: Number(url.port || (secure ? 443 : 80)),
    secure,
    authorization: login ? `Basic ${Buffer.from(login).toString('base64')}` : undefined,
    carries: (destination) => !isThisMachine(destination) && !isBypassed(destination),
  };
}

function decodedLogin(url: URL): string {
  try {
    return decodeURIComponent(`${url.username}:${url.password}`);
  } catch {
    throw new UsageError('The credentials in the parent proxy address hold a bare %. Write it as %25.');
  }
}

/** A parent would take these hosts for its own loopback, so they are never sent to it. */
function isThisMachine({ kind, text }: Host): boolean {
  if (kind === 'name') return isLocalhost(text);
  return isLoopback(text) || isWildcard(text);
}

const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');

/** As in NO_PROXY, a name covers its subdomains, with or without a leading dot or star. */
function bypassMatcher(entries: readonly string[]): (host: Host) => boolean {
  const domains: string[] = [];
  const ranges = new BlockList();
  for (const entry of entries) {
    const [, written = '', prefix] = /^(?:\*?\.)?([^/]+)(?:\/(\d+))?$/.exec(entry) ?? [];
    const host = parseHost(written);
    const widest = host?.text.includes(':') ? 128 : 32;
    if (host?.kind === 'name' && prefix === undefined) domains.push(`.${host.text}`);
    else if (host?.kind === 'address' && Number(prefix ?? widest) <= widest) {
      ranges.addSubnet(host.text, Number(prefix ?? widest), familyOf(host.text));
    } else {
      throw new UsageError(
        `"${entry}" cannot bypass the parent proxy. Write a name, an address or a range, with no port.`,
      );
    }
  }
  return ({ kind, text }) =>
    kind === 'name' ? domains.some((domain) => `.${text}`.endsWith(domain)) : ranges.check(text, familyOf(text));
}
