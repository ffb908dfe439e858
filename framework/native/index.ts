// What the built-in providers use to reach the kernel and native libraries. Exported for authors as `native`.
export { addressOf, Block } from './block';
export { Cleanup } from './cleanup';
export { Epoll, READABLE, WRITABLE } from './epoll';
export { koffi } from './koffi';
export { checked, CLOSE_ON_EXEC, errnoName, lastErrno, libc, memlockLimit, NON_BLOCKING } from './libc';
export { bindLazily, loadLibrary } from './library';
export { createMemoryFile, mapShared, roundUp, unmap, type Mapping } from './mapping';
export { describeNetworkRealm, describeUserRealm, type Realm } from './realm';
export { preservingSignalHandlers } from './signals';
