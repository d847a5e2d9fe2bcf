import type { Socket } from 'node:net';
import type { Peer } from '../core/peer.ts';
import { printable } from '../core/text/printable.ts';
import type { Connection } from '../net/connection.ts';
import type { Rejection } from './network/rejected-packets.ts';
import type { Exit, Usage } from './protocol.ts';

/** Receives the command's traffic. Each `Peer` is the client's socket as it was before any redirect. */
export interface TrafficHandlers {
  proxy(connection: Connection, peer: Peer): void;
  captured(connection: Connection, peer: Peer): void;
  dnsTcp(socket: Socket, peer: Peer): void;
  dnsUdp(fd: number, peerOf: (address: string, port: number) => Peer | undefined): Promise<unknown>;
  rejected(rejection: Rejection): void;
  /** A connection was lost before it could be accepted. */
  onError(error: unknown): void;
}

export interface RunnerListener extends TrafficHandlers {
  /** A process has been started, and none of its traffic has been handled yet. `pid` is as outgate sees it. */
  started(pid: number, step: string | undefined): void;
  usage(usage: Usage): void;
  warn(text: string): void;
}

export interface StartedProcess {
  exited: Promise<Exit>;
  kill(signal: 'SIGTERM' | 'SIGKILL'): void;
}

/** The shell of a scenario's step or of a criterion. `kill` signals its whole process group. */
export interface StepProcess extends StartedProcess {
  output: Socket[];
}

/** Where a command runs: in a sandbox or, with `--no-sandbox`, directly on the host. */
export interface Runner {
  /** The proxy's port on the command's own loopback. */
  readonly proxyPort: number;

  /** Starts to accept traffic and to pass outgate's signals to the command. Call it once, first. */
  serve(listener: RunnerListener): Promise<void>;

  /** Gives the command outgate's standard streams. It may be started again once it has exited. */
  startCommand(argv: string[], env: NodeJS.ProcessEnv): Promise<StartedProcess>;

  /** Starts a shell command beside the command, in a session of its own. Rejects if it cannot be started. */
  startStep(name: string, script: string, env: NodeJS.ProcessEnv): Promise<StepProcess>;

  /** Everything that was sent has reached the listener when this settles. */
  close(): Promise<void>;
}

/** Prints what a shell prints for a command that it cannot start, and exits as a shell would. */
export function failedToStart(program: string, code: string | undefined): StartedProcess {
  const cause = { ENOENT: 'command not found', EACCES: 'permission denied' }[code ?? ''] ?? `cannot be run (${code})`;
  process.stderr.write(`outgate: ${printable(program)}: ${cause}\n`);
  return { exited: Promise.resolve({ code: code === 'ENOENT' ? 127 : 126 }), kill() {} };
}
