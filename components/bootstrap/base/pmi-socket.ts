import { fstatSync, readFileSync, readlinkSync } from 'node:fs';

/** What tells the launcher's socket at `PMI_FD` from every other, or null if this process has no such socket. */
export function pmiSocketId(): string | null {
  const fd = process.env.PMI_FD;
  if (!fd) return null;
  try {
    const stats = fstatSync(Number(fd));
    return stats.isSocket() && !wasReplaced(fd) ? String(stats.ino) : null;
  } catch {
    return null;
  }
}

/** A wrapper that drops the launcher's socket leaves its number to something else, such as Node's IPC channel. */
function wasReplaced(fd: string): boolean {
  const parent = `/proc/${process.ppid}`;
  try {
    // In a job inside a job, MPICH's proxy has the outer rank's variables.
    if (readFileSync(`${parent}/comm`, 'latin1').startsWith('hydra_')) return false;
    const isWrapper = readFileSync(`${parent}/environ`, 'latin1').split('\0').includes(`PMI_FD=${fd}`);
    return isWrapper && readlinkSync(`${parent}/fd/${fd}`) !== readlinkSync(`/proc/self/fd/${fd}`);
  } catch {
    // The parent is another user's, as Slurm's daemon is.
    return false;
  }
}
