import type { MemoryRegion } from '../../framework/contracts/memory';
import { libc } from '../../framework/platform';

/*
 * child_process forks. Before Linux 5.13, a write after a fork can move a pinned page from under the device, so
 * libibverbs has to keep every registered page out of the child: the whole page, with whatever else lies on it.
 */

const IBV_FORK_UNNEEDED = 2;

/** `library` is libibverbs, or one that links it. */
export function needsForkProtection(library: { isForkInitialized(): number }): boolean {
  try {
    return library.isForkInitialized() !== IBV_FORK_UNNEEDED;
  } catch {
    // An older rdma-core lacks the function.
    return true;
  }
}

/** A child needs malloc's pages until it has called exec. It needs none of `runtime.alloc`, nor any that a buffer fills. */
export function isSafeToHideFromChild({ address, length, heapOffset }: MemoryRegion): boolean {
  const page = libc.getpagesize();
  return heapOffset >= 0 || (address % page === 0 && length % page === 0);
}
