import type { CollectiveGroup, DirectWait } from '../../../framework/contracts/algorithms';
import type { Reducer } from '../../../framework/contracts/collectives';
import type { TypedArray } from '../../../framework/contracts/memory';
import { mapBlank } from '../../../framework/platform/address-pool';
import { addressOf } from '../../../framework/platform/block';
import { mapShared, type Mapping } from '../../../framework/platform/mapping';
import { claimMapping } from '../../../framework/platform/mapping-budget';
import { mismatch } from '../base/signature';
import { VectorUnit } from '../base/vector-unit';
import { layoutOf, PART_BYTES } from './layout';

type Flag = 0 | 1;

/** What rounds.wat.ts exports. Places are offsets into the segment. */
export interface Rounds {
  /** Begins a round with slots of up to `HALF_BYTES`, and returns this rank's. On 0, call it again once `isReady`. */
  reserve(bytes: number, spins: number): number;
  slotOf(rank: number): number;
  /**
   * Says that this rank has written so many bytes of its slot, and is done with all earlier rounds. `isReady` then waits
   * for the ranks from `first` up to `end`. `isMutual` means that every rank waits for every other.
   */
  post(stamp: number, written: number, first: number, end: number, isMutual: Flag): void;
  isReady(spins: number): Flag;
  /** Reduces `length` bytes of every rank's slot, from `skip` on. */
  fold(kernel: number, target: number, skip: number, length: number): void;
  /** Must follow the last round of a call that `oneRound` does not make. */
  endCall(): void;
  /**
   * A whole call: posts the inbox, and fills the outbox with `length` bytes from `skip` on of each awaited rank's slot,
   * end to end or reduced. On 0, call it again once `isReady`.
   */
  oneRound(
    this: void,
    stamp: number,
    spins: number,
    bytes: number,
    written: number,
    first: number,
    end: number,
    isMutual: Flag,
    skip: number,
    length: number,
    kernel: number,
  ): Flag;
  requestWakeUp(): void;
  abandon(): void;
  readonly awaited: { readonly value: number };
  readonly isDeclined: { readonly value: number };
  readonly rounds: { readonly value: number };
  readonly bytesWritten: { readonly value: number };
}

/** Throws if the array is gone. */
export function bytesAt(array: TypedArray, offset: number, length: number): Uint8Array {
  'no inline';
  return new Uint8Array(array.buffer, array.byteOffset + offset, length);
}

/** A communicator's memory file, mapped over a WebAssembly memory, so that vector kernels reduce its slots in place. */
export class Segment implements DirectWait {
  readonly buffer: ArrayBuffer;
  readonly results: number;
  readonly ownPart: number;
  readonly rounds: Rounds;
  /** That of the call under way, for when it has no vector kernel. */
  reducer: Reducer | null = null;
  /** Set by a call of one round, whose input is in the inbox, and cleared by a chunked one. */
  hasTakenInput = false;
  private readonly bytes: Uint8Array;
  private readonly mapping: Mapping;

  constructor(
    readonly group: CollectiveGroup,
    fd: number,
  ) {
    const { rank, size } = group;
    const layout = layoutOf(size);
    const unit = new VectorUnit(layout.bytes);
    const bytes = new Uint8Array(unit.buffer);
    this.buffer = unit.buffer;
    this.bytes = bytes;
    this.results = layout.results;
    this.ownPart = layout.parts + rank * PART_BYTES;
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build makes it
    this.rounds = unit.instantiate(require('./rounds.wasm'), {
      ...layout,
      rank,
      size,
      ownPart: this.ownPart,
      wake: (other: number) => group.wake(other),
      throwMismatch(other: number) {
        throw mismatch(other, rank);
      },
      combine: (target: number, left: number, right: number, length: number) =>
        this.reducer!.combine(bytes, target, bytes, left, bytes, right, length),
    });
    claimMapping();
    this.mapping = mapShared(fd, 0, layout.bytes, addressOf(bytes));
  }

  get awaited(): number {
    return this.rounds.awaited.value;
  }

  get isDeclined(): boolean {
    return this.rounds.isDeclined.value === 1;
  }

  // V8 compiles a call into WebAssembly, or a copy, anew for each place that makes it. So the long calls share these.

  isReady(spins: number): boolean {
    'no inline';
    return this.rounds.isReady(spins) === 1;
  }

  reserve(bytes: number): number {
    'no inline';
    this.hasTakenInput = false;
    return this.rounds.reserve(bytes, 0);
  }

  slotOf(rank: number): number {
    'no inline';
    return this.rounds.slotOf(rank);
  }

  /** Then `isReady` waits for `root` or, with null, for every rank. */
  post(stamp: number, written: number, root: number | null): void {
    'no inline';
    if (root === null) this.rounds.post(stamp, written, 0, this.group.size, 1);
    else this.rounds.post(stamp, written, root, root + 1, 0);
  }

  fold(reducer: Reducer, kernel: number, target: number, skip: number, length: number): void {
    'no inline';
    this.reducer = reducer;
    this.rounds.fold(kernel, target, skip, length);
  }

  /** Returns `length`. */
  copyIn(place: number, from: TypedArray, offset: number, length: number): number {
    'no inline';
    this.bytes.set(bytesAt(from, offset, length), place);
    return length;
  }

  copyOut(into: TypedArray, offset: number, place: number, length: number): void {
    'no inline';
    bytesAt(into, offset, length).set(new Uint8Array(this.buffer, place, length));
  }

  requestWakeUp(): void {
    this.rounds.requestWakeUp();
  }

  abandon(): void {
    this.rounds.abandon();
  }

  /** The addresses are V8's to give back. */
  release(): void {
    mapBlank(this.mapping.buffer.byteLength, this.mapping.address);
  }
}
