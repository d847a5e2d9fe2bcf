import { InvalidArgumentError, type Option } from 'commander';
import { parsePort } from '../../policy/host.ts';
import type { PublishedRange } from '../../sandbox/network/publish.ts';
import { type AdminFlags, adminFlags } from '../admin-flags.ts';
import { type EngineFlags, engineFlags } from '../engine/flags.ts';
import { flag, listFlag } from '../flags.ts';

export interface RunFlags extends EngineFlags, AdminFlags {
  sandbox: boolean;
  transparent?: boolean;
  publish?: PublishedRange[];
  hide?: string[];
  unmask?: string[];
  criteria?: string;
}

function parseRange(text: string): PublishedRange {
  if (text.toLowerCase() === 'auto') return { first: 1, last: 65_535 };
  const ends = text.split(/[-–]/).map((end) => parsePort(end.trim()));
  const [first, last] = [ends[0], ends.at(-1)];
  if (first && last && first <= last && ends.length <= 2) return { first, last };
  throw new InvalidArgumentError(
    'Write a port from 1 to 65535, a range such as 40000-40100, or auto. A port is the same inside and on the host.',
  );
}

function addPorts(text: string, earlier: PublishedRange[] = []): PublishedRange[] {
  return [...earlier, ...text.split(',').map((item) => parseRange(item.trim()))];
}

export function runFlags(): Option[] {
  return [
    ...engineFlags(),
    flag('--transparent', 'set no proxy variables; rely on capture alone'),
    flag('--publish <port|range|auto>', "make a server inside reachable on the host's loopback; repeatable").argParser(
      addPorts,
    ),
    listFlag('--hide <path>', 'show the command this socket, file or folder as empty; repeatable'),
    listFlag('--unmask <path>', 'leave this masked socket open, such as a display or a bus; repeatable'),
    flag('--criteria <file>', 'store these criteria beforehand, play their scenario, and run their commands inside'),
    flag('--no-sandbox', 'set the proxy variables alone, and isolate nothing'),
    ...adminFlags('off'),
  ];
}
