import { isMainThread } from 'node:worker_threads';
import { koffi } from './koffi';
import { libc } from './libc';

// The kernel closes a process's sockets, which is how peers learn of its end, but not a worker thread's.
const hooked = new Set<number>();

/** Has Node call close(fd) when this worker ends, even by `terminate()`. */
export function closeWithThread(fd: number): void {
  if (isMainThread || hooked.has(fd)) return;
  hooked.add(fd);
  libc.addCleanupHook(koffi.node.env, libc.dlsym(0, 'close'), fd);
}

/** Closes a descriptor that `closeWithThread` may have been given. */
export function closeNow(fd: number): void {
  leaveOpenWithThread(fd);
  libc.close(fd);
}

/** Call it before closing the descriptor yourself. */
export function leaveOpenWithThread(fd: number): void {
  if (hooked.delete(fd)) libc.removeCleanupHook(koffi.node.env, libc.dlsym(0, 'close'), fd);
}

/** Has Node call the C function at `address` when this worker ends, the latest first. Returns what cancels that. */
export function callAtThreadEnd(address: number, argument: number): () => void {
  if (isMainThread) return () => {};
  libc.addCleanupHook(koffi.node.env, address, argument);
  return () => void libc.removeCleanupHook(koffi.node.env, address, argument);
}
