import { MemoryKind, type Payload } from '../../framework/contracts/memory';
import { ANY_SOURCE, ANY_TAG, type Message, type Status } from '../../framework/contracts/messaging';
import { RankwireError } from '../../framework/errors';
import { finishPayload, HostPayload, transferFailure } from '../../framework/memory/host-payload';
import type { Peer } from '../../framework/peers/peer';
import { Operation } from '../../framework/progress/operation';
import type { Context } from './context';
import type { Link } from './link';
import type { Matchable } from './match-queue';
import { encodeSize, Kind, SIZE_BYTES } from './protocol';

/** A receive into the program's buffer or, with no payload, into a new one. With no capacity either, a probe. */
export class Receive extends Operation<Status | Message> implements Matchable<Receive> {
  previous: Receive | null = null;
  next: Receive | null = null;
  ticket = -1;
  indexed = false;
  /** What will be reported when the transfer has run its course. The rest of a stream is then discarded. */
  private failure: RankwireError | null = null;
  /** Set while a long message is under way. */
  private link: Link | null = null;
  private id: number | null = null;
  private position = 0;
  private end = 0;

  constructor(
    private readonly context: Context,
    public source: number,
    public tag: number,
    private payload: Payload | null,
    private capacity: number,
  ) {
    super();
  }

  get isProbe(): boolean {
    return this.capacity < 0;
  }

  /** Lets go of the program's buffer. False if an index or a transfer may still know this receive. */
  retire(): boolean {
    this.payload = this.listener = null;
    return !this.indexed && this.link === null;
  }

  renew(source: number, tag: number, payload: Payload): this {
    this.settled = false;
    this.source = source;
    this.tag = tag;
    this.payload = payload;
    this.capacity = payload.size;
    return this;
  }

  /** `data` is the message, or with `sendId` its offer. */
  match(
    link: Link,
    tag: number,
    size: number,
    sendId: number | null,
    data: Uint8Array,
    offset: number,
    length: number,
  ) {
    this.end = size;
    if (this.payload === null) this.allocate(link.rank, tag, size);
    else this.result = { source: link.rank, tag, bytes: size };
    if (size > this.capacity) this.truncate(link.rank, tag, size);
    if (sendId !== null) return this.fetch(link, sendId, data.subarray(offset + SIZE_BYTES, offset + length));
    this.store(data, offset, this.end);
    this.conclude(null);
  }

  /** The next piece of a stream has come. */
  append(data: Uint8Array, offset: number, length: number): void {
    if (length > this.end - this.position) throw new Error('it overruns the message');
    this.store(data, offset, length);
    this.position += length;
    if (this.position === this.end) this.conclude(null);
  }

  cancel(reason: RankwireError): void {
    if (this.ticket < 0) return;
    this.context.withdraw(this);
    this.conclude(reason);
  }

  conclude(error: RankwireError | null): void {
    if (this.link !== null) {
      this.link.peer.underWay--;
      if (this.id !== null) this.link.channel.receives.delete(this.id);
    }
    let failure = error ?? this.failure;
    if (this.payload !== null) failure = finishPayload(this.payload, failure);
    if (failure === null) this.succeed(this.result);
    else this.fail(failure);
  }

  describe(): string {
    const source = this.link?.rank ?? this.source;
    const from = source === ANY_SOURCE ? 'any rank' : `rank ${source}`;
    return `${this.isProbe ? 'probe' : 'recv'} from ${from}, ${this.tag === ANY_TAG ? 'any tag' : `tag ${this.tag}`}`;
  }

  private allocate(source: number, tag: number, size: number): void {
    if (size > this.capacity) return;
    try {
      const data = new Uint8Array(size);
      this.payload = new HostPayload(this.context.shared.memory, data, 0, size);
      this.result = { data, source, tag };
    } catch (cause) {
      this.end = 0;
      this.failure = new RankwireError('RESOURCE_EXHAUSTED', `cannot allocate ${size} bytes for a message`, { cause });
    }
  }

  private truncate(source: number, tag: number, size: number): void {
    const limit = this.payload ? 'the receive has room for' : '`maxBytes` is';
    this.end = this.payload ? this.capacity : 0;
    this.failure = new RankwireError(
      'TRUNCATED',
      `the message from rank ${source} with tag ${tag} has ${size} bytes, but ${limit} ${this.capacity}; probe gives a message's size`,
    );
  }

  private store(data: Uint8Array, offset: number, length: number): void {
    if (length === 0 || (this.failure !== null && this.failure.code !== 'TRUNCATED')) return;
    try {
      this.payload!.write(this.position, data, offset, length);
    } catch (thrown) {
      this.failure = transferFailure(thrown);
    }
  }

  /** Gets a long message by RDMA where the sender has exposed it, and otherwise asks for a stream. */
  private fetch(link: Link, sendId: number, descriptor: Uint8Array): void {
    const { peer, channel } = link;
    this.link = link;
    peer.underWay++;
    const rma =
      descriptor.length > 0 && this.end > 0 && !peer.lost && this.suitsRdma(peer) ? channel.shared.rma() : null;
    const remote = rma?.attach(peer, descriptor);
    if (!rma || !remote) return this.requestStream(link, sendId);
    rma.getMessage(peer, this.payload!, remote, this.end, (error) => {
      remote.release();
      if (error?.code === 'RESOURCE_EXHAUSTED' || error?.code === 'UNAVAILABLE')
        return this.requestStream(link, sendId);
      peer.send(Kind.Taken, sendId, 0, 0);
      this.conclude(error);
    });
  }

  /** A card cannot place strided data, and a stream of fragments beats fetching it piece by piece. */
  private suitsRdma({ transport }: Peer): boolean {
    const { bytes, kind } = this.payload!;
    return bytes !== null || !(kind & MemoryKind.Host) || transport.attributes.capabilities.includes('map');
  }

  private requestStream({ peer, channel }: Link, sendId: number): void {
    if (peer.lost) return this.conclude(peer.lost);
    channel.receives.set((this.id = channel.newId()), this);
    peer.send(Kind.Accept, sendId, this.id, 0, encodeSize(this.end));
    if (this.end === 0) this.conclude(null);
  }
}
