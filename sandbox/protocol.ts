// What outgate and the sandbox's init say to each other over Node's IPC channel.
import type { Endpoint } from '../core/endpoint.ts';

/** A socket beside the IPC channel. It carries bare descriptors, and the replies for which outgate blocks. */
export const SIDE_CHANNEL_FD = 4;
/** The init's own standard error goes to outgate, to explain a failure. This one is the command's. */
export const COMMAND_STDERR_FD = 5;

/** Signals that are meant for the command when they are sent to outgate. */
export const RELAYED_SIGNALS = [
  'SIGHUP',
  'SIGINT',
  'SIGQUIT',
  'SIGTERM',
  'SIGUSR1',
  'SIGUSR2',
  'SIGALRM',
  'SIGTSTP',
  'SIGCONT',
  'SIGWINCH',
] as const;
export type RelayedSignal = (typeof RELAYED_SIGNALS)[number];

export interface SandboxPlan {
  /** Ports of the sandbox's loopback that lead to the host's. */
  hostPorts: readonly Endpoint[];
  /** The machine's name, if it is to mean the sandbox. */
  hostname?: string;
  /** A DNS query may wait a minute for a person's approval. */
  queriesMayWait?: boolean;
  /** Files and folders that the command may read and not change. All paths are absolute. */
  readOnly: string[];
  /** Files and folders that the command finds empty and cannot change. */
  hidden: string[];
  /** Files that the command finds with this content, and cannot change. */
  replaced?: Record<string, Uint8Array>;
  /** Sockets that lead outside, and folders of them. A final `*` matches sockets. The command may make its own there. */
  masked: string[];
  /** Real paths that stay open, with all that they hold and any masked folder that holds them. */
  unmasked: string[];
  /** Stays open even where a pattern matches it: the agent signs and connects nowhere, and git over ssh needs it. */
  sshAgent?: string;
}

/** Contents by absolute path. Null takes a file away. */
export type AddedFiles = Record<string, string | Uint8Array | null>;

/** A socket made inside, for outgate to use from outside. */
export type InsideSocket =
  | { role: 'proxy' | 'capture' | 'dns-tcp' | 'dns-udp'; family: 4 | 6 }
  | { role: 'sock-diag' | 'packet-log' | 'netfilter' };

/** How a command ended. Where a signal ended it, `code` is 128 and its number, as in a shell. */
export interface Exit {
  code: number;
  signal?: number;
  /** Whether it was still running when outgate itself asked it to end. */
  wasAsked?: boolean;
}

/** What the command's processes use. 100 per cent is one core. */
export interface Usage {
  peakMemoryBytes: number;
  /** Over the busiest second. */
  peakCpuPercent: number;
  /** The means since the last report that had them, which is about a second. */
  mean?: { memoryBytes: number; cpuPercent: number };
}

/**
 * The init answers `start` on the side channel, with the new pid or a negated errno, and then with the read end of a
 * step's output. It reaps nothing until outgate has sent a byte back, so that outgate can find the process in /proc.
 */
export type ToInit =
  | { type: 'build'; plan: SandboxPlan; programs: { ip: string; nft: string }; capabilities: bigint }
  | { type: 'add-files'; files: AddedFiles }
  /** To the first of these addresses that accepts. */
  | { type: 'connect'; id: number; addresses: string[]; port: number }
  | { type: 'start'; role: 'command' | 'step'; argv: string[]; env: NodeJS.ProcessEnv }
  /** A signal that outgate got, for the command. */
  | { type: 'relay'; signal: RelayedSignal }
  | { type: 'kill'; pid: number; signal: NodeJS.Signals };

/** Pids are those of the sandbox's own namespace. */
export type FromInit =
  | { type: 'built'; sockets: InsideSocket[] }
  | { type: 'files-added' }
  /** Comes with the socket, unless there is an error code. */
  | { type: 'connected'; id: number; errorCode?: string }
  | { type: 'stopped' }
  | { type: 'usage'; usage: Usage }
  | { type: 'exited'; pid: number; exit: Exit };
