// Starts and reaps processes through libc, since Node's own child handling cannot reap orphans or see a child stop.
import { closeSync, openSync } from 'node:fs';
import { constants } from 'node:os';
import { FCNTL, libc, tryLibc } from '../../linux/libc.ts';
import { COMMAND_STDERR_FD, type Exit } from '../protocol.ts';

/** Larger than any C library's `posix_spawnattr_t`, `posix_spawn_file_actions_t` and `sigset_t`. */
const OPAQUE_BYTES = 1024;
const POSIX_SPAWN_SETSIGDEF = 4;
const POSIX_SPAWN_SETSID = 0x80;
const WNOHANG = 1;
const WUNTRACED = 2;
const O_NONBLOCK = 0o4000;
const O_CLOEXEC = 0o2000000;
const RUSAGE_BYTES = 144;

export interface Spawned {
  /** The negated errno, if the process could not be started. */
  pid: number;
  outputFd?: number;
}

/** `streams` maps each standard stream that is to be replaced to the descriptor that takes its place. */
function spawn(argv: string[], env: NodeJS.ProcessEnv, streams: Record<number, number>, flags = 0): number {
  const actions = Buffer.alloc(OPAQUE_BYTES);
  libc('posix_spawn_file_actions_init', actions);
  for (const [to, from] of Object.entries(streams)) libc('posix_spawn_file_actions_adddup2', actions, from, Number(to));
  // Node ignores SIGPIPE, and an ignored signal stays ignored across exec.
  const attributes = Buffer.alloc(OPAQUE_BYTES);
  libc('posix_spawnattr_init', attributes);
  libc('posix_spawnattr_setsigdefault', attributes, Buffer.alloc(OPAQUE_BYTES, 0xff));
  libc('posix_spawnattr_setflags', attributes, POSIX_SPAWN_SETSIGDEF | flags);
  const pid = Buffer.alloc(4);
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const errno = libc('posix_spawnp', pid, argv[0] ?? '', actions, attributes, [...argv, null], [...variables, null]);
  return errno === 0 ? pid.readInt32LE() : -errno;
}

/** Starts the command as a shell would, with outgate's standard streams. */
export function spawnCommand(argv: string[], env: NodeJS.ProcessEnv): Spawned {
  // Node marks even its standard streams to be closed on exec.
  for (const fd of [0, 1]) libc('fcntl', fd, FCNTL.setDescriptorFlags, 0);
  // Node also makes a pipe non-blocking when it first writes to it, for every process that shares the pipe.
  for (const fd of [1, COMMAND_STDERR_FD]) {
    libc('fcntl', fd, FCNTL.setStatusFlags, libc('fcntl', fd, FCNTL.getStatusFlags, 0) & ~O_NONBLOCK);
  }
  const streams = { 2: COMMAND_STDERR_FD };
  const pid = spawn(argv, env, streams);
  const lacksShebang = pid === -constants.errno.ENOEXEC;
  return { pid: lacksShebang ? spawn(['/bin/sh', '-c', 'exec "$0" "$@"', ...argv], env, streams) : pid };
}

/** Starts a session leader with no input, and with one pipe for its output and errors. */
export function spawnStep(argv: string[], env: NodeJS.ProcessEnv): Spawned {
  const pipe = Buffer.alloc(8);
  libc('pipe2', pipe, O_CLOEXEC);
  const [outputFd, writeEnd, noInput] = [pipe.readInt32LE(0), pipe.readInt32LE(4), openSync('/dev/null', 'r')];
  const pid = spawn(argv, env, { 0: noInput, 1: writeEnd, 2: writeEnd }, POSIX_SPAWN_SETSID);
  for (const fd of [writeEnd, noInput, ...(pid < 0 ? [outputFd] : [])]) closeSync(fd);
  return { pid, outputFd };
}

/** What an ended process used, with the children that it waited for. */
export interface Resources {
  cpuMs: number;
  peakKibibytes: number;
}

export type ChildChange = { pid: number } & ({ stopSignal: number } | { exit: Exit; used: Resources });

/** Yields each child or orphan that has stopped or ended since the last call. */
export function* reap(): Generator<ChildChange> {
  const [status, usage] = [Buffer.alloc(4), Buffer.alloc(RUSAGE_BYTES)];
  const field = (index: number): number => Number(usage.readBigInt64LE(index * 8));
  for (;;) {
    const pid = tryLibc('wait4', -1, status, WNOHANG | WUNTRACED, usage);
    if (pid <= 0) return;
    const [signal, detail] = [status.readUInt8(0) & 0x7f, status.readUInt8(1)];
    // `struct rusage` starts with user and system time, each in seconds and microseconds, and then the peak size.
    const used = { cpuMs: (field(0) + field(2)) * 1000 + (field(1) + field(3)) / 1000, peakKibibytes: field(4) };
    if (signal === 0x7f) yield { pid, stopSignal: detail };
    else yield { pid, used, exit: signal === 0 ? { code: detail } : { code: 128 + signal, signal } };
  }
}
