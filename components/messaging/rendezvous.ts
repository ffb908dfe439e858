import { MemoryKind, type Payload } from '../../framework/contracts/memory';
import type { Peer } from '../../framework/contracts/peers';
import type { RankwireError } from '../../framework/errors';
import { bufferGone, canChangeLength, reaches } from '../../framework/memory/bytes';
import { writePayload } from '../../framework/memory/host-payload';
import { addressOf } from '../../framework/platform/block';
import type { Request } from '../../framework/progress/request';
import { Borrow } from './borrow';
import type { LongReceive } from './channel';
import type { Link, Source } from './link';
import { encodeSize, Kind } from './protocol';
import { accept, conclude } from './receive';

/** Brings in a long message that a receive has matched: by a direct read or RDMA where it can, or as a stream. */
export class Rendezvous implements LongReceive {
  /** Whether a direct read needs no more turns. */
  settled = false;
  private id: number | null = null;
  private position = 0;
  /** Once set, the rest of the stream is discarded. */
  private writeFailure: RankwireError | null = null;
  /** What to report once the transfer has run its course. */
  private refusal: RankwireError | null = null;
  /** Null only if `end` is 0. */
  private payload: Payload | null = null;
  private end = 0;
  /** The part of the buffer that the transport is reading the next piece into. */
  private destination: Uint8Array | null = null;
  /** The addresses of a direct read, and whether the sender is still copying its share of a piece. */
  private source = NaN;
  private target = NaN;
  private isPieceUnderWay = false;

  constructor(
    private readonly receive: Request,
    private readonly link: Link,
    private readonly sendId: number,
  ) {}

  start(tag: number, size: number, source: Source): void {
    'no inline';
    const { peer, channel } = this.link;
    const { into } = this.receive;
    channel.received.add(size);
    if (typeof source !== 'number' && into instanceof Borrow && this.lendInPlace(into, tag, size, source)) return;
    this.refusal = accept(channel.shared.memory, this.receive, this.link.rank, tag, size);
    this.payload = this.receive.into as Payload | null;
    this.end = this.receive.capacity;
    peer.underWay++;
    if (this.end === 0 || peer.lost !== null) this.requestStream();
    else if (typeof source === 'number') this.readDirectly(source);
    else this.get(source);
  }

  /** Reads one piece directly. */
  takeTurn(): boolean {
    'no inline';
    const { peer, channel } = this.link;
    const { position, end } = this;
    const { bytes, offset } = this.payload!;
    if (peer.lost !== null) return false;
    const length = Math.min(end - position, peer.transport.attributes.getLimit);
    const isGone = !this.isPieceUnderWay && !reaches(bytes!, offset + end);
    const reader = peer.endpoint.directReader!;
    const isRead = isGone || reader.read(this.sendId, this.source + position, bytes!, this.target + position, length);
    channel.shared.progress.expectSlowCall();
    this.isPieceUnderWay = isRead === null;
    if (isRead === null) return false;
    this.position = isRead ? position + length : 0;
    this.settled = !isRead || this.position === end;
    if (!isRead) this.requestStream();
    else if (this.settled) this.acknowledge(reaches(bytes!, offset + end) ? null : bufferGone());
    return true;
  }

  /** The place of the stream's next piece, if that is plain memory whose length cannot change. */
  destinationOf(length: number): Uint8Array | null {
    const { bytes, offset } = this.payload!;
    const start = offset + this.position;
    if (bytes === null || length > this.end - this.position) return null;
    if (!reaches(bytes, start + length) || canChangeLength(bytes.buffer)) return null;
    this.destination = new Uint8Array(bytes.buffer, bytes.byteOffset + start, length);
    return this.destination;
  }

  /** The next piece of the stream has come. */
  append(data: Uint8Array, offset: number, length: number): void {
    if (length > this.end - this.position) throw new Error('it overruns the message');
    if (data !== this.destination)
      this.writeFailure ??= writePayload(this.payload!, this.position, data, offset, length);
    else if (!reaches(data, length)) this.writeFailure ??= bufferGone();
    this.position += length;
    if (this.position === this.end) this.conclude(null);
  }

  conclude(error: RankwireError | null): void {
    'no inline';
    this.link.peer.underWay--;
    if (this.id !== null) this.link.channel.arriving.delete(this.id);
    conclude(this.receive, error ?? this.writeFailure ?? this.refusal);
  }

  private readDirectly(source: number): void {
    'no inline';
    const { peer, channel } = this.link;
    const { bytes, offset } = this.payload!;
    // The kernel's copy pays only into one piece of memory.
    if (bytes === null || peer.endpoint.directReader === undefined || canChangeLength(bytes.buffer))
      return this.requestStream();
    if (!reaches(bytes, offset + this.end)) return this.acknowledge(bufferGone());
    this.source = source;
    // Asking for its region keeps an allocation from being freed.
    const isAllocated = channel.shared.memory.isAllocated(bytes.buffer);
    this.target = isAllocated ? this.payload!.region()!.address : addressOf(bytes) + offset;
    channel.reads.add(this);
    if (!this.settled) this.enlist();
  }

  private get(descriptor: Uint8Array): void {
    'no inline';
    const { peer, channel } = this.link;
    const { bytes, kind } = this.payload!;
    // A NIC cannot place strided data, and a stream of fragments beats fetching it piece by piece.
    const isPlaceable = bytes !== null || !(kind & MemoryKind.Host) || mapsMemory(peer);
    const remote = descriptor.length > 0 && isPlaceable ? channel.shared.rma().attach(peer, descriptor) : null;
    if (remote === null) return this.requestStream();
    channel.shared.progress.expectSlowCall();
    channel.shared.rma().getMessage(peer, this.payload!, remote, this.end, (error) => {
      remote.release();
      if (error?.code === 'RESOURCE_EXHAUSTED' || error?.code === 'UNAVAILABLE') this.requestStream();
      else this.acknowledge(error);
    });
  }

  private acknowledge(error: RankwireError | null): void {
    this.link.peer.send(Kind.Taken, this.sendId, 0, 0);
    this.conclude(error);
  }

  /** From here on the peer's fragments can name it, and the peer's loss ends it. */
  private enlist(): number {
    const { channel } = this.link;
    this.id ??= channel.newId();
    channel.arriving.set(this.id, this);
    return this.id;
  }

  /** False unless the sender's memory can be mapped. Its send then stays pending until the program's release. */
  private lendInPlace(borrow: Borrow, tag: number, size: number, descriptor: Uint8Array): boolean {
    const { peer, channel, rank: source } = this.link;
    const attachment =
      mapsMemory(peer) && size <= this.receive.capacity ? channel.shared.rma().attach(peer, descriptor) : null;
    let data: Uint8Array;
    try {
      if (attachment?.remote.mapped?.length !== size || attachment.remote.ownerHasClosed?.()) return false;
      data = borrow.lendInPlace(attachment.remote.mapped, () => peer.send(Kind.Taken, this.sendId, 0, 0));
    } catch {
      // There is no room for another mapping, but the message can still be copied.
      return false;
    } finally {
      attachment?.release();
    }
    channel.shared.counters.lentInPlace.value++;
    this.receive.succeed({ data, source, tag });
    return true;
  }

  private requestStream(): void {
    const { peer } = this.link;
    if (peer.lost) return this.conclude(peer.lost);
    peer.send(Kind.Accept, this.sendId, this.enlist(), 0, encodeSize(this.end));
    if (this.end === 0) this.conclude(null);
  }
}

function mapsMemory({ transport }: Peer): boolean {
  return transport.attributes.capabilities.includes('map');
}
