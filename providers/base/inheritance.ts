import { libc } from '../../framework/platform';

const [F_GETFD, F_SETFD, FD_CLOEXEC] = [1, 2, 1];
const FIRST_AFTER_STDIO = 3;
/** A new descriptor takes the lowest free number, so there is none beyond a gap this long. */
const LONGEST_GAP = 256;

/** Listing /proc/self/fd would be slower, and take a descriptor that may not be there. */
function inheritableDescriptors(): number[] {
  const found: number[] = [];
  for (let fd = FIRST_AFTER_STDIO, lastOpen = fd; fd - lastOpen <= LONGEST_GAP; fd++) {
    const flags = libc.fcntl(fd, F_GETFD, 0);
    if (flags >= 0) lastOpen = fd;
    if (flags === 0) found.push(fd);
  }
  return found;
}

/**
 * Returns what marks every descriptor opened since as close-on-exec. libfabric does not mark its own, and
 * child_process hands on whatever is not marked.
 */
export function trackNewDescriptors(): () => void {
  const older = new Set(inheritableDescriptors());
  return () => {
    for (const fd of inheritableDescriptors()) if (!older.has(fd)) libc.fcntl(fd, F_SETFD, FD_CLOEXEC);
  };
}
