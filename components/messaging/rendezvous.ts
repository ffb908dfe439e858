import { MemoryKind, type Payload } from '../../framework/contracts/memory';
import type { Attachment } from '../../framework/contracts/rma';
import type { RankwireError } from '../../framework/errors';
import { bufferGone, canChangeLength, reaches } from '../../framework/memory/bytes';
import { writePayload } from '../../framework/memory/host-payload';
import type { Request } from '../../framework/progress/request';
import { Borrow } from './borrow';
import type { LongReceive } from './channel';
import type { Link } from './link';
import { encodeSize, Kind } from './protocol';
import { accept, conclude } from './receive';

/** Brings in a long message that a receive has matched: by RDMA where the sender has exposed it, or as a stream. */
export class Rendezvous implements LongReceive {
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

  constructor(
    private readonly receive: Request,
    private readonly link: Link,
    private readonly sendId: number,
  ) {}

  start(tag: number, size: number, descriptor: Uint8Array): void {
    'no inline';
    const { peer, channel } = this.link;
    const { into } = this.receive;
    channel.received.add(size);
    if (into instanceof Borrow && this.lendInPlace(into, tag, size, descriptor)) return;
    this.refusal = accept(channel.shared.memory, this.receive, this.link.rank, tag, size);
    this.payload = this.receive.into as Payload | null;
    this.end = this.receive.capacity;
    peer.underWay++;
    const remote = descriptor.length > 0 && this.end > 0 ? this.attach(descriptor) : null;
    if (remote === null) return this.requestStream();
    channel.shared.progress.expectSlowCall();
    channel.shared.rma().getMessage(peer, this.payload!, remote, this.end, (error) => {
      remote.release();
      if (error?.code === 'RESOURCE_EXHAUSTED' || error?.code === 'UNAVAILABLE') return this.requestStream();
      peer.send(Kind.Taken, this.sendId, 0, 0);
      this.conclude(error);
    });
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

  /** False unless the sender's memory can be mapped. Its send then stays pending until the program's release. */
  private lendInPlace(borrow: Borrow, tag: number, size: number, descriptor: Uint8Array): boolean {
    const { peer, channel, rank: source } = this.link;
    const maps = peer.transport.attributes.capabilities.includes('map');
    const attachment = maps && size <= this.receive.capacity ? channel.shared.rma().attach(peer, descriptor) : null;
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

  /** Null if a stream is the only way, or the better one. */
  private attach(descriptor: Uint8Array): Attachment | null {
    const { peer, channel } = this.link;
    const { bytes, kind } = this.payload!;
    const maps = peer.transport.attributes.capabilities.includes('map');
    // A NIC cannot place strided data, and a stream of fragments beats fetching it piece by piece.
    if (bytes === null && kind & MemoryKind.Host && !maps) return null;
    const attachment = channel.shared.rma().attach(peer, descriptor);
    if (attachment === null || !maps || attachment.remote.mapped || attachment.onDevice) return attachment;
    // The kernel's copy pays only into one piece of memory.
    if (bytes !== null) return attachment;
    attachment.release();
    return null;
  }

  private requestStream(): void {
    const { peer, channel } = this.link;
    if (peer.lost) return this.conclude(peer.lost);
    this.id = channel.newId();
    channel.arriving.set(this.id, this);
    peer.send(Kind.Accept, this.sendId, this.id, 0, encodeSize(this.end));
    if (this.end === 0) this.conclude(null);
  }
}
