import { MemoryKind, type Payload } from '../contracts/memory';
import {
  ANY_SOURCE,
  ANY_TAG,
  NO_RANK,
  NO_STATUS,
  type DeferredReceives,
  type MessageContext,
  type Spin,
  type Status,
} from '../contracts/messaging';
import type { Operation, OperationListener } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { reaches } from '../memory/bytes';
import { BYTE } from '../memory/elements';
import { transferFailure, writePayload } from '../memory/host-payload';
import type { Progress } from '../progress/progress';
import { loosen } from '../shapes';

/** Strided data up to this size passes through an array of the entry's own, and so can take the short way. */
const LARGEST_STAGED = 16 * 1024;
/** A wait that has had this many fragments which are not its messages goes the general way. */
const MOST_POLLS = 4;

/** A send or a receive whose arguments have been checked. */
export interface Transfer {
  readonly isSend: boolean;
  readonly peer: number;
  readonly tag: number;
  readonly payload: Payload;
  /** Makes another like it. */
  readonly newPayload: () => Payload;
}

class Entry implements OperationListener {
  readonly isSend: boolean;
  readonly peer: number;
  readonly tag: number;
  readonly size: number;
  /** What the short way copies, if it can: a view of fixed length on the data, or else the stage of `staged`. */
  readonly bytes: Uint8Array | null = null;
  readonly staged: Payload | null = null;
  /** Gives a payload for one use of the general way. */
  readonly payload: () => Payload;
  /** True for a receive that is started, but neither posted nor finished. */
  isDeferred = false;
  /** Null unless it is posted and unfinished. */
  operation: Operation<unknown> | null = null;
  error: RankwireError | null = null;

  constructor(
    readonly index: number,
    { isSend, peer, tag, payload, newPayload }: Transfer,
    readonly onSettled: (operation: Operation<unknown>) => void,
  ) {
    const { bytes, offset, size } = payload;
    const isHost = (payload.kind & MemoryKind.Host) !== 0;
    payload.finish();
    [this.isSend, this.peer, this.tag, this.size] = [isSend, peer, tag, size];
    // A device's payload keeps state of its own use.
    this.payload = isHost ? () => payload : newPayload;
    if (bytes !== null) this.bytes = new Uint8Array(bytes.buffer, bytes.byteOffset + offset, size);
    else if (isHost && size <= LARGEST_STAGED) [this.bytes, this.staged] = [new Uint8Array(size), payload];
    loosen(this);
  }
}

/**
 * Runs a batch's entries. Posting a receive and matching a message to it cost more than a short message does, so the
 * receives are posted only if something needs them to be. Until then they take their messages from the transport.
 */
export class TransferSet implements DeferredReceives {
  readonly statuses: Status[];
  /** The entries' indices, in the order that they have finished since `start`. */
  readonly order: Int32Array;
  /** How much of `order` is filled. -1 before the first start. */
  finished = -1;
  firstError: RankwireError | null = null;
  /** Called when a posted entry has finished. */
  onFinished: (() => void) | null = null;
  private readonly entries: readonly Entry[];
  private readonly sends: readonly Entry[];
  private readonly receives: readonly Entry[];
  private readonly mayDefer: boolean;
  private deferred = 0;

  constructor(
    private readonly context: MessageContext,
    private readonly progress: Progress,
    rank: number,
    transfers: readonly Transfer[],
  ) {
    const entries = transfers.map(
      (transfer, index) => new Entry(index, transfer, (operation) => this.settle(entries[index], operation)),
    ) as Entry[];
    this.entries = entries;
    this.sends = entries.filter(({ isSend }) => isSend);
    this.receives = entries.filter(({ isSend }) => !isSend);
    this.mayDefer = mayTakeInAnyOrder(this.receives.filter(({ peer }) => peer !== NO_RANK));
    this.statuses = entries.map(({ peer, tag, size }) =>
      peer === NO_RANK ? NO_STATUS : { source: rank, tag, bytes: size },
    );
    this.order = new Int32Array(entries.length);
    loosen(this);
  }

  start(): void {
    'no inline';
    const { context, sends, receives, order } = this;
    this.finished = 0;
    this.firstError = null;
    for (let i = 0; i < sends.length; i++) {
      const entry = sends[i];
      const { peer, bytes } = entry;
      entry.error = null;
      const isReady = peer !== NO_RANK && bytes !== null && (entry.staged === null || stage(entry));
      if (peer === NO_RANK || (isReady && context.sendShort(peer, entry.tag, bytes, BYTE, entry.size)))
        order[this.finished++] = entry.index;
      else this.postSend(entry, isReady ? bytes : null);
    }
    for (let i = 0; i < receives.length; i++) {
      const entry = receives[i];
      entry.error = null;
      entry.isDeferred = entry.peer !== NO_RANK;
      if (entry.isDeferred) this.deferred++;
      else order[this.finished++] = entry.index;
    }
    if (this.deferred > 0 && !(this.mayDefer && context.defer(this))) this.post();
  }

  /** Takes messages by the short way for as long as each comes within `spin`, and posts the receives that remain. */
  collect(spin: Spin): void {
    'no inline';
    const { context, receives, statuses, order } = this;
    if (this.deferred === 0) return;
    for (let first = 0, polls = 0; this.deferred > 0;) {
      while (!receives[first].isDeferred) first++;
      if (!context.awaitFragment(receives[first].peer, spin)) break;
      const before = this.deferred;
      for (let i = first; i < receives.length; i++) {
        const entry = receives[i];
        const status = entry.isDeferred ? context.takeDeferred(entry.peer, entry.tag, entry.bytes!, entry.size) : null;
        if (status === null) continue;
        entry.isDeferred = false;
        this.deferred--;
        statuses[entry.index] = status;
        if (entry.staged === null) order[this.finished++] = entry.index;
        else this.finish(entry, writePayload(entry.staged, 0, entry.bytes!, 0, status.bytes));
      }
      // What has come is for something else, such as credit.
      if (this.deferred === before && (++polls > MOST_POLLS || !this.progress.poll())) break;
    }
    context.endDeferral(this);
  }

  post(): void {
    if (this.deferred === 0) return;
    this.deferred = 0;
    for (const entry of this.receives) if (entry.isDeferred) this.postReceive(entry);
  }

  errorAt(index: number): RankwireError | null {
    return this.entries[index].error;
  }

  /** Only after `collect`. */
  unfinished(): Operation<unknown>[] {
    return this.entries.flatMap(({ operation }) => operation ?? []);
  }

  /** `packed` is its data in one piece, if it has that. */
  private postSend(entry: Entry, packed: Uint8Array | null): void {
    'no inline';
    const { context } = this;
    const { peer, tag, size } = entry;
    try {
      context.collectCredit(peer, size);
      if (packed !== null && reaches(packed, size) && context.sendNow(peer, tag, packed, 0, size))
        this.finish(entry, null);
      else this.follow(entry, context.send(peer, tag, entry.payload()));
    } catch (thrown) {
      this.finish(entry, transferFailure(thrown));
    }
  }

  private postReceive(entry: Entry): void {
    'no inline';
    const { context } = this;
    const { peer, tag, size, bytes, staged } = entry;
    entry.isDeferred = false;
    try {
      if (bytes !== null && staged === null) this.follow(entry, context.receive(peer, tag, bytes, BYTE, size));
      else this.follow(entry, context.receive(peer, tag, entry.payload(), null, size));
    } catch (thrown) {
      this.finish(entry, transferFailure(thrown));
    }
  }

  private follow(entry: Entry, operation: Operation<unknown>): void {
    if (operation.settled) return this.settle(entry, operation);
    entry.operation = operation;
    operation.listener = entry;
  }

  private settle(entry: Entry, { error, result }: Operation<unknown>): void {
    entry.operation = null;
    if (!entry.isSend) this.statuses[entry.index] = result as Status;
    this.finish(entry, error);
  }

  private finish(entry: Entry, error: RankwireError | null): void {
    entry.error = error;
    this.firstError ??= error;
    this.order[this.finished++] = entry.index;
    this.onFinished?.();
  }
}

/** False if the data is gone, which the general way reports. */
function stage({ staged, bytes, size }: Entry): boolean {
  try {
    staged!.read(0, bytes!, 0, size);
    return true;
  } catch {
    return false;
  }
}

/** Whether each receive can take the short way, and no message could match two of them. */
function mayTakeInAnyOrder(receives: readonly Entry[]): boolean {
  const tagsByPeer = new Map<number, Set<number>>();
  for (const { peer, tag, bytes } of receives) {
    const tags = tagsByPeer.get(peer) ?? new Set();
    const overlaps = tags.has(tag) || tags.has(ANY_TAG) || (tag === ANY_TAG && tags.size > 0);
    if (bytes === null || peer === ANY_SOURCE || overlaps) return false;
    tagsByPeer.set(peer, tags.add(tag));
  }
  return true;
}
