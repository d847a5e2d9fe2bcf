// What the operator should know about the labels, each said once.
import { realpathSync, type Stats, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';

export interface Notice {
  kind: 'no-process-lookup' | 'process-unreadable' | 'policy-writable' | 'no-model-host' | 'missed-start';
  text: string;
}

export const NO_MODEL_HOST: Notice = {
  kind: 'no-model-host',
  text:
    'No model host is known, so timing cannot tell the runtime from the agent. ' +
    "Name the model's host in the policy: `catalog: { model: [llm.corp.example] }`.",
};

export const MODEL_PAST_PROXY: Notice = {
  kind: 'no-model-host',
  text:
    'The runtime ignores the proxy, or its NO_PROXY takes its calls past outgate, so timing cannot tell it from the ' +
    'agent. Have it call its model through the proxy, or put it in the sandbox.',
};

export const MISSED_START: Notice = {
  kind: 'missed-start',
  text:
    "A client's conversation began before it came through this outgate, so what was labelled as its start-up may " +
    "have been a tool's doing. Start the runtime after outgate, and keep it on one replica.",
};

export const NO_PROCESS_LOOKUP: Notice = {
  kind: 'no-process-lookup',
  text:
    'The process behind a connection can be found only on Linux. ' +
    'Declare origins with the proxy user (`agent:x@`, `runtime:x@`), or with --agent-proxy and --runtime-proxy.',
};

export const PROCESSES_CLOSED: Notice = {
  kind: 'process-unreadable',
  text: 'Several processes in the sandbox are closed to debuggers, so their traffic can be told apart only by tool calls.',
};

export function processUnreadable(uid: number): Notice {
  return {
    kind: 'process-unreadable',
    text:
      `outgate may not read the process of a client with uid ${uid}, so its origin is unknown unless declared. ` +
      'The capabilities CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH would let it, as would `outgate run`.',
  };
}

export function policyWritable(file: string, uid: number): Notice {
  return {
    kind: 'policy-writable',
    text:
      `A client runs as uid ${uid}, which can write ${file}, so an agent could widen its own allowlist. ` +
      'Give the policy and its folder to another account, or use `outgate run`.',
  };
}

const WRITE = 0o2;
const STICKY = 0o1000;

/** By the permission bits: whether the account can change the file, or put another in its place. */
export function canWrite(file: string, uid: number, groups: readonly number[]): boolean {
  const mayChange = ({ uid: owner, gid, mode }: Stats) =>
    uid === 0 || uid === owner || ((groups.includes(gid) ? mode >> 3 : mode) & WRITE) !== 0;
  const mayReplaceIn = (folder: Stats) => (folder.mode & STICKY ? uid === folder.uid : mayChange(folder));
  try {
    const folders = [resolve(file), realpathSync(file)].map((path) => statSync(dirname(path)));
    return mayChange(statSync(file)) || folders.some(mayReplaceIn);
  } catch {
    return false;
  }
}
