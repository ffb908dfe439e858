import { Socket } from 'node:net';
import { AF_UNIX, checked, CLOSE_ON_EXEC, libc, SOCK_STREAM } from './libc';

export interface ReadableWatch {
  close(): void;
}

const NO_ROOM = { buffer: Buffer.alloc(0), callback: () => true };

/**
 * Calls back from the event loop for as long as `fd` is readable. It does not keep the process alive.
 *
 * Node watches only its own kinds of descriptor, so a duplicate of `fd` is slipped in beneath a socket. With no room to
 * read into, libuv reads nothing, and reports ENOBUFS to the socket's handle whenever it is readable. Unlike
 * `koffi.node.poll`, this calls back within Node's callback scope, and is closed when a worker is terminated.
 */
export function watchReadable(fd: number, onReadable: () => void): ReadableWatch {
  const standIn = checked(libc.socket(AF_UNIX, SOCK_STREAM | CLOSE_ON_EXEC, 0), 'socket');
  const options = { fd: standIn, readable: true, writable: false, onread: NO_ROOM };
  const socket = new Socket(options).unref();
  libc.dup3(fd, standIn, CLOSE_ON_EXEC);
  // Node takes what this returns for the next buffer.
  (socket as Socket & { _handle: { onread(): void } })._handle.onread = () => void onReadable();
  return { close: () => void socket.destroy() };
}
