import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import type { AcceptHandler, ByteStream, SocketAddress, Sockets, StreamListener } from '../contracts/sockets';
import type { Blocker } from '../progress/descriptors';
import type { Progress } from '../progress/progress';
import { errorOf, RelayedStream, type RelayOwner } from './relayed-stream';
import { Revisits } from './revisits';
import { DRAINED, POSTED, type Command, type Failure, type ThreadData, type ThreadEvent } from './thread-protocol';

const LONGEST_DRAIN_MS = 1000;

interface Listening {
  readonly onAccept: AcceptHandler;
  resolve(port: number): void;
  reject(error: Error): void;
}

/**
 * Sockets by Node's modules alone. A thread owns them, and tells of each event by a message and a shared count. So the
 * event loop hears of it as of any message, and a Sync call sleeps on the count and takes the messages itself.
 */
export class PortableSockets implements Sockets, Blocker, RelayOwner {
  readonly revisits: Revisits;
  readonly streams = new Map<number, RelayedStream>();
  private readonly listeners = new Map<number, Listening>();
  private readonly counts = new Int32Array(new SharedArrayBuffer(8));
  private thread: { readonly worker: Worker; readonly port: MessagePort } | undefined;
  private postedAtLastLook = 0;
  private lastId = 0;
  private pendingListens = 0;
  private isClosed = false;

  constructor(private readonly driver: Progress) {
    this.revisits = new Revisits(driver);
    driver.add(this);
  }

  async listen(address: SocketAddress, onAccept: AcceptHandler): Promise<StreamListener> {
    const id = this.open('listen', address);
    const { worker } = this.thread!;
    const close = () => void (this.listeners.delete(id) && this.post({ kind: 'close', id }));
    this.pendingListens++;
    worker.ref();
    try {
      const port = await new Promise<number>((resolve, reject) =>
        this.listeners.set(id, { onAccept, resolve, reject }),
      );
      return { port, close };
    } catch (error) {
      close();
      throw error;
    } finally {
      if (--this.pendingListens === 0 && !this.isClosed) worker.unref();
    }
  }

  async connect(address: SocketAddress): Promise<ByteStream> {
    return new RelayedStream(this.open('connect', address), this);
  }

  listenForPeers(ip: string, _lossTimeout: number, onAccept: AcceptHandler): Promise<StreamListener> {
    return this.listen({ host: ip, port: 0 }, onAccept);
  }

  connectToPeer(ip: string, port: number): ByteStream {
    return new RelayedStream(this.open('connect', { host: ip, port }), this);
  }

  post(command: Command): void {
    this.thread!.port.postMessage(command);
  }

  progress(): number {
    const posted = Atomics.load(this.counts, POSTED);
    // Going by the count bounds the work, however fast the thread posts.
    for (; this.postedAtLastLook !== posted; this.postedAtLastLook = (this.postedAtLastLook + 1) | 0) {
      const received = receiveMessageOnPort(this.thread!.port);
      if (received) this.onEvent(received.message);
    }
    return this.revisits.run();
  }

  prepareToSleep(): number {
    return this.revisits.isEmpty ? Infinity : 0;
  }

  block(ms: number): void {
    Atomics.wait(this.counts, POSTED, this.postedAtLastLook, ms);
  }

  async close(): Promise<void> {
    this.isClosed = true;
    this.driver.remove(this);
    if (this.thread === undefined) return;
    for (const stream of this.streams.values()) stream.close();
    this.failAll({ message: 'the runtime was closed' });
    this.drain();
    process.off('exit', this.drain);
    this.thread.port.close();
    this.thread.worker.ref();
    await this.thread.worker.terminate();
  }

  private open(kind: 'listen' | 'connect', address: SocketAddress): number {
    if (this.isClosed) throw new Error('the runtime is closed');
    this.thread ??= this.startThread();
    this.post({ kind, id: ++this.lastId, address });
    return this.lastId;
  }

  private startThread() {
    const { port1: port, port2 } = new MessageChannel();
    const workerData: ThreadData = { port: port2, counts: this.counts };
    // The program's preloads and inspector are not for this thread.
    const worker = new Worker(require.resolve('./thread'), {
      workerData,
      transferList: [port2],
      execArgv: [],
      env: {},
    });
    worker.on('error', ({ message }) => this.failAll({ message: `the socket thread failed: ${message}` }));
    port.on('message', (event: ThreadEvent) => this.onEvent(event));
    worker.unref();
    port.unref();
    process.on('exit', this.drain);
    return { worker, port };
  }

  /** Lets the thread hand to the kernel what has been written, before it is ended. */
  private readonly drain = (): void => {
    const drained = Atomics.load(this.counts, DRAINED);
    this.post({ kind: 'drain' });
    Atomics.wait(this.counts, DRAINED, drained, LONGEST_DRAIN_MS);
  };

  private failAll(failure: Failure): void {
    for (const id of [...this.streams.keys(), ...this.listeners.keys()]) this.onEvent({ kind: 'ended', id, failure });
  }

  private onEvent(event: ThreadEvent): void {
    const [stream, listener] = [this.streams.get(event.id), this.listeners.get(event.id)];
    switch (event.kind) {
      case 'data':
        return stream?.onData(event.chunk);
      case 'credit':
        return stream?.onCredit(event.bytes);
      case 'ended':
        return listener ? listener.reject(errorOf(event.failure!)) : stream?.onEnded(event.failure);
      case 'listening':
        return listener?.resolve(event.port);
      case 'accepted': {
        const accepted = new RelayedStream(event.streamId, this);
        return listener ? listener.onAccept(accepted, event.from) : accepted.close();
      }
    }
  }
}
