// Weighs what was declared, marked, announced and inferred, and keeps what each attempt teaches about its runtime.

import { LRUCache } from 'lru-cache';
import { currentMoment } from '../linux/proc.ts';
import type { NamedModels } from '../policy/known-models.ts';
import type { Attribution, Clues, Declaration } from './attributor.ts';
import { parseHookMessage } from './hooks/message.ts';
import { asTool, infer, type OriginFacts } from './inference/by-timing.ts';
import { ModelClock } from './model/clock.ts';
import { isInferenceRequest, ModelWatcher } from './model/tunnel-watcher.ts';
import { MODEL_PAST_PROXY, NO_MODEL_HOST, type Notice } from './notices.ts';
import { type Runtime, RuntimeTrees } from './process/runtime-trees.ts';
import { lineageOf, type SandboxTree, type SeenProcess } from './process/table.ts';
import { listsHost, type Profile } from './profile.ts';
import { ToolCalls, toolAmong } from './tools/calls.ts';

/** Pairs of a process and a host. A runtime has a few dozen. */
const REMEMBERED_USES = 4096;
const REMEMBERED_SOURCES = 256;
const THIS_MACHINE = '';

const NO_PROCESS: Attribution = { origin: 'unknown', evidence: 'no-process' };
const BEFORE_MODEL: Attribution = { origin: 'runtime', evidence: 'before-model', startup: true };

export interface ModelCall {
  time: number;
  /** False for a request that may have been too small to be a prompt. */
  isCertain: boolean;
}

interface JudgeOptions {
  /** The profile that was given, or detected from the command of `run`. */
  expected: Profile | undefined;
  profiles(): readonly Profile[];
  sandbox: SandboxTree | undefined;
  namedModels(): NamedModels;
  notify(notice: Notice): void;
  onProfile(profile: Profile): void;
  onModelCall(call: ModelCall): void;
}

export class OriginJudge {
  readonly #options: JudgeOptions;
  readonly #trees: RuntimeTrees;
  readonly #usedHosts = new LRUCache<string, true>({ max: REMEMBERED_USES });
  /** Hooks whose runtime's processes cannot be seen, by the address that they came from. */
  readonly #callsBySource = new LRUCache<string, ToolCalls>({ max: REMEMBERED_SOURCES });
  /** For the model calls of processes that were not found. */
  readonly #strayClock = new ModelClock();
  #anyModelReplied = false;

  constructor(options: JudgeOptions) {
    this.#options = options;
    this.#trees = new RuntimeTrees(options.expected, options.sandbox !== undefined);
  }

  attribute(clues: Clues, process: SeenProcess | undefined): Attribution {
    const category = isInferenceRequest(clues.method, clues.path) ? 'model' : clues.category;
    const mayBeModelCall = category === 'model' && clues.channel !== 'dns' && clues.channel !== 'packet';
    if (!process) {
      const attribution = this.#withoutProcess(clues);
      if (!mayBeModelCall || this.#strayClock.isSettled) return attribution;
      return { ...attribution, watcher: this.#watch(clues, undefined) };
    }

    const facts = this.#gather(process, clues.host, category);
    const { runtime } = facts;
    const isMarked = this.#isMarkedTool(facts);
    const inferred = isMarked ? asTool('tool-marker', facts) : infer(facts);
    if (inferred.origin === 'runtime') this.#usedHosts.set(`${process.id} ${clues.host}`, true);
    // A tool shows that a model has answered, even one at a host that nobody has named.
    this.#anyModelReplied ||= isMarked;
    if (isMarked && runtime.root.profile && facts.branch.length > 0) this.#noteAnswer(runtime, process);

    const attribution = clues.declared ? reconcile(clues.declared, inferred, facts) : inferred;
    if (attribution.evidence === 'no-model-host') {
      this.#options.notify(this.#options.namedModels() === 'none' ? NO_MODEL_HOST : MODEL_PAST_PROXY);
    }
    if (!mayBeModelCall || inferred.origin === 'agent') return attribution;
    // Its own call shows that an earlier child's was a mere probe.
    if (facts.branch.length === 0 && process.role !== 'one-shot') runtime.callsThroughChildren = false;
    if (runtime.clock.isSettled) return attribution;
    if (facts.branch.length > 0 && !runtime.clock.earliest) {
      if (process.role === 'one-shot') runtime.callsThroughChildren = true;
      else if (!process.looksLikeHelper) runtime.modelCaller = process.id;
    }
    return { ...attribution, watcher: this.#watch(clues, runtime) };
  }

  hook(body: string, sender: SeenProcess | undefined, source = THIS_MACHINE): void {
    const message = parseHookMessage(body);
    if (!message) return;
    const now = currentMoment();
    const runtime = sender && this.#runtimeAbove(sender);
    const calls = (runtime ? runtime.calls : this.#callsBySource.get(source)) ?? new ToolCalls();
    calls.apply(message, now);
    if (runtime) runtime.calls = calls;
    else this.#callsBySource.set(source, calls);
    if (message.phase !== 'tool-start') return;
    this.#anyModelReplied = true;
    runtime?.clock.settle(now);
    if (runtime) this.#trees.activate(runtime);
  }

  /** A hook is the runtime's child, perhaps by way of a shell or a script of the user's. */
  #runtimeAbove(sender: SeenProcess): Runtime | undefined {
    const { runtime } = this.#trees.place(sender);
    if (runtime.root.profile || runtime.clock.earliest) return runtime;
    const program = lineageOf(sender).find(({ role, looksLikeHelper }) => role === 'program' && !looksLikeHelper);
    const placement = program && this.#trees.place(program);
    return placement?.standing === 'member' ? placement.runtime : undefined;
  }

  #gather(process: SeenProcess, host: string, category: OriginFacts['category']): OriginFacts {
    const placement = this.#trees.place(process);
    const { root, profile, calls, clock } = placement.runtime;
    const strayCalls = clock.earliest && this.#callsBySource.get(THIS_MACHINE);
    if (profile) this.#options.onProfile(profile);
    // In a sandbox, a model call whose process was not found may have been this runtime's.
    const mayHaveMissedAnswer = this.#options.sandbox && this.#strayClock.earliest && !clock.earliest;
    return {
      ...placement,
      standing: mayHaveMissedAnswer && placement.standing === 'member' ? 'latecomer' : placement.standing,
      process,
      host,
      category,
      profiles: profile ? [profile] : this.#options.profiles(),
      calls: calls ?? (strayCalls?.beganAfter(root.started) ? strayCalls : undefined),
      knowsModelHost: this.#seesModelCallsOf(root),
      usedBefore: this.#usedHosts.has(`${process.id} ${host}`),
    };
  }

  /** Outside a sandbox, calls to a model on this machine may go past the proxy. Silence then proves nothing. */
  #seesModelCallsOf(root: SeenProcess): boolean {
    const named = this.#options.namedModels();
    return named === 'local' ? this.#options.sandbox !== undefined || !root.skipsProxyLocally : named === 'remote';
  }

  #isMarkedTool({ process, profiles, runtime: { root, clock } }: OriginFacts): boolean {
    let isRuntimeOrAbove = false;
    return lineageOf(process).some((each) => {
      isRuntimeOrAbove ||= each.id === root.id && (root.profile !== undefined || clock.earliest !== undefined);
      // A prompt, or the script that starts the runtime, may well quote a marker.
      const mayQuote = isRuntimeOrAbove || each.started.pid === this.#options.sandbox?.commandPid;
      return each.markers.some(
        (marker) => !(marker.command && mayQuote) && profiles.some(({ tools }) => tools.includes(marker)),
      );
    });
  }

  #noteAnswer(runtime: Runtime, { started }: SeenProcess): void {
    if (runtime.clock.isSettled) return;
    // All that is known is that the answer came between the runtime's start and the tool's.
    if (!runtime.clock.earliest) runtime.clock.doubt(runtime.root.started);
    runtime.clock.settle(started);
    this.#trees.activate(runtime);
  }

  #withoutProcess({ declared, source, host, category }: Clues): Attribution {
    const open = this.#callsBySource.size > 0 ? this.#callsBySource.get(source ?? THIS_MACHINE)?.open : undefined;
    const naming = open?.filter(({ hosts, works }) => works !== 'offline' && hosts.includes(host));
    if (declared?.origin === 'agent')
      return { origin: 'agent', evidence: declared.by, tool: open && toolAmong(open, host) };
    // The runtime talks to these all the while, whatever a tool is told to fetch.
    const isRoutine = category === 'model' || category === 'messaging';
    if (naming?.length && !isRoutine) return { origin: 'agent', evidence: 'hook', tool: toolAmong(naming, host) };
    // A sandbox holds one runtime, and outgate has seen it from its start.
    const isStartup = this.#options.sandbox && !this.#anyModelReplied && this.#options.namedModels() !== 'none';
    if (declared) return { origin: 'runtime', evidence: declared.by, startup: isStartup || undefined };
    return isStartup ? BEFORE_MODEL : NO_PROCESS;
  }

  #watch(clues: Clues, runtime: Runtime | undefined): ModelWatcher {
    const profile = runtime?.profile ?? this.#options.expected;
    const clock = runtime?.clock ?? this.#strayClock;
    return new ModelWatcher({
      clock,
      request: { method: clues.method, path: clues.path },
      needsPrompt: profile?.unasked.some((entry) => listsHost(entry, clues.host)) ?? false,
      onReply: (askedAt) => {
        this.#anyModelReplied = true;
        if (runtime) this.#trees.activate(runtime);
        if (clock.answered) this.#options.onModelCall({ time: askedAt, isCertain: clock.isSettled });
      },
    });
  }
}

/** A declaration holds, except that tools inherit the runtime's proxy settings and with them its label. */
function reconcile({ origin, by }: Declaration, inferred: Attribution, facts: OriginFacts): Attribution {
  const { runtime, process } = facts;
  if (origin === 'agent') {
    runtime.labelsItsTools = true;
    return { origin, evidence: by, tool: inferred.tool ?? toolAmong(facts.calls?.open ?? [], facts.host) };
  }
  if (inferred.origin !== 'agent')
    return { origin, evidence: by, startup: inferred.startup ?? (runtime.clock.isSettled ? false : undefined) };
  if (inferred.evidence !== 'started-after-model') return inferred;
  const isInherited = by === 'listener' ? process.proxyVariable !== undefined : process.proxyVariable === 'runtime';
  return isInherited && !runtime.labelsItsTools
    ? { origin: 'unknown', evidence: 'inherited-label' }
    : { origin, evidence: by };
}
