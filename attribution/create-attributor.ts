import type { NamedModels } from '../policy/known-models.ts';
import type { Attributor } from './attributor.ts';
import { NO_PROCESS_LOOKUP, type Notice } from './notices.ts';
import { type ModelCall, OriginJudge } from './origin-judge.ts';
import { ProcessFinder, type Sandbox } from './process/finder.ts';
import type { SeenProcess } from './process/table.ts';
import { builtInProfiles, detectProfile, loadProfile, type Profile } from './profile.ts';

export interface AttributorOptions {
  lookUpProcesses: boolean;
  /** A profile's name or file, or `none` to use no profile at all. Detected where it is left out. */
  profile?: string;
  /** What `run` starts. */
  command?: readonly string[];
  sandbox?: Sandbox;
  /** Asked each time, since the policy may be reloaded. */
  namedModels(): NamedModels;
  /** Checked against the account of each client. */
  policyFile?: string;
  /** With the time of the first request that a model answered, and again if that turns out to have been no prompt. */
  onModelCall?(time: number): void;
  /** Once for each profile that is given or detected. */
  onProfile?(profile: Profile): void;
  /** Once for each kind. */
  onNotice?(notice: Notice): void;
}

/** Throws a `UsageError` for a profile that cannot be used. */
export function createAttributor(options: AttributorOptions): Attributor {
  const { sandbox, policyFile, command } = options;
  const notify = oncePer((notice: Notice) => notice.kind, options.onNotice);
  const onProfile = oncePer((profile: Profile) => profile.name, options.onProfile);
  const onModelCall = firstOf(options.onModelCall);

  const isOff = options.profile === 'none';
  const given = options.profile && !isOff ? loadProfile(options.profile) : undefined;
  const profiles = () => (given ? [given] : isOff ? [] : builtInProfiles());
  const expected = given ?? (command && detectProfile(command, profiles()));
  if (expected) onProfile(expected);

  const canLookUp = process.platform === 'linux';
  if (options.lookUpProcesses && !canLookUp) notify(NO_PROCESS_LOOKUP);
  const finder =
    options.lookUpProcesses && canLookUp ? new ProcessFinder({ profiles, sandbox, policyFile, notify }) : undefined;
  const { namedModels } = options;
  const judge = new OriginJudge({ expected, profiles, sandbox, namedModels, notify, onProfile, onModelCall });

  return {
    findProcess(peer) {
      try {
        return finder?.find(peer);
      } catch {
        // Out of descriptors, say. The origin is then unknown, which no allow rule favours.
        return undefined;
      }
    },
    attribute: (clues) => judge.attribute(clues, clues.process as SeenProcess | undefined),
    hook: (body, sender, source) => judge.hook(body, sender as SeenProcess | undefined, source),
  };
}

function firstOf(listener: AttributorOptions['onModelCall']): (call: ModelCall) => void {
  let first: ModelCall | undefined;
  return (call) => {
    const corrects = first && !first.isCertain && call.isCertain;
    if (first && !corrects) return;
    first = call;
    listener?.(call.time);
  };
}

function oncePer<T>(keyOf: (value: T) => string, listener: ((value: T) => void) | undefined): (value: T) => void {
  const told = new Set<string>();
  return (value) => {
    if (told.has(keyOf(value))) return;
    told.add(keyOf(value));
    listener?.(value);
  };
}
