// Reads the `acl` and `http_access` lines of squid.conf.
import { basename } from 'node:path';
import { UsageError } from '../../core/errors.ts';
import { pathBeside } from '../document/sources.ts';
import { InvalidFileError } from '../files/problem.ts';
import { readText } from '../files/text-file.ts';
import { parsePortRange } from '../rules/parse-target.ts';
import { coversPort } from '../rules/pattern.ts';
import type { Effect } from '../rules/rule.ts';
import type { SourceItem } from './draft.ts';
import { itemsOfList } from './settings.ts';

const OTHER_CHECK = 'Squid checks requests by it too, and only http_access is read.';
const HELPER = 'The service that it names may refuse requests.';

/** The directives by which Squid may refuse what `http_access` allows, with the reason why none is carried over. */
export const UNREAD_DIRECTIVES = new Map([
  ['include', 'Included files are not read, and may deny more. Paste them in.'],
  ['if', 'The lines of both branches are read.'],
  ['ssl_bump terminate', OTHER_CHECK],
  ['adapted_http_access', OTHER_CHECK],
  ['http_reply_access', OTHER_CHECK],
  ['miss_access', OTHER_CHECK],
  ['url_rewrite_program', HELPER],
  ['redirect_program', HELPER],
  ['icap_service', HELPER],
  ['ecap_service', HELPER],
  ['cache_peer', `${HELPER} Give a parent to outgate as --parent-proxy.`],
]);

interface SquidConfig {
  /** By name, in lower case. */
  readonly acls: Map<string, Acl>;
  readonly accesses: AccessLine[];
  /** The lines of `UNREAD_DIRECTIVES`, each as its directive alone, since its arguments may hold a password. */
  readonly unread: SourceItem[];
}

export interface Acl {
  readonly name: string;
  readonly type: string;
  readonly values: SourceItem[];
}

/** A rule cannot tell a tunnel from plain HTTP, so by default port 80 stands for plain HTTP and all others for tunnels. */
type PortTest = (port: number, isTunnel?: boolean) => boolean;

/** One `http_access` line, with its conditions by kind. */
export interface AccessLine {
  readonly effect: Effect;
  readonly item: SourceItem;
  readonly hosts: Acl[];
  readonly exceptHosts: Acl[];
  readonly sources: Acl[];
  /** Whether the line's port and method conditions hold, if it has any. */
  readonly fitsPort: PortTest | undefined;
  readonly hasPorts: boolean;
  readonly others: string[];
}

export function parseSquidConfig(text: string, file: string): SquidConfig {
  const localhost = { name: 'localhost', type: 'src', values: [{ text: '127.0.0.1', place: { file } }] };
  const acls = new Map<string, Acl>([['localhost', localhost]]);
  const lines: SourceItem[] = [];
  const unread: SourceItem[] = [];
  // A continued line is joined, and its line breaks are put back after it, so that later lines keep their numbers.
  const joined = text.replace(/^(?:.*\\\n)+.*/gm, (all) => all.replaceAll('\\\n', ' ') + all.replace(/[^\n]/g, ''));
  for (const [index, written] of joined.split('\n').entries()) {
    const item = { text: written.replace(/(?:^|\s)#.*/, '').trim(), place: { file, line: index + 1 } };
    const [directive = '', name = '', type = '', ...words] = item.text.match(/"[^"]*"|\S+/g) ?? [];
    if (/^http_access$/i.test(directive)) lines.push(item);
    const limit = [directive, `${directive} ${name}`].find((words) => UNREAD_DIRECTIVES.has(words.toLowerCase()));
    if (limit && !/\sallow\s+all$/i.test(item.text)) unread.push({ ...item, text: limit.toLowerCase() });
    if (!/^acl$/i.test(directive)) continue;
    const acl = acls.get(name.toLowerCase()) ?? { name, type: type.toLowerCase(), values: [] };
    acls.set(name.toLowerCase(), acl);
    // The values of other types may be passwords, and are of no use here.
    if (!['dstdomain', 'dst', 'src', 'port', 'method'].includes(acl.type)) continue;
    for (const word of words.filter((word) => !word.startsWith('-'))) {
      const values = word.startsWith('"') ? readListFile(word.slice(1, -1), item) : [{ ...item, text: word }];
      for (const value of values) acl.values.push(value);
    }
  }
  return { acls, accesses: lines.map((line) => readAccess(line, acls)), unread };
}

function readAccess(item: SourceItem, acls: Map<string, Acl>): AccessLine {
  const [, effect, ...conditions] = item.text.split(/\s+/);
  const [hosts, exceptHosts, sources]: [Acl[], Acl[], Acl[]] = [[], [], []];
  const portTests: PortTest[] = [];
  const others: string[] = [];
  let hasPorts = false;
  for (const condition of conditions) {
    const name = condition.replace(/^!/, '');
    const isNegated = name !== condition;
    const acl = acls.get(name.toLowerCase());
    const values = acl?.values.map(({ text }) => text) ?? [];
    const ranges = acl?.type === 'port' ? unlessInvalid(() => values.map(parsePortRange)) : undefined;
    if (name.toLowerCase() === 'all' && !isNegated) continue;
    if (acl?.type === 'dstdomain' || acl?.type === 'dst') (isNegated ? exceptHosts : hosts).push(acl);
    else if (acl?.type === 'src' && !isNegated) sources.push(acl);
    else if (ranges) {
      portTests.push((port) => coversPort(ranges, port) !== isNegated);
      hasPorts ||= !isNegated;
    } else if (acl ? acl.type === 'method' && values.join().toUpperCase() === 'CONNECT' : name === 'CONNECT') {
      portTests.push((port, isTunnel = port !== 80) => isTunnel !== isNegated);
    } else others.push(condition);
  }
  const fitsAll: PortTest = (port, isTunnel) => portTests.every((test) => test(port, isTunnel));
  return {
    effect: effect?.toLowerCase() === 'allow' ? 'allow' : 'deny',
    item,
    hosts,
    exceptHosts,
    sources,
    fitsPort: portTests.length > 0 ? fitsAll : undefined,
    hasPorts,
    others,
  };
}

const conditionCount = ({ hosts, exceptHosts, sources, others, fitsPort }: AccessLine) =>
  hosts.length + exceptHosts.length + sources.length + others.length + Number(fitsPort !== undefined);
export const isUnconditional = (access: AccessLine) => conditionCount(access) === 0;
export const isPortLimit = (access: AccessLine) => conditionCount(access) === 1 && access.fitsPort !== undefined;
export const isHostLimit = (access: AccessLine) => conditionCount(access) === 1 && access.exceptHosts.length === 1;

/** A list that cannot be read is an error, since it may be a block list. A copy beside the configuration serves too. */
function readListFile(name: string, { place }: SourceItem): SourceItem[] {
  for (const path of [pathBeside(place, name), pathBeside(place, basename(name))]) {
    const text = unlessInvalid(() => readText(path));
    if (text !== undefined) return itemsOfList(text, path);
  }
  throw new InvalidFileError([
    { ...place, message: `Cannot read the list ${name}. Put a copy of it beside this file.` },
  ]);
}

export function unlessInvalid<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof UsageError) return undefined;
    throw error;
  }
}
