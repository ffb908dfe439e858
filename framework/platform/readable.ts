import { Socket } from 'node:net';
import { isMainThread } from 'node:worker_threads';
import type { node } from 'koffi';
import { mirrorReadable } from './epoll';
import { koffi } from './koffi';
import { AF_UNIX, checked, CLOSE_ON_EXEC, libc, SOCK_STREAM } from './libc';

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
  return isMainThread ? watchByKoffi(fd, onReadable) : watchBySocket(fd, onReadable);
}

/**
 * A terminated worker gets no chance to close koffi's watches, but Node closes its sockets. A socket takes no other
 * kind of descriptor, so an epoll is slipped in beneath one. With no room to read into, the socket reads nothing, and
 * asks to be destroyed whenever it is readable. That is the signal, and ignoring the request keeps one socket in use:
 * a new one's descriptor would belong to nobody for a moment, and leak if the worker were terminated then.
 */
function watchBySocket(fd: number, onReadable: () => void): ReadableWatch {
  const epoll = mirrorReadable(fd);
  const onread = { buffer: Buffer.alloc(0), callback: () => true };
  const options = { readable: true, writable: false, onread };
  const carrier = checked(libc.socket(AF_UNIX, SOCK_STREAM | CLOSE_ON_EXEC, 0), 'socket');
  const socket = new Socket({ fd: carrier, ...options }).unref();
  libc.dup3(epoll.fd, carrier, CLOSE_ON_EXEC);
  socket.destroy = () => {
    onReadable();
    return socket;
  };
  return {
    close() {
      if (socket.destroyed) return;
      Socket.prototype.destroy.call(socket);
      epoll.close();
    },
  };
}

function watchByKoffi(fd: number, onReadable: () => void): ReadableWatch {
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
