import type { node } from 'koffi';
import { koffi } from './koffi';

export interface ReadableWatch {
  close(): void;
}

// koffi aborts the process if a descriptor is ready while Node is shutting down, so no watch may last that long.
const open = new Set<node.PollHandle>();

function closeAll(): void {
  for (const handle of open) handle.close();
  open.clear();
}

/** Calls back from the event loop for as long as `fd` is readable. It does not keep the process alive. */
export function watchReadable(fd: number, onReadable: () => void): ReadableWatch {
  const handle = koffi.node.poll(fd, { readable: true }, onReadable);
  handle.unref();
  if (open.size === 0) process.once('exit', closeAll);
  open.add(handle);
  return {
    close() {
      if (open.delete(handle)) handle.close();
      if (open.size === 0) process.off('exit', closeAll);
    },
  };
}
