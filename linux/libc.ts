// The C library through koffi. Nothing is loaded until the first call, so this file may be imported on any system.
import { createRequire } from 'node:module';
import { getSystemErrorName } from 'node:util';
import type { LibraryHandle } from 'koffi';

const PROTOTYPES = {
  accept4: 'int accept4(int fd, void *address, void *length, int flags)',
  bind: 'int bind(int fd, const void *address, uint32_t length)',
  capset: 'int capset(const void *header, const void *sets)',
  chroot: 'int chroot(const char *path)',
  close: 'int close(int fd)',
  connect: 'int connect(int fd, const void *address, uint32_t length)',
  epoll_create1: 'int epoll_create1(int flags)',
  epoll_ctl: 'int epoll_ctl(int epoll, int operation, int fd, void *event)',
  epoll_wait: 'int epoll_wait(int epoll, void *events, int count, int timeout)',
  fcntl: 'int fcntl(int fd, int command, long argument)',
  getpgid: 'int getpgid(int pid)',
  getsockname: 'int getsockname(int fd, void *address, void *length)',
  getsockopt: 'int getsockopt(int fd, int level, int name, void *value, void *length)',
  getxattr: 'long getxattr(const char *path, const char *name, void *value, size_t size)',
  listen: 'int listen(int fd, int backlog)',
  malloc_trim: 'int malloc_trim(size_t pad)',
  mount: 'int mount(const char *source, const char *target, const char *type, unsigned long flags, const char *data)',
  pipe2: 'int pipe2(void *pair, int flags)',
  posix_spawn_file_actions_adddup2: 'int posix_spawn_file_actions_adddup2(void *actions, int from, int to)',
  posix_spawn_file_actions_init: 'int posix_spawn_file_actions_init(void *actions)',
  posix_spawnattr_init: 'int posix_spawnattr_init(void *attributes)',
  posix_spawnattr_setflags: 'int posix_spawnattr_setflags(void *attributes, short flags)',
  posix_spawnattr_setsigdefault: 'int posix_spawnattr_setsigdefault(void *attributes, const void *signals)',
  posix_spawnp: 'int posix_spawnp(void *pid, const char *file, void *actions, void *attributes, char **, char **)',
  prctl: 'int prctl(int option, unsigned long, unsigned long, unsigned long, unsigned long)',
  recv: 'long recv(int fd, void *buffer, size_t length, int flags)',
  recvmmsg: 'int recvmmsg(int fd, void *messages, unsigned int count, int flags, void *timeout)',
  recvmsg: 'long recvmsg(int fd, void *message, int flags)',
  send: 'long send(int fd, const void *buffer, size_t length, int flags)',
  sendmmsg: 'int sendmmsg(int fd, void *messages, unsigned int count, int flags)',
  sendmsg: 'long sendmsg(int fd, const void *message, int flags)',
  sendto: 'long sendto(int fd, const void *buffer, size_t length, int flags, const void *address, uint32_t size)',
  setsockopt: 'int setsockopt(int fd, int level, int name, const void *value, uint32_t length)',
  shutdown: 'int shutdown(int fd, int how)',
  signal: 'long signal(int signal, long disposition)',
  socket: 'int socket(int domain, int type, int protocol)',
  socketpair: 'int socketpair(int domain, int type, int protocol, void *pair)',
  syscall: 'long syscall(long number, unsigned long, unsigned long, unsigned long)',
  tcgetpgrp: 'int tcgetpgrp(int fd)',
  tcsetpgrp: 'int tcsetpgrp(int fd, int group)',
  umount2: 'int umount2(const char *target, int flags)',
  wait4: 'int wait4(int pid, void *status, int options, void *usage)',
} as const;

export const FCNTL = {
  getDescriptorFlags: 1,
  setDescriptorFlags: 2,
  getStatusFlags: 3,
  setStatusFlags: 4,
  duplicate: 1030,
} as const;

type FunctionName = keyof typeof PROTOTYPES;
type Argument = number | bigint | string | ArrayBufferView | (string | null)[] | null;

let loaded: { koffi: typeof import('koffi'); library: LibraryHandle } | undefined;
const bound: Partial<Record<FunctionName, (...args: Argument[]) => number>> = {};

function load(): NonNullable<typeof loaded> {
  if (!loaded) {
    const koffi = createRequire(import.meta.url)('koffi') as typeof import('koffi');
    // The running program's own symbols: whichever C library Node was linked with, glibc or musl.
    loaded = { koffi, library: koffi.load(null) };
  }
  return loaded;
}

/** Calls a function that reports failure as -1, and returns its result or the negated errno. */
export function tryLibc(name: FunctionName, ...args: Argument[]): number {
  const { koffi, library } = load();
  bound[name] ??= library.func(PROTOTYPES[name]);
  const result = bound[name](...args);
  return result === -1 ? -koffi.errno() : result;
}

/** Like `tryLibc`, but a failure is thrown, with a `code` such as `EPERM`. */
export function libc(name: FunctionName, ...args: Argument[]): number {
  const result = tryLibc(name, ...args);
  if (result < 0) throw systemError(name, result);
  return result;
}

export function systemError(operation: string, negatedErrno: number): Error {
  const code = getSystemErrorName(negatedErrno);
  return Object.assign(new Error(`${operation} failed with ${code}`), { code });
}

/** For a pointer inside a structure. The caller keeps `bytes` alive for as long as the pointer is used. */
export function addressOf(bytes: Buffer): bigint {
  // Asking for `buffer` moves a small array off the garbage-collected heap, to where it stays put.
  return load().koffi.address(bytes.buffer) + BigInt(bytes.byteOffset);
}

export interface Poll {
  close(): void;
  ref(): void;
  unref(): void;
}

/** Calls back while a descriptor that Node cannot wrap has something to read. */
export function whileReadable(fd: number, callback: () => void): Poll {
  // koffi calls from outside Node's callback scope, where promises and `nextTick` would be left waiting.
  return load().koffi.node.poll(fd, { readable: true }, () => setImmediate(callback));
}
