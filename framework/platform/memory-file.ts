import { closeSync, fstatSync, openSync, readlinkSync } from 'node:fs';
import { RankwireError } from '../errors';
import { checked, F_DUPFD_CLOEXEC, libc } from './libc';

/** Where a process of the same user finds a memory file in /proc, with no help from its owner. */
export interface FileLocation {
  readonly pid: number;
  readonly fd: number;
  /** Tells the file from whatever has the same pid and descriptor in another PID namespace, or later. */
  readonly inode: number;
}

export function locateMemoryFile(fd: number): FileLocation {
  return { pid: process.pid, fd, inode: fstatSync(fd).ino };
}

/** Gives a new descriptor of the file that was made with this name, or throws. */
export function openMemoryFileAt({ pid, fd, inode }: FileLocation, name: string): number {
  const path = `/proc/${Number(pid)}/fd/${Number(fd)}`;
  const another = () => new RankwireError('UNREACHABLE', `${path} is not the peer's ${name}`);
  if (!readlinkSync(path).startsWith(`/memfd:${name}`)) throw another();
  const opened = openSync(path, 'r+');
  try {
    if (fstatSync(opened).ino !== inode) throw another();
    // A worker thread closes at its exit whatever `fs` opened and did not close itself, so `fs` must not own this.
    return checked(libc.fcntl(opened, F_DUPFD_CLOEXEC, 0), 'fcntl');
  } finally {
    closeSync(opened);
  }
}
