// Public, as `native`: what the built-in providers use to reach the kernel and native libraries.
import { libc as wholeLibc } from './libc';

export { Block, readPointer, readString, readUint32 } from './block';
export { Cleanup } from './cleanup';
export { Epoll, READABLE, WRITABLE } from './epoll';
export { AF_UNIX, checked, CLOSE_ON_EXEC, errnoName, lastErrno, memlockLimit, NON_BLOCKING, shortageBy } from './libc';
export { bindLibrary, bindPointer, type NativeFunction } from './library';
export { createMemoryFile, mapShared, roundUp, unmap, type Mapping } from './mapping';
export { claimMapping } from './mapping-budget';
export { locateMemoryFile, openMemoryFileAt, type FileLocation } from './memory-file';
export { describeUserRealm, type Realm } from './realm';
export { preservingSignalHandlers } from './signals';
export { isTcpAddress, type TcpAddress } from './tcp';
export { callAtThreadEnd, closeNow, closeWithThread } from './thread-end';

type SocketCall = 'socket' | 'bind' | 'listen' | 'accept' | 'connect' | 'getsockopt' | 'shutdown';
type TransferCall = 'send' | 'recv' | 'sendmsg' | 'recvmsg' | 'processRead' | 'processWrite';
type OtherCall = 'close' | 'fcntl' | 'poll' | 'getpagesize' | 'mmap' | 'munmap';

/** Bind any other call with `bindLibrary`. */
export const libc: Pick<typeof wholeLibc, SocketCall | TransferCall | OtherCall> = wholeLibc;
