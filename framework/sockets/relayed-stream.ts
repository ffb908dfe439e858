import { END_OF_STREAM, type ByteStream, type ReadyHandler } from '../contracts/sockets';
import { Chunks } from './chunks';
import type { Revisited, Revisits } from './revisits';
import { CREDIT_BYTES, WINDOW_BYTES, type Command, type Failure } from './thread-protocol';

export interface RelayOwner {
  readonly revisits: Revisits;
  readonly streams: Map<number, RelayedStream>;
  post(command: Command): void;
}

export const errorOf = ({ code, message }: Failure): NodeJS.ErrnoException =>
  Object.assign(new Error(message), { code });

/** A socket of the socket thread's. Bytes go there and back as copies: a transfer would slow all typed arrays here. */
export class RelayedStream implements ByteStream, Revisited {
  failure: NodeJS.ErrnoException | null = null;
  isRevisitDue = false;
  private watcher: ReadyHandler | null = null;
  private readonly arrived = new Chunks();
  private hasEnded = false;
  private readSinceCredit = 0;
  private unposted: Uint8Array[] = [];
  private room = WINDOW_BYTES;

  constructor(
    private readonly id: number,
    private readonly owner: RelayOwner,
  ) {
    owner.streams.set(id, this);
  }

  readonly handler = (): number => {
    const events = this.watcher?.() ?? 0;
    this.revisitIfReadable();
    return events;
  };

  watch(handler: ReadyHandler | null): void {
    this.watcher = handler;
    this.revisitIfReadable();
  }

  revisit(): void {
    this.owner.revisits.add(this);
  }

  read(into: Uint8Array, offset: number, length: number): number {
    if (this.arrived.length === 0) return this.hasEnded ? END_OF_STREAM : 0;
    const count = this.arrived.read(into, offset, length);
    this.readSinceCredit += count;
    if (this.readSinceCredit >= CREDIT_BYTES) {
      this.owner.post({ kind: 'credit', id: this.id, bytes: this.readSinceCredit });
      this.readSinceCredit = 0;
    }
    return count;
  }

  write(data: Uint8Array, offset: number, length: number, hasMore: boolean): number {
    const count = this.hasEnded ? 0 : Math.min(length, this.room);
    if (count === 0) return 0;
    this.room -= count;
    this.unposted.push(new Uint8Array(data.subarray(offset, offset + count)));
    if (hasMore && this.room > 0) return count;
    this.owner.post({ kind: 'write', id: this.id, chunks: this.unposted });
    this.unposted = [];
    return count;
  }

  /** Node does not say. */
  isAcknowledged(): boolean {
    return false;
  }

  setLossTimeout(ms: number): void {
    this.owner.post({ kind: 'lossTimeout', id: this.id, ms });
  }

  close(): void {
    if (!this.owner.streams.delete(this.id)) return;
    this.watcher = null;
    this.hasEnded = true;
    this.arrived.clear();
    this.owner.post({ kind: 'close', id: this.id });
  }

  onData(chunk: Uint8Array): void {
    this.arrived.push(chunk);
    this.revisit();
  }

  onCredit(bytes: number): void {
    this.room += bytes;
    this.revisit();
  }

  onEnded(failure: Failure | null): void {
    this.failure = failure && errorOf(failure);
    this.hasEnded = true;
    this.revisit();
  }

  private revisitIfReadable(): void {
    if (this.watcher !== null && (this.arrived.length > 0 || this.hasEnded)) this.revisit();
  }
}
