import type { Payload } from '../../framework/contracts/memory';
import { ANY_SOURCE, ANY_TAG, type Message, type Status } from '../../framework/contracts/messaging';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { finishPayload, HostPayload, writePayload } from '../../framework/memory/host-payload';
import { Operation } from '../../framework/progress/operation';
import type { Context } from './context';
import { Intake } from './intake';
import type { Link } from './link';
import type { Matchable } from './match-queue';

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

export const PROBE = -1;

/** A receive into `bytes`, into `payload` or, with neither, into a new buffer. With the capacity `PROBE`, a probe. */
export class Receive extends Operation<Status | Message> implements Matchable<Receive> {
  previous: Receive | null = null;
  next: Receive | null = null;
  ticket = -1;
  indexed = false;

  constructor(
    private readonly context: Context,
    public source: number,
    public tag: number,
    private bytes: Uint8Array | null,
    private payload: Payload | null,
    /** The most that it may store. A match cuts it down to what it will. */
    private capacity: number,
  ) {
    super();
    this.result = { source, tag, bytes: 0 };
  }

  get isProbe(): boolean {
    return this.capacity === PROBE;
  }

  /** Lets go of the program's buffer. False if an index may still know this receive. */
  retire(): boolean {
    this.bytes = this.payload = this.listener = null;
    return !this.indexed;
  }

  renew(source: number, tag: number, bytes: Uint8Array | null, payload: Payload | null, capacity: number): this {
    this.settled = false;
    this.source = source;
    this.tag = tag;
    this.bytes = bytes;
    this.payload = payload;
    this.capacity = capacity;
    return this;
  }

  /** Takes a message that came whole. */
  fill(source: number, tag: number, data: Uint8Array, offset: number, length: number): void {
    const { bytes, capacity } = this;
    if (bytes === null || length > capacity || capacity > bytes.length)
      return this.fillPayload(source, tag, data, offset, length);
    copyBytes(bytes, 0, data, offset, length);
    this.report(source, tag, length);
    // What `succeed` does, at call sites that see only receives.
    this.settled = true;
    this.listener?.onSettled(this);
  }

  /** Takes a message that was offered. */
  fetch(link: Link, tag: number, size: number, sendId: number, descriptor: Uint8Array): void {
    const refusal = this.accept((this.source = link.rank), tag, size);
    new Intake(this, link, sendId, this.payload, this.capacity, refusal).start(descriptor);
  }

  cancel(reason: RankwireError): void {
    if (this.ticket < 0) return;
    this.context.withdraw(this);
    this.conclude(reason);
  }

  conclude(error: RankwireError | null): void {
    const failure = this.payload === null ? error : finishPayload(this.payload, error);
    if (failure === null) this.succeed(this.result);
    else this.fail(failure);
  }

  describe(): string {
    const from = this.source === ANY_SOURCE ? 'any rank' : `rank ${this.source}`;
    return `${this.isProbe ? 'probe' : 'recv'} from ${from}, ${this.tag === ANY_TAG ? 'any tag' : `tag ${this.tag}`}`;
  }

  private fillPayload(source: number, tag: number, data: Uint8Array, offset: number, length: number): void {
    const refusal = this.accept(source, tag, length);
    const { payload, capacity } = this;
    this.conclude((capacity > 0 ? writePayload(payload!, 0, data, offset, capacity) : null) ?? refusal);
  }

  private report(source: number, tag: number, size: number): void {
    const status = this.result as Mutable<Status>;
    status.source = source;
    status.tag = tag;
    status.bytes = size;
  }

  /** Readies `payload` and `capacity` for a message. Returns what to report once as much as fits has been stored. */
  private accept(source: number, tag: number, size: number): RankwireError | null {
    const { bytes, capacity } = this;
    if (bytes !== null) this.payload = new HostPayload(this.context.shared.memory, bytes, 0, capacity);
    else if (this.payload === null) return this.allocate(source, tag, size);
    this.report(source, tag, size);
    if (size > capacity) return truncated(source, tag, size, `the receive has room for ${capacity}`);
    this.capacity = size;
    return null;
  }

  private allocate(source: number, tag: number, size: number): RankwireError | null {
    const maxBytes = this.capacity;
    this.capacity = 0;
    if (size > maxBytes) return truncated(source, tag, size, `\`maxBytes\` is ${maxBytes}`);
    try {
      const data = new Uint8Array(size);
      this.payload = new HostPayload(this.context.shared.memory, data, 0, (this.capacity = size));
      this.result = { data, source, tag };
      return null;
    } catch (cause) {
      return new RankwireError('RESOURCE_EXHAUSTED', `cannot allocate ${size} bytes for a message`, { cause });
    }
  }
}

function truncated(source: number, tag: number, size: number, limit: string): RankwireError {
  return new RankwireError(
    'TRUNCATED',
    `the message from rank ${source} with tag ${tag} has ${size} bytes, but ${limit}; probe gives a message's size`,
  );
}
