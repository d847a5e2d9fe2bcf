// Which runtime a process belongs to, and where in its tree it stands.
import { LRUCache } from 'lru-cache';
import { isAfter } from '../../linux/proc.ts';
import { Conversation, type ConversationLog } from '../model/conversation.ts';
import type { Profile } from '../profiles/profile.ts';
import { callsBehind } from '../tools/commands.ts';
import { isRunning, lineageOf, type SeenProcess } from './table.ts';

/** Any program may turn out to be a runtime, so each gets a record. Few of them ever call a model. */
const REMEMBERED_CANDIDATES = 1024;
const REMEMBERED_RUNTIMES = 256;

/** One start of a runtime. */
export interface Runtime {
  root: SeenProcess;
  profile: Profile | undefined;
  readonly conversation: Conversation;
  /** The process that calls the model, where the root is only a wrapper around it. */
  modelCaller?: string;
  /** It calls its model through children such as curl, as a shell script must. */
  callsThroughChildren?: boolean;
  /** The host that those children call. */
  modelHost?: string;
  /** A tool's process has made a connection of its own, so the runtime does not relay its commands' traffic. */
  toolsConnectThemselves?: boolean;
  /** Some of its connections do not come through outgate. */
  goesPastProxy?: boolean;
  /** Its tools have been seen to declare themselves, so a `runtime` label in its tree is meant. */
  labelsItsTools?: boolean;
}

export interface Placement {
  runtime: Runtime;
  /** The process and its ancestors up to, but without, the runtime's own. Empty for one of the runtime's own. */
  branch: SeenProcess[];
  /**
   * - `member`: of a tree that outgate has seen from its start.
   * - `preexisting`: of a runtime that was there before outgate, and whose model may have answered already.
   * - `detached`: an orphan that this runtime, or one of its tools, has left.
   * - `outsider`: nothing shows that the root is a runtime at all.
   */
  membership: 'member' | 'preexisting' | 'detached' | 'outsider';
}

export class RuntimeTrees {
  readonly #candidates = new LRUCache<string, Runtime>({ max: REMEMBERED_CANDIDATES });
  /** Those whose model has replied. */
  readonly #active = new LRUCache<string, Runtime>({ max: REMEMBERED_RUNTIMES });
  readonly #givenProfile: Profile | undefined;
  readonly #isSandbox: boolean;
  readonly #log: ConversationLog;
  /** Of the command's runtimes, the last whose model replied. */
  latest: Runtime | undefined;

  constructor(givenProfile: Profile | undefined, isSandbox: boolean, log: ConversationLog) {
    this.#log = log;
    this.#givenProfile = givenProfile;
    this.#isSandbox = isSandbox;
  }

  forgetAll(): void {
    this.#candidates.clear();
    this.#active.clear();
    this.latest = undefined;
  }

  place(process: SeenProcess): Placement {
    const lineage = lineageOf(process);
    // The outermost wins: an agent that a tool has started is that tool's doing.
    const known = lineage.findLast((each) => each.profile || this.#isRoot(each, lineage));
    const root = known ?? this.#likelyRoot(lineage);
    const runtime = this.#runtimeOf(root);
    const below = lineage.slice(
      0,
      lineage.findIndex((each) => each === root || each.id === runtime.modelCaller),
    );
    // Launchers and relaunches put the real runtime some levels down.
    const isOwn = (each: SeenProcess) =>
      root.profile
        ? each.profile === root.profile && !mayHaveLostMarker(each, runtime)
        : each.invocation === root.invocation;
    const branch = below.slice(0, below.findLastIndex((each) => !isOwn(each)) + 1);
    if (root.predatesOutgate) {
      return { runtime, branch, membership: known || root === process ? 'preexisting' : 'outsider' };
    }
    const isFirstRuntime = this.#active.size === 0 && root.role !== 'one-shot';
    if (isFirstRuntime || this.#active.has(root.id)) return { runtime, branch, membership: 'member' };
    return this.#placeNewcomer(lineage, { runtime, branch, membership: 'member' });
  }

  /**
   * Whether the ancestor is a runtime's root.
   * A start-up script that has only probed the model's host with curl is not the runtime that it goes on to start.
   */
  #isRoot(ancestor: SeenProcess, lineage: SeenProcess[]): boolean {
    const runtime = this.#active.get(ancestor.id);
    if (!runtime?.callsThroughChildren || runtime.conversation.clock.isSettled) return runtime !== undefined;
    return !lineage.slice(0, lineage.indexOf(ancestor)).some(({ role }) => role === 'program');
  }

  /** curl and git are no runtimes: the program that started them may be one. */
  #likelyRoot(lineage: SeenProcess[]): SeenProcess {
    const index = lineage.findIndex(({ role }) => role !== 'one-shot');
    const sender = lineage[index];
    const canBeRuntime = sender && !sender.predatesOutgate && sender.role !== 'shell' && sender.role !== 'init';
    return (canBeRuntime ? sender : lineage.at(index < 0 ? -1 : Math.max(index - 1, 0))) as SeenProcess;
  }

  #runtimeOf(root: SeenProcess): Runtime {
    const known = this.#active.get(root.id) ?? this.#candidates.get(root.id);
    // A start-up script may replace itself with the runtime, which then has its pid.
    if (known && root.profile) Object.assign(known, { root, profile: this.#givenProfile ?? root.profile });
    if (known) return known;
    const conversation = new Conversation(this.#log, root.tree?.step);
    const runtime = { root, profile: this.#givenProfile ?? root.profile, conversation };
    conversation.onReply = () => {
      this.#active.set(root.id, runtime);
      if (conversation.step === undefined) this.latest = runtime;
    };
    this.#candidates.set(root.id, runtime);
    return runtime;
  }

  /** For a lineage that has had no answer. It is a new runtime, unless an earlier runtime may have started it. */
  #placeNewcomer(lineage: SeenProcess[], asNew: Placement): Placement {
    const { root } = asNew.runtime;
    const outsider: Placement = { ...asNew, membership: 'outsider' };
    const earlier = [...this.#active.values()].filter(
      (other) => other.conversation.clock.earliest && (other.root.tree === root.tree || !root.tree),
    );
    const orphan = lineage.find(({ isAdopted }) => isAdopted);
    const mayHaveLeft = (runtime: Runtime) => orphan !== undefined && startedAfterReply(orphan, runtime);

    const startedBy = earlier.find(
      (runtime) => mayHaveLeft(runtime) && callsBehind(lineage, runtime.conversation.calls, true)[0],
    );
    if (orphan && startedBy) {
      return { runtime: startedBy, branch: lineage.slice(0, lineage.indexOf(orphan) + 1), membership: 'detached' };
    }

    const isRestartOf = (runtime: Runtime) =>
      !(mayHaveLeft(runtime) && isRunning(runtime.root)) &&
      lineage.some(
        (each) => startedAfterReply(each, runtime) && launchersOf(runtime).some((old) => old.launch === each.launch),
      );
    if (root.role !== 'one-shot' && earlier.some(isRestartOf)) return asNew;

    const leftBy = earlier.find(mayHaveLeft);
    if (orphan && leftBy && this.#isSandbox) return { runtime: leftBy, branch: lineage, membership: 'detached' };
    if (root.profile) return asNew;
    if (leftBy || (root.role === 'one-shot' && (!this.#isSandbox || earlier.length > 0))) return outsider;
    const isRelated = (runtime: Runtime) =>
      isRunning(runtime.root) || launchersOf(runtime).some(({ id }) => lineage.some((each) => each.id === id));
    return earlier.some(isRelated) ? outsider : asNew;
  }
}

/** Where the profile marks every tool, a child without a marker is no tool, unless it may have lost the marker. */
export function lacksToolMarker({ runtime, branch, membership }: Placement): boolean {
  const replacedItsShell = branch.slice(-1).some((top) => mayHaveLostMarker(top, runtime));
  const isInTree = membership !== 'detached' && membership !== 'outsider';
  return (runtime.profile?.tools.length ?? 0) > 0 && !replacedItsShell && isInTree;
}

/** A shell replaces itself with its last command, and a tool marker in the shell's command line is gone with it. */
function mayHaveLostMarker(child: SeenProcess, runtime: Runtime): boolean {
  const marksCommandLine = runtime.profile?.tools.some(({ command }) => command) ?? false;
  return marksCommandLine && hasReplacedShell(child) && startedAfterReply(child, runtime);
}

/** A shell stood between the process and its parent, since only a shell sets the variable `_`. */
export function hasReplacedShell({ underscore, invocation, parent }: SeenProcess): boolean {
  if (!underscore) return false;
  const isMereFork = invocation === parent?.invocation;
  return underscore.value !== parent?.underscore?.value || (underscore.isThisProgram && !isMereFork);
}

function startedAfterReply({ started }: SeenProcess, { conversation: { clock } }: Runtime): boolean {
  return clock.earliest !== undefined && isAfter(started, clock.earliest);
}

/** The runtime's root, and the programs that were started in order to start it. */
function launchersOf({ root }: Runtime): SeenProcess[] {
  const lineage = lineageOf(root);
  const end = lineage.findIndex(
    (each) => each !== root && (each.predatesOutgate || each.role === 'shell' || each.role === 'init'),
  );
  return end < 0 ? lineage : lineage.slice(0, end);
}
