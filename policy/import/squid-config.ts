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

interface SquidConfig {
  /** By name, in lower case. */
  readonly acls: Map<string, Acl>;
  readonly accesses: AccessLine[];
  readonly includes: SourceItem[];
}

export interface Acl {
  readonly name: string;
  readonly type: string;
  readonly values: SourceItem[];
}

/** One `http_access` line, with its conditions by kind. */
export interface AccessLine {
  readonly effect: Effect;
  readonly item: SourceItem;
  readonly hosts: Acl[];
  readonly exceptHosts: Acl[];
  readonly sources: Acl[];
  /** Whether the line's port and method conditions hold, if it has any. */
  readonly fitsPort: ((port: number) => boolean) | undefined;
  readonly hasPorts: boolean;
  readonly others: string[];
}

export function parseSquidConfig(text: string, file: string): SquidConfig {
  const localhost = { name: 'localhost', type: 'src', values: [{ text: '127.0.0.1', place: { file } }] };
  const acls = new Map<string, Acl>([['localhost', localhost]]);
  const lines: SourceItem[] = [];
  const includes: SourceItem[] = [];
  // A continued line is joined, and its line breaks are put back after it, so that later lines keep their numbers.
  const joined = text.replace(/^(?:.*\\\n)+.*/gm, (all) => all.replaceAll('\\\n', ' ') + all.replace(/[^\n]/g, ''));
  for (const [index, written] of joined.split('\n').entries()) {
    const item = { text: written.replace(/(?:^|\s)#.*/, '').trim(), place: { file, line: index + 1 } };
    const [directive = '', name = '', type = '', ...words] = item.text.match(/"[^"]*"|\S+/g) ?? [];
    if (/^http_access$/i.test(directive)) lines.push(item);
    if (/^include$/i.test(directive)) includes.push(item);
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
  return { acls, accesses: lines.map((line) => readAccess(line, acls)), includes };
}

function readAccess(item: SourceItem, acls: Map<string, Acl>): AccessLine {
  const [, effect, ...conditions] = item.text.split(/\s+/);
  const [hosts, exceptHosts, sources]: [Acl[], Acl[], Acl[]] = [[], [], []];
  const portTests: ((port: number) => boolean)[] = [];
  const others: string[] = [];
  let hasPorts = false;
  for (const condition of conditions) {
    const name = condition.replace(/^!/, '');
    const isNegated = name !== condition;
    const acl = acls.get(name.toLowerCase());
    const values = acl?.values.map(({ text }) => text) ?? [];
    const ranges = acl?.type === 'port' ? unlessInvalid(() => values.map(parsePortRange)) : undefined;
    if (name === 'all' && !isNegated) continue;
    if (acl?.type === 'dstdomain' || acl?.type === 'dst') (isNegated ? exceptHosts : hosts).push(acl);
    else if (acl?.type === 'src' && !isNegated) sources.push(acl);
    else if (ranges) {
      portTests.push((port) => coversPort(ranges, port) !== isNegated);
      hasPorts ||= !isNegated;
    } else if (acl ? acl.type === 'method' && values.join().toUpperCase() === 'CONNECT' : name === 'CONNECT') {
      // A rule cannot tell a tunnel from plain HTTP, so port 80 stands for the one and all others for the other.
      portTests.push((port) => (port !== 80) !== isNegated);
    } else others.push(condition);
  }
  const fitsPort = portTests.length > 0 ? (port: number) => portTests.every((test) => test(port)) : undefined;
  return {
    effect: effect?.toLowerCase() === 'allow' ? 'allow' : 'deny',
    item,
    hosts,
    exceptHosts,
    sources,
    fitsPort,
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
