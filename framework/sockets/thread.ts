// The thread that owns the sockets on the portable way. Its event loop turns while the program's is blocked.
import { connect, type Socket } from 'node:net';
import { workerData } from 'node:worker_threads';
import type { SocketAddress, StreamListener } from '../contracts/sockets';
import { listenByNode } from './node-server';
import { CREDIT_BYTES, DRAINED, POSTED, WINDOW_BYTES } from './thread-protocol';
import type { Command, Failure, ThreadData, ThreadEvent } from './thread-protocol';

/** How long a closed socket may take to write its last bytes. */
const LINGER_MS = 1000;

const { port, counts } = workerData as ThreadData;
const listeners = new Map<number, StreamListener>();
const relays = new Map<number, Relay>();
let lastAcceptedId = 0;

function count(index: number): void {
  Atomics.add(counts, index, 1);
  Atomics.notify(counts, index);
}

function post(event: ThreadEvent): void {
  port.postMessage(event);
  count(POSTED);
}

const failureOf = ({ code, message }: NodeJS.ErrnoException): Failure => ({ code, message });

/** Passes one socket's bytes to the runtime and back, within the window. */
class Relay {
  private room = WINDOW_BYTES;
  private written = 0;

  constructor(
    private readonly id: number,
    private readonly socket: Socket,
  ) {
    let failure: Failure | null = null;
    relays.set(id, this);
    socket.on('error', (error) => (failure ??= failureOf(error)));
    socket.on('data', (chunk: Buffer) => this.onData(chunk));
    // The peer has stopped reading too, so what is still to be written would wait for ever.
    socket.on('end', () => socket.destroy());
    socket.on('close', () => relays.delete(id) && post({ kind: 'ended', id, failure }));
    socket.resume();
  }

  write(chunks: readonly Uint8Array[]): void {
    this.socket.cork();
    for (const chunk of chunks) this.socket.write(chunk, () => this.onWritten(chunk.length));
    this.socket.uncork();
  }

  credit(bytes: number): void {
    this.room += bytes;
    if (this.room > 0) this.socket.resume();
  }

  /** Node offers only the time until the first probe. The system decides how many follow. */
  setLossTimeout(ms: number): void {
    this.socket.setKeepAlive(true, ms / 2);
  }

  close(): void {
    relays.delete(this.id);
    this.socket.end().resume();
    setTimeout(() => this.socket.destroy(), LINGER_MS);
  }

  private onData(chunk: Buffer): void {
    if (!relays.has(this.id)) return;
    this.room -= chunk.length;
    if (this.room <= 0) this.socket.pause();
    // Posting a view copies all of its buffer.
    post({
      kind: 'data',
      id: this.id,
      chunk: chunk.length === chunk.buffer.byteLength ? chunk : new Uint8Array(chunk),
    });
  }

  private onWritten(bytes: number): void {
    this.written += bytes;
    if (this.written < CREDIT_BYTES) return;
    post({ kind: 'credit', id: this.id, bytes: this.written });
    this.written = 0;
  }
}

async function listen(id: number, address: SocketAddress): Promise<void> {
  try {
    const listener = await listenByNode(address, (socket, from) => {
      const streamId = --lastAcceptedId;
      post({ kind: 'accepted', id, streamId, from });
      new Relay(streamId, socket);
    });
    listeners.set(id, listener);
    post({ kind: 'listening', id, port: listener.port });
  } catch (error) {
    post({ kind: 'ended', id, failure: failureOf(error as Error) });
  }
}

function close(id: number): void {
  relays.get(id)?.close();
  listeners.get(id)?.close();
  listeners.delete(id);
}

port.on('message', (command: Command) => {
  switch (command.kind) {
    case 'listen':
      return void listen(command.id, command.address);
    case 'connect':
      return void new Relay(command.id, connect({ ...command.address, noDelay: true }));
    case 'write':
      return relays.get(command.id)?.write(command.chunks);
    case 'credit':
      return relays.get(command.id)?.credit(command.bytes);
    case 'lossTimeout':
      return relays.get(command.id)?.setLossTimeout(command.ms);
    case 'close':
      return close(command.id);
    case 'drain':
      return void setImmediate(count, DRAINED);
  }
});
