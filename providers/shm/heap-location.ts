import { closeSync, fstatSync, openSync, readlinkSync } from 'node:fs';
import { RankwireError } from '../../framework/errors';
import { checked, libc } from '../../framework/platform/libc';

const F_DUPFD_CLOEXEC = 1030;

/** Where a process of the same user finds a heap in /proc, with no help from its owner. */
export interface HeapLocation {
  readonly pid: number;
  readonly fd: number;
  /** Tells the heap from whatever has the same pid and descriptor in another PID namespace, or later. */
  readonly inode: number;
}

export function locateHeap(fd: number): HeapLocation {
  return { pid: process.pid, fd, inode: fstatSync(fd).ino };
}

/** Gives a new descriptor of the heap, or throws. */
export function openHeapAt({ pid, fd, inode }: HeapLocation): number {
  const path = `/proc/${Number(pid)}/fd/${Number(fd)}`;
  const another = () => new RankwireError('UNREACHABLE', `transport shm: ${path} is not the peer's heap`);
  if (!readlinkSync(path).startsWith('/memfd:rankwire-heap')) throw another();
  const opened = openSync(path, 'r+');
  try {
    if (fstatSync(opened).ino !== inode) throw another();
    // A worker thread closes at its exit whatever `fs` opened and did not close itself, so `fs` must not own this.
    return checked(libc.fcntl(opened, F_DUPFD_CLOEXEC, 0), 'fcntl');
  } finally {
    closeSync(opened);
  }
}
