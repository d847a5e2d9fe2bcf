import { readArguments, readEnvironment } from '../linux/proc.ts';
import type { Attributor } from './attributor.ts';
import type { ConversationListener, ConversationLog } from './model/conversation.ts';
import { ModelVisibility, type VisibilityOptions } from './model/visibility.ts';
import { NO_PROCESS_LOOKUP, type Notice } from './notices.ts';
import { OriginJudge } from './origin-judge.ts';
import { ProcessFinder, type SandboxView } from './process/finder.ts';
import type { SeenProcess } from './process/table.ts';
import { builtInProfiles, detectProfile, type Profile } from './profiles/profile.ts';
import { switchesSet } from './profiles/switches.ts';

export interface AttributorOptions extends Pick<VisibilityOptions, 'namedModels' | 'isModelHost'> {
  lookUpProcesses: boolean;
  /** The operator says that each client on another machine is a runtime, which starts after outgate. */
  remoteRuntimes?: boolean;
  /** `none` uses no profile at all. Detected where it is left out. */
  profile?: Profile | 'none';
  /** What `run` starts. */
  command?: readonly string[];
  sandbox?: SandboxView;
  /** Checked against the account of each client. */
  policyFile?: string;
  /** With the time of the first request that a model answered, and again if that turns out to have been no prompt. */
  onFirstAnswer?(askedAt: number): void;
  onModelCall?: ConversationListener['modelCall'];
  onToolCall?: ConversationListener['toolCall'];
  /** For the profile that is given, and for each runtime that is detected, with those of its off switches that are set. */
  onProfile?(profile: Profile, switchesSet: string[]): void;
  /** The command has been started again. */
  onRestart?(): void;
  /** Once for each kind. */
  onNotice?(notice: Notice): void;
}

export function createAttributor(options: AttributorOptions): Attributor {
  const { sandbox, policyFile, command, remoteRuntimes = false } = options;
  const isSandbox = sandbox !== undefined;
  const told = new Set<Notice['kind']>();
  function notify(notice: Notice): void {
    if (told.has(notice.kind)) return;
    told.add(notice.kind);
    options.onNotice?.(notice);
  }

  const isOff = options.profile === 'none';
  const given = options.profile === 'none' ? undefined : options.profile;
  const profiles = () => (given ? [given] : isOff ? [] : builtInProfiles());
  const expected = given ?? (command && detectProfile(command, profiles()));
  if (expected) {
    // Under `serve` nothing is known yet of the runtime's environment, and outgate's own says nothing about it.
    options.onProfile?.(expected, command ? switchesSet(expected, command, process.env) : []);
  }
  const reported = new WeakSet<SeenProcess>();
  function onRuntime(profile: Profile, root: SeenProcess): void {
    if (reported.has(root) || (!root.profile && !given)) return;
    reported.add(root);
    const { pid } = root.started;
    options.onProfile?.(profile, switchesSet(profile, readArguments(pid), variablesOf(pid)));
  }

  const canLookUp = process.platform === 'linux';
  if (options.lookUpProcesses && !canLookUp) notify(NO_PROCESS_LOOKUP);
  const finder =
    options.lookUpProcesses && canLookUp ? new ProcessFinder({ profiles, sandbox, policyFile, notify }) : undefined;
  const visibility = new ModelVisibility({ ...options, isSandbox, notify });
  const judge = new OriginJudge({
    expected,
    profiles,
    isSandbox,
    remoteRuntimes,
    visibility,
    log: logOf(options),
    onRuntime,
  });

  let starts = 0;
  return {
    findProcess(peer, heardAt) {
      try {
        if (finder && peer.transport === 'tcp') visibility.noteProxyPort(peer.remotePort);
        return finder?.find(peer, heardAt);
      } catch {
        // Out of descriptors, say. The origin is then unknown, which no allow rule favours.
        return undefined;
      }
    },
    attribute: (clues) => judge.attribute(clues, clues.process as SeenProcess | undefined),
    hook: (body, sender, source) => judge.hook(body, sender as SeenProcess | undefined, source),
    started(pid, step) {
      finder?.started(pid, step);
      if (step !== undefined || ++starts === 1) return;
      judge.restart();
      options.onRestart?.();
    },
  };
}

function logOf({ onFirstAnswer, onModelCall, onToolCall }: AttributorOptions): ConversationLog {
  let first: 'uncertain' | 'certain' | undefined;
  return {
    modelCalls: 0,
    turns: 0,
    behind: new Set(),
    answered(askedAt, isCertain) {
      if (first === 'certain' || (first && !isCertain)) return;
      first = isCertain ? 'certain' : 'uncertain';
      onFirstAnswer?.(askedAt);
    },
    modelCall: (call) => onModelCall?.(call),
    toolCall: (call) => onToolCall?.(call),
  };
}

function variablesOf(pid: number): NodeJS.ProcessEnv {
  return Object.fromEntries([...readEnvironment(pid).matchAll(/\0([^=\0]+)=([^\0]*)/g)].map(([, ...pair]) => pair));
}
