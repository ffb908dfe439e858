import { getSystemErrorMap } from 'node:util';
import type { LibraryHandle } from 'koffi';
import { RankwireError, shortageOf } from '../errors';
import { koffi } from './koffi';
import { bindLazily } from './library';
import { IS_NATIVE } from './support';

type Pointer = ArrayBufferView | null;
type ProcessCopy = (pid: number, local: number, locals: number, remote: number, remotes: number, flags: 0) => number;

interface Libc {
  close(fd: number): number;
  memmove(to: number, from: number, length: number): void;
  processRead: ProcessCopy;
  processWrite: ProcessCopy;
  mmap(address: number, length: number, protection: number, flags: number, fd: number, offset: number): number;
  mremap(address: number, length: number, newLength: number, flags: number, newAddress: number): number;
  munmap(address: number, length: number): number;
  memfdCreate(name: string, flags: number): number;
  ftruncate(fd: number, length: number): number;
  fallocate(fd: number, mode: number, offset: number, length: number): number;
  fcntl(fd: number, command: number, argument: number): number;
  poll(descriptors: Pointer, count: number, timeoutMs: number): number;
  epollCreate(flags: number): number;
  epollControl(epoll: number, operation: number, fd: number, event: Pointer): number;
  epollWait(epoll: number, events: number, capacity: number, timeoutMs: number): number;
  socket(domain: number, type: number, protocol: number): number;
  bind(fd: number, address: Pointer, length: number): number;
  listen(fd: number, backlog: number): number;
  accept(fd: number, address: Pointer, length: Pointer, flags: number): number;
  connect(fd: number, address: Pointer, length: number): number;
  getsockname(fd: number, address: Pointer, length: Pointer): number;
  getpeername(fd: number, address: Pointer, length: Pointer): number;
  shutdown(fd: number, how: number): number;
  inetNtop(family: number, address: Pointer, text: Pointer, length: number): string;
  getsockopt(fd: number, level: number, name: number, value: Pointer, length: Pointer): number;
  setsockopt(fd: number, level: number, name: number, value: Pointer, length: number): number;
  send(fd: number, data: Pointer, length: number, flags: number): number;
  recv(fd: number, into: Pointer, length: number, flags: number): number;
  sendAt(fd: number, address: number, length: number, flags: number): number;
  recvAt(fd: number, address: number, length: number, flags: number): number;
  ioctl(fd: number, request: number, argument: Pointer): number;
  sendmsg(fd: number, message: number, flags: number): number;
  recvmsg(fd: number, message: number, flags: number): number;
  inetPton(family: number, text: string, address: Pointer): number;
  timerfdCreate(clock: number, flags: number): number;
  timerfdSet(fd: number, flags: number, value: Pointer, previous: Pointer): number;
  pipe(ends: Int32Array, flags: number): number;
  dup3(from: number, to: number, flags: number): number;
  schedYield(): number;
  schedGetCpu(): number;
  schedGetAffinity(thread: 0, bytes: number, mask: Pointer): number;
  schedSetAffinity(thread: 0, bytes: number, mask: Pointer): number;
  getpagesize(): number;
  mallocTrim(kept: number): number;
  getrlimit(resource: number, limits: Pointer): number;
  sigaction(signal: number, action: Pointer, previous: Pointer): number;
  dlsym(library: number, name: string): number;
  addCleanupHook(env: unknown, hook: number, argument: number): number;
  removeCleanupHook(env: unknown, hook: number, argument: number): number;
}

let thisProcess: LibraryHandle | undefined;

/** For calls that only one module needs. */
export function bindLibc<Functions extends object>(declarations: Record<keyof Functions, string>): Functions {
  return bindLazily(() => (thisProcess ??= koffi.load(null)), declarations);
}

export const libc = bindLibc<Libc>({
  close: 'int close(int)',
  memmove: 'void memmove(uintptr_t, uintptr_t, size_t)',
  processRead: 'intptr_t process_vm_readv(int, uintptr_t, size_t, uintptr_t, size_t, size_t)',
  processWrite: 'intptr_t process_vm_writev(int, uintptr_t, size_t, uintptr_t, size_t, size_t)',
  mmap: 'intptr_t mmap(uintptr_t, size_t, int, int, int, int64_t)',
  mremap: 'intptr_t mremap(uintptr_t, size_t, size_t, int, uintptr_t)',
  munmap: 'int munmap(uintptr_t, size_t)',
  memfdCreate: 'int memfd_create(const char *, unsigned int)',
  ftruncate: 'int ftruncate(int, int64_t)',
  fallocate: 'int fallocate(int, int, int64_t, int64_t)',
  fcntl: 'int fcntl(int, int, long)',
  poll: 'int poll(void *, unsigned long, int)',
  epollCreate: 'int epoll_create1(int)',
  epollControl: 'int epoll_ctl(int, int, int, void *)',
  epollWait: 'int epoll_wait(int, uintptr_t, int, int)',
  socket: 'int socket(int, int, int)',
  bind: 'int bind(int, void *, uint32_t)',
  listen: 'int listen(int, int)',
  accept: 'int accept4(int, void *, void *, int)',
  connect: 'int connect(int, void *, uint32_t)',
  getsockname: 'int getsockname(int, void *, void *)',
  getpeername: 'int getpeername(int, void *, void *)',
  shutdown: 'int shutdown(int, int)',
  inetNtop: 'const char *inet_ntop(int, void *, void *, uint32_t)',
  getsockopt: 'int getsockopt(int, int, int, void *, void *)',
  setsockopt: 'int setsockopt(int, int, int, void *, uint32_t)',
  send: 'intptr_t send(int, void *, size_t, int)',
  recv: 'intptr_t recv(int, void *, size_t, int)',
  sendAt: 'intptr_t send(int, uintptr_t, size_t, int)',
  recvAt: 'intptr_t recv(int, uintptr_t, size_t, int)',
  ioctl: 'int ioctl(int, unsigned long, void *)',
  sendmsg: 'intptr_t sendmsg(int, uintptr_t, int)',
  recvmsg: 'intptr_t recvmsg(int, uintptr_t, int)',
  inetPton: 'int inet_pton(int, const char *, void *)',
  timerfdCreate: 'int timerfd_create(int, int)',
  timerfdSet: 'int timerfd_settime(int, int, void *, void *)',
  pipe: 'int pipe2(void *, int)',
  dup3: 'int dup3(int, int, int)',
  schedYield: 'int sched_yield()',
  schedGetCpu: 'int sched_getcpu()',
  schedGetAffinity: 'int sched_getaffinity(int, size_t, void *)',
  schedSetAffinity: 'int sched_setaffinity(int, size_t, void *)',
  getpagesize: 'int getpagesize()',
  mallocTrim: 'int malloc_trim(size_t)',
  getrlimit: 'int getrlimit(int, void *)',
  sigaction: 'int sigaction(int, void *, void *)',
  dlsym: 'uintptr_t dlsym(uintptr_t, const char *)',
  addCleanupHook: 'int napi_add_env_cleanup_hook(void *, uintptr_t, intptr_t)',
  removeCleanupHook: 'int napi_remove_env_cleanup_hook(void *, uintptr_t, intptr_t)',
});

export const CLOSE_ON_EXEC = 0x80000;
export const NON_BLOCKING = 0x800;
export const F_DUPFD_CLOEXEC = 1030;
export const AF_UNIX = 1;
export const SOCK_STREAM = 1;

/** The name of the last foreign call's errno, such as "EAGAIN". */
export function lastErrno(): string {
  return errnoName(koffi.errno());
}

let errnoNames: Map<number, [string, string]> | undefined;

export function errnoName(errno: number): string {
  return (errnoNames ??= getSystemErrorMap()).get(-errno)?.[0] ?? `errno ${errno}`;
}

/** Returns a system call's result, or throws an error that names the call, and the limit if one was hit. */
export function checked(result: number, call: string): number {
  if (result !== -1) return result;
  const errno = lastErrno();
  throw shortageBy(errno, call) ?? new RankwireError('COMPONENT_FAILED', `${call} failed with ${errno}`);
}

/** The error that names the limit behind an errno such as "EMFILE"; null if it stands for no limit. */
export function shortageBy(errno: string, call: string): RankwireError | null {
  return shortageOf(errno, `${call} failed with ${errno}`);
}

/** Gives the kernel the pages that malloc keeps for reuse. musl has no such call, and keeps few. */
export function releaseFreePages(): void {
  if (IS_NATIVE && libc.dlsym(0, 'malloc_trim') !== 0) libc.mallocTrim(0);
}

const [RLIMIT_MEMLOCK, RLIMIT_AS] = [8, 9];

/** How many bytes this process may pin; Infinity if there is no limit. */
export function memlockLimit(): number {
  return softLimit(RLIMIT_MEMLOCK);
}

/** How many bytes this process may map; Infinity if there is no limit. */
export function addressSpaceLimit(): number {
  return softLimit(RLIMIT_AS);
}

function softLimit(resource: number): number {
  if (!IS_NATIVE) return Infinity;
  const limits = new BigInt64Array(2);
  checked(libc.getrlimit(resource, limits), 'getrlimit');
  return limits[0] < 0n ? Infinity : Number(limits[0]);
}
