// Reads a rule as people type it. Whatever has one meaning is accepted; whatever has two is refused with the fix.
import { isIP, isIPv4, isIPv6 } from 'node:net';
import { UsageError } from '../../core/errors.ts';
import { addressBytes, formatRange, rangeAround } from '../address.ts';
import { type Host, MAX_PORT, parseHost, parsePort } from '../host.ts';
import type { Pattern, PortRange, RuleTarget } from './pattern.ts';

const URL_PARTS = /^([a-z][a-z0-9+.-]*):\/\/([^/?#]*)(.*)$/is;
const WEB_SCHEME = /^(?:http|ws)s?$/i;
const SCHEME_PORTS = new Map(Object.entries({ ssh: 22, git: 9418, ftp: 21, postgres: 5432, mysql: 3306, redis: 6379 }));
const HOSTS_AND_PORT = /^(?:\[([^\]]*:[^\]]*)\](\/\d+)?|([^:]*))(?::([^:]*))?$/;
const ADBLOCK_DOMAIN = /^\|\|([^|^$/]+)\^(?:\||\$important)?$/;
/** A first label with a wildcard and something else. `*example.com` is left out, as it more likely lacks a dot. */
const PARTIAL_LABEL = /^(?!\*+\.|\*[^.]*\.[^.]*\.?$|\d+\*?\.\d+\.)(?=[^.]*\*)([\w*-]{1,63})\.([^*]+)$/;
const RANGE = /^([^/]+)\/(\d{1,3})$/;
/** `host:80,443`, or the `443` that is left of it where a flag is split at its commas. */
const STRAY_PORTS = /^(?:\S+:[\d-]+,[\d, -]+|\d{1,5}(?:-\d{1,5})?)$/;
const CURLY_QUOTES = /[“”„‘’]/g;
const MAPPED_PREFIX = 96;
/** Room for a pasted URL. The patterns that find a fix take quadratic time on longer text. */
const MAX_RULE_LENGTH = 2048;

/** Throws a `UsageError` that names the cause and, where there is one, the right spelling. */
export function parseTarget(written: string): RuleTarget {
  if (written.length > MAX_RULE_LENGTH) throw new UsageError('This is far too long for a rule. Write one host.');
  const text = withoutUrl(fromAdblock(written.trim()));
  if (!text) throw new UsageError('The rule is empty. Write a host, such as api.example.com.');
  if (text.search(CURLY_QUOTES) >= 0) {
    throw new UsageError(`${text} has curly quotes. Write "${text.replace(CURLY_QUOTES, '')}".`);
  }
  if (STRAY_PORTS.test(text)) {
    throw new UsageError(`"${text}": each port needs a rule of its own, such as host:443, or else "ports: [80, 443]".`);
  }
  if (/[\s,;]/.test(text)) throw new UsageError(`"${text}" holds a space or a separator. Write one host per rule.`);
  if (isIPv6(RANGE.exec(text)?.[1] ?? text)) return { pattern: parsePattern(text), ports: undefined };
  const [, bracketed, prefix = '', plain, port] = HOSTS_AND_PORT.exec(text) ?? [];
  const hosts = bracketed === undefined ? plain : bracketed + prefix;
  if (hosts === undefined) throw new UsageError(`"${text}" is not a host and port. Write host:443 or "[::1]:443".`);
  return { pattern: parsePattern(hosts), ports: port === undefined ? undefined : [parsePortRange(port)] };
}

/** The port that a web URL implies: `https://a.example.com` is about 443, and not about 80. */
export function portsOfScheme(written: string): PortRange[] | undefined {
  const scheme = URL_PARTS.exec(written.trim())?.[1];
  if (!scheme) return undefined;
  const port = /s$/i.test(scheme.replace(/^ws/i, '')) ? 443 : 80;
  return [{ first: port, last: port }];
}

export function parsePortRange(text: string): PortRange {
  const ends = text.split('-').map((end) => parsePort(end.trim()));
  const [first, last] = [ends[0], ends.at(-1)];
  if (first && last && first <= last && ends.length <= 2) return { first, last };
  throw new UsageError(`"${text}" is not a port. Write a number from 1 to ${MAX_PORT}, or a range such as 8000-8099.`);
}

/** Adblock's `||example.com^` is the domain with its subdomains. */
function fromAdblock(text: string): string {
  if (!/^(?:@@|\|\|)/.test(text)) return text;
  const host = ADBLOCK_DOMAIN.exec(text)?.[1];
  if (host) return isIP(host) || host.startsWith('*.') ? host : `.${host}`;
  throw new UsageError(
    'Of Adblock rules, only ||example.com^ can be read: none with an exception, an option or a path.',
  );
}

/** The `host[:port]` of a pasted URL. Its credentials and path may be secrets, so no message repeats them. */
function withoutUrl(text: string): string {
  const [, scheme, authority = '', rest = ''] = URL_PARTS.exec(text) ?? splitPath(text);
  if (text.includes('@')) {
    const host = text.slice(text.lastIndexOf('@') + 1).split(/[/?#]|:(?!\d)/)[0];
    const fix = authority.includes('@') || !rest ? host : authority;
    throw new UsageError(`A rule cannot hold a user name, a password or a path. Write ${fix}.`);
  }
  if (scheme && !WEB_SCHEME.test(scheme)) {
    const port = /:\d+$/.test(authority) ? '' : `:${SCHEME_PORTS.get(scheme.toLowerCase()) ?? 'PORT'}`;
    throw new UsageError(`A rule names a port, not a scheme such as ${scheme}://. Write ${authority}${port}.`);
  }
  if (!scheme && rest === '/' && isIP(authority)) {
    throw new UsageError(`"${text}" stops at the slash. Write a prefix length after it, or ${authority} alone.`);
  }
  if (!scheme && isIP(authority) && isIPv4(rest.slice(1))) {
    throw new UsageError(`"${text}" has a netmask. Write a prefix length, such as /24 for 255.255.255.0.`);
  }
  if (rest === '' || rest === '/') return authority;
  throw new UsageError(`A host cannot hold a path. Drop the path: write ${authority}. To limit it, add "paths".`);
}

/** The parts of a URL that was pasted without its scheme. The slash of a range starts no path. */
function splitPath(text: string): (string | undefined)[] {
  const start = /^[[\d:a-f.\]]+\/\d+\]?(?::[^/]*)?$/i.test(text) ? -1 : text.search(/[/?#]/);
  return start < 0 ? [text, undefined, text, ''] : [text, undefined, text.slice(0, start), text.slice(start)];
}

function parsePattern(text: string): Pattern {
  const [, address, prefix] = RANGE.exec(text) ?? [];
  if (address !== undefined) return parseRange(address, Number(prefix));
  const [, label, parent = ''] = PARTIAL_LABEL.exec(text) ?? [];
  const domain = label === undefined ? undefined : parseWrittenHost(parent, text);
  if (label && domain?.kind === 'name') return { kind: 'label', label: label.toLowerCase(), text: domain.text };
  const kind = text.startsWith('*.') ? 'subdomains' : text.startsWith('.') ? 'domain' : undefined;
  const rest = kind ? text.slice(text.indexOf('.') + 1) : text;
  if (rest.includes('*')) throw new UsageError(misplacedStar(text));
  const host = parseWrittenHost(rest, text);
  if (!kind) return host;
  if (host.kind === 'name') return { kind, text: host.text };
  throw new UsageError(`"${text}" puts a wildcard before an address. Write a range, such as 192.0.2.0/24.`);
}

function misplacedStar(text: string): string {
  if (/^[*.]+$/.test(text)) return `"${text}" would cover every host. List hosts, or find them with mode: observe.`;
  if (/^(?:\d+\.){1,3}\*[.*]*$/.test(text)) {
    const octets = text.split('.').filter((octet) => /\d/.test(octet));
    const first = [...octets, 0, 0, 0].slice(0, 4).join('.');
    return `"${text}" puts a wildcard in an address. Write ${first}/${octets.length * 8}.`;
  }
  const tail = text.slice(text.lastIndexOf('*') + 1);
  const domain = /^\*+[^.*]+\.[^.*]+$/.test(text) ? tail : tail.replace(/^[^.]*\.?/, '');
  const fix = domain.includes('.')
    ? `Write "*.${domain}" for all its subdomains, or list each host.`
    : 'List each host.';
  return `In "${text}", * can only stand in the first label, before a domain. ${fix}`;
}

function parseWrittenHost(text: string, whole: string): Host {
  const host = parseHost(text);
  // To a client 010.0.0.1 is 8.0.0.1 and 10.1 is 10.0.0.1, which is seldom what the writer of a rule meant.
  if (host?.kind === 'address' && !isIP(text.replace(/\.$/, ''))) {
    const unpadded = text.replace(/\b0+(?=\d)/g, '');
    const other = isIP(unpadded) && unpadded !== host.text ? `, or ${unpadded}` : '';
    throw new UsageError(`"${whole}" is an ambiguous way to write an address. Write ${host.text}${other}.`);
  }
  if (host) return host;
  const tidied = parseHost(text.replace(/\.{2,}/g, '.').replace(/^[.'"]+|['"]+$/g, ''));
  const fix = tidied?.kind === 'name' ? ` Write ${whole.slice(0, whole.length - text.length)}${tidied.text}.` : '';
  throw new UsageError(`"${whole}" is not a host name or an IP address.${fix}`);
}

function parseRange(address: string, writtenPrefix: number): Pattern {
  const written = `${address}/${writtenPrefix}`;
  const host = parseWrittenHost(address, written);
  if (host.kind === 'name') throw new UsageError(`"${written}" is not an address range. Write ${host.text}.`);
  const bytes = addressBytes(host.text);
  const bits = bytes.length * 8;
  const prefix = bits === 32 && address.includes(':') ? writtenPrefix - MAPPED_PREFIX : writtenPrefix;
  if (prefix < 0 || prefix > bits) throw new UsageError(`"${written}" has a prefix length that does not fit it.`);
  if (prefix === bits) return host;
  const range = rangeAround(bytes, prefix);
  if (range.bytes.every((byte, index) => byte === bytes[index])) return { kind: 'range', range };
  throw new UsageError(`"${written}" starts in the middle of a range. Write ${formatRange(range)}, or ${host.text}.`);
}
