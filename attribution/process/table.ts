// What is kept of a process. Its environment is only searched for markers, and is dropped at once.
import { LRUCache } from 'lru-cache';
import type { ProcessInfo } from '../../core/event.ts';
import {
  isAfter,
  type Moment,
  openDescriptors,
  processOfThread,
  readArguments,
  readEnvironment,
  readLink,
  readStat,
} from '../../linux/proc.ts';
import type { ClientProcess } from '../attributor.ts';
import type { Profile } from '../profile.ts';
import { maskCommand, shorten } from './mask.ts';
import { describeTraits, type Traits } from './traits.ts';

/** Far more than one runtime and its tools keep alive. */
const REMEMBERED_PROCESSES = 1024;
/** Enough to reach the runtime from the bottom of a build. */
const RECORDED_PARENTS = 8;
/** Every event repeats its parents. */
const PARENT_COMMAND_LENGTH = 240;
/** Bounds the work for a process that nests without end. */
const MAX_ANCESTRY = 128;
/** A program with one small job holds fewer. */
const MAX_DESCRIPTORS_READ = 64;
const STANDARD_ERROR = 2;
const CHANNEL = /^(pipe|socket):/;

export interface SeenProcess extends ClientProcess, Traits {
  /** Unlike the pid, never used again. */
  readonly id: string;
  readonly started: Moment;
  /** As first seen: a process that is orphaned later keeps its ancestry here. */
  readonly parent: SeenProcess | undefined;
  /** Its parent is an init process, so whatever started it may be gone. */
  readonly isAdopted: boolean;
  /** What it did before outgate started is not known. */
  readonly predatesOutgate: boolean;
}

export interface SandboxTree {
  initPid: number;
  commandPid: number;
}

export class ProcessTable {
  readonly #known = new LRUCache<number, { image: string; process: SeenProcess }>({ max: REMEMBERED_PROCESSES });
  readonly #profiles: () => readonly Profile[];
  readonly #sandbox: SandboxTree | undefined;
  readonly #outgateStarted = readStat(process.pid)?.started ?? { tick: 0, pid: 0 };
  readonly #aboveOutgate = ancestorsOf(process.pid);

  constructor(profiles: () => readonly Profile[], sandbox?: SandboxTree) {
    this.#profiles = profiles;
    this.#sandbox = sandbox;
  }

  get(pid: number, depth = 0): SeenProcess | undefined {
    if (pid <= 0 || pid === this.#sandbox?.initPid || depth > MAX_ANCESTRY) return undefined;
    const stat = readStat(pid);
    if (!stat) return undefined;
    if (stat.isThread) return this.get(processOfThread(pid), depth);
    const id = `${pid}@${stat.started.tick}`;
    const known = this.#known.get(pid);
    const earlier = known?.process.id === id ? known.process : undefined;
    if (earlier && known?.image === stat.image) return earlier;

    const argv = readArguments(pid);
    const environment = readEnvironment(pid);
    // With no arguments left it is on its way out, and the lack of a marker would prove nothing.
    if (argv.length === 0 && depth === 0) return earlier;
    const parent = earlier?.parent ?? this.get(stat.parentPid, depth + 1);
    const predatesOutgate = !isAfter(stat.started, this.#outgateStarted);
    // Whatever started outgate, be it another agent, is not what outgate was asked to watch.
    const profiles = predatesOutgate && this.#aboveOutgate.has(pid) ? [] : this.#profiles();
    const seen: SeenProcess = {
      ...describeTraits(argv, environment, profiles),
      id,
      started: stat.started,
      parent,
      predatesOutgate,
      isAdopted: this.#sandbox ? !parent && pid !== this.#sandbox.commandPid : !parent || isInit(parent),
      info: describe(pid, argv, parent),
    };
    this.#known.set(pid, { image: stat.image, process: seen });
    return seen;
  }
}

const ended = new WeakSet<SeenProcess>();

export function isRunning(process: SeenProcess): boolean {
  if (ended.has(process)) return false;
  const stat = readStat(process.started.pid);
  if (stat?.started.tick !== process.started.tick || stat.hasEnded) ended.add(process);
  return !ended.has(process);
}

/**
 * Whether it has a pipe or a socket through which it can be given new work, as a notebook kernel or a pool's worker
 * does. `ownSockets` of them are known to be its own requests.
 */
export function takesInput({ started: { pid } }: SeenProcess, ownSockets: number): boolean {
  const open = openDescriptors(pid);
  if (open === 'forbidden' || open.length === 0) return true;
  const descriptors = open.filter((fd) => fd > STANDARD_ERROR);
  if (descriptors.length > MAX_DESCRIPTORS_READ || CHANNEL.test(readLink(pid, 'fd/0') ?? 'pipe:')) return true;
  const channels = descriptors.map((fd) => readLink(pid, `fd/${fd}`) ?? '').filter((link) => CHANNEL.test(link));
  // An event loop wakes itself through a pipe of which it holds both ends.
  return channels.filter((link) => channels.indexOf(link) === channels.lastIndexOf(link)).length > ownSockets;
}

/** The process and then its ancestors, nearest first. */
export function lineageOf(process: SeenProcess): SeenProcess[] {
  const lineage = [];
  for (let each: SeenProcess | undefined = process; each; each = each.parent) lineage.push(each);
  return lineage;
}

export function ancestorsOf(pid: number): Set<number> {
  const ancestors = new Set<number>();
  for (let each = readStat(pid)?.parentPid; each && !ancestors.has(each); each = readStat(each)?.parentPid) {
    ancestors.add(each);
  }
  return ancestors;
}

function isInit({ started, role }: SeenProcess): boolean {
  return started.pid === 1 || role === 'init';
}

function describe(pid: number, argv: readonly string[], above: SeenProcess | undefined): ProcessInfo {
  // Neither tells a reviewer anything, and above outgate stands the operator's own terminal.
  const parent = above?.role === 'init' || above?.started.pid === process.pid ? undefined : above?.info;
  const parents = parent
    ? [{ pid: parent.pid, command: shorten(parent.command, PARENT_COMMAND_LENGTH) }, ...parent.parents]
    : [];
  return { pid, command: maskCommand(argv), parents: parents.slice(0, RECORDED_PARENTS) };
}
