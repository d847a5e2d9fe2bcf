// Decides the origin of each attempt from declarations, markers, tool calls and timing, and tracks each runtime.
import { LRUCache } from 'lru-cache';
import { currentMoment } from '../linux/proc.ts';
import type { Attribution, Clues, Declaration } from './attributor.ts';
import { parseHookMessage } from './hooks/message.ts';
import { inferByTiming } from './inference/by-timing.ts';
import { inferByToolCalls } from './inference/by-tool-calls.ts';
import {
  type AttemptFacts,
  agent,
  atStartup,
  type Inference,
  type ProcessFacts,
  unaskedEntry,
  unknown,
} from './inference/facts.ts';
import { PastUses } from './inference/past-uses.ts';
import { inferWithoutProcess } from './inference/without-process.ts';
import { Conversation, type ConversationLog, catchUp } from './model/conversation.ts';
import type { ModelVisibility } from './model/visibility.ts';
import { type Purpose, purposeOf, watch, watchToolsRequest } from './model/watch.ts';
import { type Runtime, RuntimeTrees } from './process/runtime-trees.ts';
import { lineageOf, type SeenProcess } from './process/table.ts';
import type { Profile } from './profiles/profile.ts';
import { toolAmong } from './tools/calls.ts';
import { callsBehind } from './tools/commands.ts';
import { RedirectObserver } from './tools/redirects.ts';

const REMEMBERED_SOURCES = 256;
const THIS_MACHINE = '';

/** A client whose processes cannot be seen. */
interface Source {
  conversation: Conversation;
  /** Its tools have been seen to declare themselves, so its `runtime` label is meant. */
  labelsItsTools?: boolean;
}

interface JudgeOptions {
  /** The profile that was given, or detected from the command of `run`. */
  expected: Profile | undefined;
  profiles(): readonly Profile[];
  isSandbox: boolean;
  remoteRuntimes: boolean;
  visibility: ModelVisibility;
  log: ConversationLog;
  onRuntime(profile: Profile, root: SeenProcess): void;
}

export class OriginJudge {
  readonly #options: JudgeOptions;
  readonly #trees: RuntimeTrees;
  readonly #uses = new PastUses();
  readonly #sources = new LRUCache<string, Source>({ max: REMEMBERED_SOURCES });
  /** A tool has run since the command was started, so a model has answered even if outgate did not see it. */
  #hasSeenTool = false;

  constructor(options: JudgeOptions) {
    this.#options = options;
    this.#trees = new RuntimeTrees(options.expected, options.isSandbox, options.log);
  }

  /** All processes of the command have ended, and it is started again. */
  restart(): void {
    this.#trees.forgetAll();
    this.#sources.delete(THIS_MACHINE);
    this.#hasSeenTool = false;
  }

  attribute(clues: Clues, process: SeenProcess | undefined): Attribution {
    catchUp(this.#options.log);
    const purpose = purposeOf(clues);
    const attribution = process ? this.#withProcess(clues, purpose, process) : this.#withoutProcess(clues, purpose);
    if (purpose.category !== clues.category) attribution.category = purpose.category;
    if (attribution.tiedTo && clues.method) attribution.observer ??= new RedirectObserver(attribution.tiedTo);
    return attribution;
  }

  hook(body: string, sender: SeenProcess | undefined, source = THIS_MACHINE): void {
    const message = parseHookMessage(body);
    if (!message) return;
    catchUp(this.#options.log);
    const now = currentMoment();
    const { conversation } = (sender && this.#runtimeAbove(sender)) || this.#sourceAt(source);
    conversation.calls.applyHook(message, now, conversation.turn);
    if (message.phase === 'tool-start') conversation.settle(now);
  }

  #withProcess(clues: Clues, purpose: Purpose, process: SeenProcess): Inference {
    const facts = this.#gather(clues, purpose, process);
    const { runtime, branch } = facts;
    const { conversation } = runtime;
    const inferred = this.#infer(facts);
    if (inferred.origin === 'runtime') this.#uses.note(process.id, clues);
    if (inferred.origin === 'agent' && branch.length > 0) runtime.toolsConnectThemselves = true;
    if (inferred.evidence === 'no-model-host') this.#options.visibility.explain();
    if (clues.declared?.origin === 'agent') runtime.labelsItsTools = true;

    const attribution = clues.declared ? reconcile(clues.declared, inferred, facts) : inferred;
    attribution.step = process.tree?.step;
    if (inferred.origin === 'agent') return Object.assign(attribution, watchToolsRequest(clues, facts.calls));
    if (purpose.category === 'model' && clues.channel !== 'dns' && clues.channel !== 'packet') noteModelCaller(facts);
    const isStartup = inferred.evidence === 'before-model' && process.role === 'program';
    return Object.assign(attribution, watch(clues, purpose, conversation, { profile: facts.profile, isStartup }));
  }

  #infer(facts: ProcessFacts): Inference {
    const { runtime, process, calls, branch, host, membership, category } = facts;
    const { clock } = runtime.conversation;
    if (this.#isMarkedTool(facts)) {
      this.#noteTool(facts);
      const behind = callsBehind(branch, calls, true);
      const during = [process, ...branch].map(({ started }) => calls.openAt(started)).find(({ length }) => length > 0);
      return agent('tool-marker', behind.length > 0 ? behind : (during ?? []), host);
    }
    const isRuntime = runtime.root.role === 'program' || category === 'model' || clock.earliest !== undefined;
    if (process.tree?.step !== undefined && !isRuntime) return unknown('step');
    if (!clock.earliest && membership === 'member' && facts.seesModelCalls) return atStartup('before-model');
    const inferred = calls.areKnown ? inferByToolCalls(facts) : inferByTiming(facts);
    if (clock.isSettled && inferred.origin === 'runtime') inferred.startup ??= false;
    return inferred;
  }

  #withoutProcess(clues: Clues, purpose: Purpose): Inference {
    const { declared, host, source: address = THIS_MACHINE } = clues;
    const { isSandbox, remoteRuntimes, visibility, expected: profile } = this.#options;
    // A DNS query from another machine may reach a replica that sees none of that machine's model calls.
    const isWatched = isSandbox || (remoteRuntimes && address !== THIS_MACHINE && clues.channel !== 'dns');
    const mayBeStartup = isWatched && visibility.namesModel;
    // Most traffic of a plain `serve` comes this way, so a client gets a record only when there is something to keep.
    const needsRecord = declared !== undefined || purpose.category === 'model' || mayBeStartup || isSandbox;
    const source = needsRecord ? this.#sourceAt(address) : this.#sources.size > 0 && this.#sources.get(address);
    if (!source) return unknown('no-process');
    // A sandbox holds one runtime, so a client that was gone before it was found belongs to that.
    const { conversation } = (isSandbox && this.#trees.latest) || source;
    const { clock, calls } = conversation;
    if (declared?.origin === 'agent') {
      source.labelsItsTools = true;
      return agent(declared.by, calls.open, host);
    }

    const { category, endpoint } = purpose;
    const usedBefore = this.#uses.of(address, clues);
    const posts = calls.open.length > 0 && this.#uses.posts(address, clues);
    const facts = {
      host,
      path: clues.path,
      category,
      isInference: endpoint !== undefined,
      profile,
      calls,
      usedBefore,
      posts,
    };
    const isStartup = mayBeStartup && !clock.earliest && !source.labelsItsTools && !(isSandbox && this.#hasSeenTool);
    if (isStartup) conversation.onResumed = () => visibility.reportMissedStart();
    let inferred = isStartup ? atStartup('before-model') : inferWithoutProcess(facts);
    if (inferred.origin === 'agent') return Object.assign(inferred, watchToolsRequest(clues, calls));
    if (declared) {
      // Tools inherit the label, so it holds only where no tool can be behind it, or where they have their own.
      const holds =
        !clock.earliest || inferred.origin === 'runtime' || source.labelsItsTools || isUsualForRuntime(facts);
      inferred = holds
        ? { origin: 'runtime', evidence: declared.by, startup: inferred.startup }
        : unknown('inherited-label');
    }
    if (inferred.origin === 'runtime') {
      this.#uses.note(address, clues);
      if (clock.isSettled) inferred.startup = false;
    }
    return Object.assign(inferred, watch(clues, purpose, conversation, { profile, isStartup }));
  }

  #sourceAt(address: string): Source {
    const source = this.#sources.get(address) ?? { conversation: new Conversation(this.#options.log) };
    this.#sources.set(address, source);
    return source;
  }

  /** The runtime that sent a hook. A hook is the runtime's child, perhaps by way of a shell or a script of the user's. */
  #runtimeAbove(sender: SeenProcess): Runtime | undefined {
    const { runtime } = this.#trees.place(sender);
    if (runtime.root.profile || runtime.conversation.clock.earliest) return runtime;
    const program = lineageOf(sender).find(({ role, looksLikeHelper }) => role === 'program' && !looksLikeHelper);
    const placement = program && this.#trees.place(program);
    return placement?.membership === 'member' ? placement.runtime : undefined;
  }

  #gather(clues: Clues, purpose: Purpose, process: SeenProcess): ProcessFacts {
    const placement = this.#trees.place(process);
    const { root, profile, conversation } = placement.runtime;
    if (profile) this.#options.onRuntime(profile, root);
    // The hooks and model calls of processes that were not found may have been this runtime's.
    const stray = process.tree?.step === undefined ? this.#sources.peek(THIS_MACHINE)?.conversation : undefined;
    const mayHaveMissedAnswer = this.#options.isSandbox && stray?.clock.earliest && !conversation.clock.earliest;
    const latestStrayCall = conversation.calls.areKnown ? undefined : stray?.calls.all.at(-1);
    const ownsStrayCalls =
      conversation.clock.earliest && latestStrayCall && latestStrayCall.opened.tick >= root.started.tick;
    const { calls } = (ownsStrayCalls && stray) || conversation;
    // On Node 20, an object that begins with a spread and then gains fields costs more than all the rest of a decision.
    return {
      runtime: placement.runtime,
      branch: placement.branch,
      host: clues.host,
      path: clues.path,
      category: purpose.category,
      isInference: purpose.endpoint !== undefined,
      membership: mayHaveMissedAnswer && placement.membership === 'member' ? 'preexisting' : placement.membership,
      process,
      profile,
      profiles: profile ? [profile] : this.#options.profiles(),
      calls,
      seesModelCalls: this.#options.visibility.seesCallsOf(placement),
      usedBefore: this.#uses.of(process.id, clues),
      posts: calls.open.length > 0 && this.#uses.posts(process.id, clues),
    };
  }

  #isMarkedTool({ process, profiles, runtime: { root, conversation } }: ProcessFacts): boolean {
    let isRuntimeOrAbove = false;
    return lineageOf(process).some((each) => {
      isRuntimeOrAbove ||= each.id === root.id && (root.profile ?? conversation.clock.earliest) !== undefined;
      // A prompt, or the script that starts the runtime, may well quote a marker.
      const mayQuote = isRuntimeOrAbove || each.started.pid === each.tree?.pid;
      return each.markers.some(
        (marker) => !(marker.command && mayQuote) && profiles.some(({ tools }) => tools.includes(marker)),
      );
    });
  }

  /** A tool shows that a model has answered, even one at a host that nobody has named. */
  #noteTool({ runtime: { root, conversation }, branch, process }: ProcessFacts): void {
    this.#hasSeenTool = true;
    if (!root.profile || branch.length === 0 || conversation.clock.isSettled) return;
    // All that is known is that the answer came between the runtime's start and the tool's.
    if (!conversation.clock.earliest) conversation.clock.doubt(root.started);
    conversation.settle(process.started);
  }
}

/** Where no tool calls are known, its model, its messaging API and what its profile lists bear out a runtime's label. */
function isUsualForRuntime(facts: AttemptFacts): boolean {
  const unasked = unaskedEntry(facts);
  const isRoutine = facts.category === 'model' || facts.category === 'messaging';
  return !facts.calls.areKnown && (isRoutine || (unasked !== undefined && !unasked.shared));
}

/** Learns which process calls the model: the root, one below a wrapper, or a new curl each time. */
function noteModelCaller({ runtime, branch, process, host }: ProcessFacts): void {
  // A call from the runtime's own process shows that an earlier child's call was only a probe.
  if (branch.length === 0 && process.role !== 'one-shot') runtime.callsThroughChildren = false;
  if (branch.length === 0 || runtime.conversation.clock.earliest) return;
  if (process.role === 'one-shot') Object.assign(runtime, { callsThroughChildren: true, modelHost: host });
  else if (!process.looksLikeHelper) runtime.modelCaller = process.id;
}

/** A declaration holds, except that tools inherit the runtime's proxy settings and with them its label. */
function reconcile({ origin, by }: Declaration, inferred: Inference, facts: ProcessFacts): Inference {
  const { runtime, process, calls, host } = facts;
  const { clock } = runtime.conversation;
  if (origin === 'agent') return { origin, evidence: by, tool: inferred.tool ?? toolAmong(calls.open, host) };
  if (inferred.origin === 'agent' && inferred.evidence !== 'started-after-model') return inferred;
  const isInherited = by === 'listener' ? process.proxyVariable !== undefined : process.proxyVariable === 'runtime';
  const mayBeTool = inferred.origin !== 'runtime' && clock.earliest !== undefined;
  if (mayBeTool && isInherited && !runtime.labelsItsTools) return unknown('inherited-label');
  return { origin, evidence: by, startup: inferred.startup ?? (clock.isSettled ? false : undefined) };
}
