import type { DeviceBuffer, ElementName, Payload } from '../../framework/contracts/memory';
import type {
  AccumulateCall,
  AccumulateOp,
  AtomicCall,
  OpenWindow,
  TargetLayout,
  Word,
} from '../../framework/contracts/onesided';
import type { Group, Peer } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import type { Direction } from '../../framework/contracts/rma';
import type { AtomicOperation } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import type { View } from '../../framework/memory/views';
import { Latch, settledWith } from '../../framework/progress/latch';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import { postToNic, WindowAtomic } from './atomic';
import type { Barriers } from './barriers';
import { checkWholeElements, checkWord, checkWritable } from './checks';
import { accumulatingMover, Copy, copyingMover, LongCopy, type Mover } from './copy';
import { Epoch } from './epoch';
import type { LocalPart } from './local-part';
import { NicAccumulation } from './nic-accumulation';
import { finishingUnlessPending } from './operation';
import { select, type Selection } from './ranges';
import type { Shared } from './shared';
import { Shortcut } from './shortcut';
import type { PartSummary } from './summary';
import { Target } from './target';
import { WindowTransfer } from './transfer';
import type { Atomic } from './wire';
import { BOTH_WIDTHS, widthOf } from './words';

/** Shortcuts wait for nothing, so they drive progress themselves after this many. Each 2 KiB copied count as one. */
const SHORTCUTS_PER_POLL = 4096;
/** What a call that finishes at once, but not by a shortcut, counts as at least. */
const LONG_WAY_BYTES = 64 * 1024;
/** How many copied bytes take as long as an accumulated one. */
const ACCUMULATE_COST = 64;
const NO_THRESHOLDS = { put: Infinity, get: Infinity };

/** Chooses each operation's way: a shortcut, a copy by this thread, the transport's RDMA, or emulation. */
export class MemberWindow implements OpenWindow {
  readonly local: Uint8Array | DeviceBuffer;
  closed = false;
  /** By rank. One is removed before its memory can be unmapped. */
  private readonly shortcuts: (Shortcut | undefined)[];
  private readonly targets = new Map<number, Target>();
  private readonly views = new Map<number, View>();
  private readonly epoch = new Epoch();
  /** A NIC's atomics are not atomic with the CPU's, so at each width either all members use NICs or none does. */
  private readonly nicWidths: number;
  private untilPoll = SHORTCUTS_PER_POLL;

  constructor(
    private readonly shared: Shared,
    private readonly group: Group,
    private readonly part: LocalPart,
    private readonly parts: readonly PartSummary[],
    private readonly barriers: Barriers,
  ) {
    this.local = part.data;
    this.nicWidths = parts.reduce((widths, { nicWidths }) => widths & nicWidths, BOTH_WIDTHS);
    this.shortcuts = Array.from(parts, () => undefined);
    if (part.bytes !== null) {
      const own = new Shortcut(part.bytes, part.readOnly, ~this.nicWidths, NO_THRESHOLDS, shared.counters, 'local');
      this.shortcuts[group.rank] = own;
    }
    shared.lossListeners.add(this.onLost);
    group.namespace.cleanups.add(this.release);
  }

  sizeAt(rank: number): number {
    return this.parts[rank].size;
  }

  viewAt(rank: number): Uint8Array | null {
    if (rank === this.group.rank) return this.part.bytes && (this.local as Uint8Array);
    // Nothing would stop a store through the array.
    if (this.parts[rank].readOnly) return null;
    const mapped = this.targetAt(rank).attachment?.remote.mapped;
    if (mapped && !this.views.has(rank)) this.views.set(rank, this.shared.views.of(mapped));
    return this.views.get(rank)?.bytes ?? null;
  }

  putNow(rank: number, offset: number, from: Uint8Array): boolean {
    const shortcut = this.shortcuts[rank];
    const { length } = from;
    if (shortcut === undefined || length > shortcut.putLimit || offset + length > shortcut.bytes.length) return false;
    copyBytes(shortcut.bytes, offset, from, 0, length);
    shortcut.puts.value++;
    this.pollNowAndThen(length);
    return true;
  }

  getNow(rank: number, offset: number, into: Uint8Array): boolean {
    const shortcut = this.shortcuts[rank];
    const { length } = into;
    if (shortcut === undefined || length > shortcut.getLimit || offset + length > shortcut.bytes.length) return false;
    copyBytes(into, 0, shortcut.bytes, offset, length);
    shortcut.gets.value++;
    this.pollNowAndThen(length);
    return true;
  }

  accumulateNow(op: AccumulateOp, element: ElementName, rank: number, offset: number, from: Uint8Array): boolean {
    const shortcut = this.shortcuts[rank];
    if (shortcut === undefined || this.nicWidths !== 0 || this.parts[rank].readOnly) return false;
    if (!this.shared.accumulators.of(op, element).applyNow(shortcut.bytes, offset, from, this.isShared(rank)))
      return false;
    shortcut.accumulates.value++;
    this.pollNowAndThen(ACCUMULATE_COST * from.length);
    return true;
  }

  atomicNow(operation: AtomicOperation, rank: number, offset: number, operand: Word, expected: Word): Word | undefined {
    const shortcut = this.shortcuts[rank];
    if (shortcut === undefined) return undefined;
    const previous = shortcut.words.apply(operation, offset, operand, expected);
    if (previous === undefined) return undefined;
    shortcut.atomics.value++;
    this.pollNowAndThen(0);
    return previous;
  }

  transfer(direction: Direction, rank: number, payload: Payload, layout: TargetLayout): Operation {
    return finishingUnlessPending(payload, () => this.startTransfer(direction, rank, payload, layout));
  }

  accumulate(payload: Payload, call: AccumulateCall): Operation {
    return finishingUnlessPending(payload, () => this.startAccumulate(payload, call));
  }

  atomic(call: AtomicCall): Operation<Word> {
    const { operation, rank, offset, operand, expected } = call;
    const width = widthOf(operand);
    checkWritable(whose(rank), this.parts[rank].readOnly);
    checkWord(whose(rank), this.parts[rank].size, offset, width);
    const byNic = (this.nicWidths & width) !== 0;
    if (rank === this.group.rank) {
      const relayed = byNic ? this.relay(call) : null;
      if (relayed !== null) return relayed;
      const applied = settledWith(this.part.atomic(operation, offset, operand, expected));
      this.pollNowAndThen(LONG_WAY_BYTES);
      return applied;
    }
    const target = this.targetAt(rank);
    const { peer, attachment } = target;
    const previous = this.atomicNow(operation, rank, offset, operand, expected);
    if (previous !== undefined) return settledWith(previous);
    if (byNic && attachment === null) {
      throw new RankwireError(
        'TRANSFER_FAILED',
        `transport ${peer.transport.name} cannot reach ${whose(rank)} for an atomic; try onesided_card_atomics = false`,
      );
    }
    const atomic = new WindowAtomic(this.epoch, peer, call);
    (byNic ? target.nicAtomics : target.emulated.atomic).value++;
    if (byNic) postToNic(this.shared.rma, peer, attachment!, atomic);
    else target.requester.addAtomic(target.part.id, atomic, null);
    return atomic;
  }

  flush(rank: number | null): Operation {
    this.pollNowAndThen(0);
    return this.epoch.flush(rank);
  }

  fence(): Operation {
    const isFlushed = this.epoch.isIdle && this.part.bytes !== null;
    const barrier = isFlushed ? this.barriers.now() : null;
    if (barrier?.settled) return barrier;
    return new Procedure('fence of a window', barrier === null ? this.fenceSteps() : waitFor(barrier));
  }

  abandonFence(reason: RankwireError): void {
    this.barriers.abandon(reason);
  }

  close(): Operation {
    return new Procedure('close of a window', this.closeSteps());
  }

  private *fenceSteps(): Steps<void> {
    const failure = yield* this.barriers.after(() => this.flushAll());
    if (failure) throw failure;
  }

  private flushAll(): Operation {
    const flush = this.epoch.flush(null);
    return this.part.bytes === null ? new Procedure('flush of a window', this.afterDevice(flush)) : flush;
  }

  /** Peers reach device memory past its queue, so they must not go on before the work in that is done. */
  private *afterDevice(flush: Operation): Steps<void> {
    const ready = new Latch('the wait for a device');
    if (this.part.access(({ device }) => device!.deferUntilReady(() => ready.succeed()))) yield* waitFor(ready);
    yield* waitFor(flush);
  }

  private *closeSteps(): Steps<void> {
    if (this.closed) return;
    const { namespace } = this.group;
    this.closed = true;
    this.shortcuts.fill(undefined);
    try {
      if (!namespace.closed && !namespace.endedBy) yield* this.barriers.after(() => this.flushAll());
    } finally {
      this.release();
      this.part.free();
      this.barriers.free();
    }
  }

  /** Also runs when the namespace ends, which leaves the part's memory to the program until it closes the window. */
  private readonly release = (): void => {
    this.shortcuts.fill(undefined);
    this.shared.lossListeners.delete(this.onLost);
    this.group.namespace.cleanups.delete(this.release);
    this.part.withdraw();
    for (const view of this.views.values()) view.withdraw();
    this.views.clear();
    const detach = () => {
      for (const { attachment } of this.targets.values()) attachment?.release();
      this.targets.clear();
    };
    // A close that timed out leaves operations that still use their attachments.
    const flush = this.epoch.flush(null);
    if (flush.settled) detach();
    else flush.listener = { onSettled: detach };
  };

  private readonly onLost = (peer: Peer): void => {
    if (peer.namespace !== this.group.namespace) return;
    for (const [rank, target] of this.targets) {
      if (target.peer !== peer) continue;
      this.shortcuts[rank] = undefined;
      this.targets.delete(rank);
      target.attachment?.release();
    }
  };

  private pollNowAndThen(bytes: number): void {
    this.untilPoll -= 1 + (bytes >> 11);
    if (this.untilPoll > 0) return;
    this.untilPoll = SHORTCUTS_PER_POLL;
    this.shared.progress.pollThoroughly();
  }

  private targetAt(rank: number): Target {
    let target = this.targets.get(rank);
    const peer = target?.peer ?? this.group.peerAt(rank);
    if (peer.lost) throw peer.lost;
    if (target) return target;
    target = new Target(this.shared, peer, this.parts[rank]);
    this.targets.set(rank, target);
    const mapped = target.attachment?.remote.mapped;
    if (mapped) {
      const { attributes, counters } = peer.transport;
      const limits = { put: attributes.putLocalRegistrationThreshold, get: attributes.getLocalRegistrationThreshold };
      this.shortcuts[rank] = new Shortcut(mapped, target.part.readOnly, BOTH_WIDTHS, limits, counters, 'mapped');
    }
    return target;
  }

  /** Null if it is done already. */
  private startTransfer(direction: Direction, rank: number, payload: Payload, layout: TargetLayout): Operation | null {
    const { size, readOnly } = this.parts[rank];
    if (direction === 'put') checkWritable(whose(rank), readOnly);
    const selection = select(direction, payload.size, layout, whose(rank), size);
    const target = rank === this.group.rank ? null : this.targetAt(rank);
    const shortcut = this.shortcuts[rank];
    if (target !== null && !shortcut?.takes(direction, selection)) {
      return new WindowTransfer(this.epoch, rank, target, direction, payload, selection.ranges);
    }
    if (shortcut) (direction === 'put' ? shortcut.puts : shortcut.gets).value++;
    return this.copy(copyingMover(this.shared.typerep, direction), rank, payload, selection);
  }

  /** Whoever has the part in memory applies it, with the CPU's atomics wherever two threads might meet. */
  private startAccumulate(payload: Payload, { op, element, rank, layout, blocking }: AccumulateCall): Operation | null {
    const accumulator = this.shared.accumulators.of(op, element);
    const { size, readOnly } = this.parts[rank];
    checkWritable(whose(rank), readOnly);
    const selection = select('put', payload.size, layout, whose(rank), size);
    for (const range of selection.ranges) checkWholeElements(range, accumulator.elementSize);
    const target = rank === this.group.rank ? null : this.targetAt(rank);
    const shortcut = this.shortcuts[rank];
    if ((this.nicWidths & accumulator.elementSize) !== 0 && !element.startsWith('Float') && selection.size > 0) {
      const peer = this.group.peerAt(rank);
      const startAtomic = (atomic: Atomic) => this.atomic({ ...atomic, rank, blocking });
      return new NicAccumulation(this.epoch, rank, peer, payload, selection.ranges, accumulator, startAtomic);
    }
    if (target !== null && !(shortcut && accumulator.isAligned(shortcut.bytes))) {
      return new WindowTransfer(this.epoch, rank, target, 'put', payload, selection.ranges, accumulator);
    }
    if (shortcut) shortcut.accumulates.value++;
    return this.copy(accumulatingMover(accumulator, this.isShared(rank)), rank, payload, {
      ...selection,
      layout: null,
    });
  }

  /** Whether other threads' atomics can reach a part that is in memory here. */
  private isShared(rank: number): boolean {
    return rank !== this.group.rank || this.part.isShared;
  }

  /** On this member's own part, or on one that has a shortcut. Null if it is done already. */
  private copy(mover: Mover, rank: number, payload: Payload, selection: Selection): Operation | null {
    const { typerep, parts, longCopies } = this.shared;
    const mapped = rank === this.group.rank ? null : this.shortcuts[rank]!.bytes;
    const partLayout = selection.layout ?? {};
    const copy = new Copy(mover, payload, selection, (action) => {
      if (mapped !== null) action(typerep.payloadOf('window', mapped, partLayout));
      // A close that timed out may have withdrawn the part between two slices.
      else parts.find(this.part.id, this.group.namespace).access(action, partLayout);
    });
    if (selection.size > mover.sliceBytes || payload.device)
      return longCopies.add(new LongCopy(this.epoch, rank, this.group.peerAt(rank), copy));
    copy.copySlice();
    this.pollNowAndThen(LONG_WAY_BYTES + selection.size);
    return null;
  }

  /** No transport leads from a member's NIC to itself, so another member's NIC stands in. Null if none is left. */
  private relay(call: AtomicCall): Operation<Word> | null {
    const { rank, size } = this.group;
    for (let step = 1; step < size; step++) {
      const peer = this.group.peerAt((rank + step) % size);
      if (peer.lost) continue;
      if (call.blocking) peer.checkBlockable();
      const atomic = new WindowAtomic(this.epoch, peer, call);
      peer.transport.counters.counter('atomics_relayed').value++;
      this.shared.requesterOf(peer).addAtomic(0, atomic, this.part.exposures.get(peer.transport.name)!.descriptor);
      return atomic;
    }
    return null;
  }
}

function whose(rank: number): string {
  return `rank ${rank}'s part of the window`;
}
