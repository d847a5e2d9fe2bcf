// What is kept of a process. Its environment is only searched for markers, and is dropped at once.
import { LRUCache } from 'lru-cache';
import type { ProcessInfo } from '../../core/event.ts';
import { clip } from '../../core/text/format.ts';
import {
  isAfter,
  type Moment,
  processOfThread,
  readArguments,
  readEnvironment,
  readStat,
  StatReader,
} from '../../linux/proc.ts';
import type { ClientProcess } from '../attributor.ts';
import type { Profile } from '../profiles/profile.ts';
import { maskCommand } from './mask.ts';
import { describeTraits, type Traits } from './traits.ts';

/** Far more than one runtime and its tools keep alive. */
const REMEMBERED_PROCESSES = 1024;
/** Enough to reach the runtime from the bottom of a build. */
const RECORDED_PARENTS = 8;
/** Every event repeats its parents. */
const PARENT_COMMAND_LENGTH = 240;
/** Bounds the work for a process that nests without end. */
const MAX_ANCESTRY = 128;
/** A run has a few steps and restarts. */
const REMEMBERED_TREES = 256;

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
  readonly tree: ProcessTree | undefined;
}

/** A process that outgate itself started, with all that descends from it. */
export interface ProcessTree {
  readonly pid: number;
  readonly tick: number | undefined;
  /** The criterion or scenario step that it runs. Absent for the command. */
  readonly step: string | undefined;
}

export interface SandboxTree {
  initPid: number;
}

export class ProcessTable {
  readonly #known = new LRUCache<number, { image: string; process: SeenProcess }>({ max: REMEMBERED_PROCESSES });
  readonly #profiles: () => readonly Profile[];
  readonly #sandbox: SandboxTree | undefined;
  readonly #outgateStarted = readStat(process.pid)?.started ?? { tick: 0, pid: 0 };
  readonly #aboveOutgate = ancestorsOf(process.pid);
  readonly #trees = new LRUCache<number, ProcessTree>({ max: REMEMBERED_TREES });
  readonly #stats = new StatReader();
  #commandTree: ProcessTree | undefined;
  #latest: { pid: number; readAt: number; process: SeenProcess | undefined } | undefined;

  constructor(profiles: () => readonly Profile[], sandbox?: SandboxTree) {
    this.#profiles = profiles;
    this.#sandbox = sandbox;
  }

  started(pid: number, step: string | undefined): void {
    const tree = { pid, tick: readStat(pid)?.started.tick, step };
    this.#trees.set(pid, tree);
    if (step === undefined) this.#commandTree = tree;
  }

  /** The process as it has been at some moment after `since`. */
  getSince(pid: number, since: number): SeenProcess | undefined {
    if (this.#latest?.pid !== pid || this.#latest.readAt <= since) {
      this.#latest = { pid, readAt: performance.now(), process: this.get(pid) };
    }
    return this.#latest.process;
  }

  get(pid: number, depth = 0): SeenProcess | undefined {
    if (pid <= 0 || pid === this.#sandbox?.initPid || depth > MAX_ANCESTRY) return undefined;
    const stat = this.#stats.read(pid);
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
    const own = this.#treeLedBy(pid);
    const parent = own?.step === undefined ? (earlier?.parent ?? this.get(stat.parentPid, depth + 1)) : undefined;
    // A step leads a session, which its orphans stay in and no other process can join.
    const inherited = parent?.tree ?? earlier?.tree ?? this.#treeLedBy(stat.session);
    const predatesOutgate = !isAfter(stat.started, this.#outgateStarted);
    // Whatever started outgate, be it another agent, is not what outgate was asked to watch.
    const profiles = predatesOutgate && this.#aboveOutgate.has(pid) ? [] : this.#profiles();
    const seen: SeenProcess = {
      ...describeTraits(argv, environment, profiles),
      id,
      started: stat.started,
      parent,
      predatesOutgate,
      tree: own ?? inherited ?? (this.#sandbox && this.#commandTree),
      isAdopted: !own && (!parent || (!this.#sandbox && isInit(parent))),
      info: describe(pid, argv, parent),
    };
    this.#known.set(pid, { image: stat.image, process: seen });
    return seen;
  }

  #treeLedBy(pid: number): ProcessTree | undefined {
    const tree = this.#trees.get(pid);
    const isReused = tree && (readStat(pid)?.started.tick ?? tree.tick) !== tree.tick;
    return isReused ? undefined : tree;
  }
}

const ended = new WeakSet<SeenProcess>();

export function isRunning(process: SeenProcess): boolean {
  if (ended.has(process)) return false;
  const stat = readStat(process.started.pid);
  if (stat?.started.tick !== process.started.tick || stat.hasEnded) ended.add(process);
  return !ended.has(process);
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
    ? [{ pid: parent.pid, command: clip(parent.command, PARENT_COMMAND_LENGTH) }, ...parent.parents]
    : [];
  return { pid, command: maskCommand(argv), parents: parents.slice(0, RECORDED_PARENTS) };
}
