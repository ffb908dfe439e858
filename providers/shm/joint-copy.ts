import type { Counter } from '../../framework/counters';
import { libc } from '../../framework/platform/libc';
import { clock } from '../../framework/progress/event-loop';
import type { PeerProcess } from './peer-process';
import { NOTE_NUMBERS, type RingWriter } from './ring';

/*
 * Both cores copy a long message. The getter offers the second half to the owner in a note, and copies the first. Then
 * whoever swaps the offer's serial number out of the ring's claim word copies the second, so a busy owner costs nothing.
 */
export const [TAKEN_BACK, COPIED, FAILED] = [0, -1, -2];
/** The owner is at work. Once it is `AWAITED`, it owes the getter a note, whose serial number is `FINISHED`. */
export const [COPYING, AWAITED, FINISHED] = [-3, -4, 0];
/**
 * The places in a note. In ordinary memory the target is an address, and the heap offset -1. In mapped memory it is an
 * offset into the getter's allocation, which the last two locate in its heap.
 */
export const [SERIAL, ID, SOURCE, TARGET, LENGTH, HEAP_OFFSET, ALLOCATION_LENGTH] = [0, 1, 2, 3, 4, 5, 6];
/** The owner starts later, by about the time that this much takes. */
const HEAD_START = 8192;
const PAGE = 4096;
/** The getter waits in place for about as long as the owner's half would have taken it. */
const BYTES_PER_MS = 10e6;
const CLOSING_WAIT_MS = 500;

/** What a stopped owner may still write when it continues. It must never be reused. */
const abandoned = new Set<Uint8Array>();
const note = new Float64Array(NOTE_NUMBERS);
const FINISHED_NOTE = new Float64Array(NOTE_NUMBERS);

export class JointCopy {
  private serial = 0;
  /** Set while an offer is open. */
  private into: Uint8Array | null = null;

  constructor(
    private readonly writer: RingWriter,
    private readonly helped: Counter,
  ) {}

  /** Returns how much is left to this side. If that is less than `length`, `collect` must follow. */
  offer(into: Uint8Array, id: number, source: number, target: number, length: number, heapOffset = -1, room = 0) {
    'no inline';
    const { writer } = this;
    if (this.into !== null || !writer.hasCell()) return length;
    const split = ((length + HEAD_START) >> 1) & -PAGE;
    this.into = into;
    this.serial = (this.serial % 2 ** 30) + 1;
    note[SERIAL] = this.serial;
    note[ID] = id;
    note[SOURCE] = source + split;
    note[TARGET] = target + split;
    note[LENGTH] = length - split;
    note[HEAP_OFFSET] = heapOffset;
    note[ALLOCATION_LENGTH] = room;
    Atomics.store(writer.claim, 0, this.serial);
    writer.writeNote(note);
    return split;
  }

  /** What became of the offered half, of `length` bytes. After `AWAITED`, ask again once a note has come. */
  collect(length: number): number {
    'no inline';
    const { claim } = this.writer;
    let state = Atomics.compareExchange(claim, 0, this.serial, TAKEN_BACK);
    if (state === COPYING) {
      const end = clock() + length / BYTES_PER_MS;
      while (Atomics.load(claim, 0) === COPYING && clock() < end);
      state = Atomics.compareExchange(claim, 0, COPYING, AWAITED);
    }
    if (state === COPYING || state === AWAITED) return AWAITED;
    this.into = null;
    return state === this.serial ? TAKEN_BACK : state;
  }

  /** The owner takes the half that a note offers, unless the getter has taken it back. `finish` must follow. */
  claim(claim: Int32Array, serial: number): boolean {
    return this.writer.hasCell() && Atomics.compareExchange(claim, 0, serial, COPYING) === serial;
  }

  finish(claim: Int32Array, isCopied: boolean): void {
    this.helped.value++;
    if (Atomics.exchange(claim, 0, isCopied ? COPIED : FAILED) === AWAITED) this.writer.writeNote(FINISHED_NOTE);
  }

  close(owner: PeerProcess): void {
    if (this.into === null) return;
    const isWriting = () => Atomics.load(this.writer.claim, 0) === AWAITED && !owner.hasEnded;
    for (const end = clock() + CLOSING_WAIT_MS; isWriting() && clock() < end;) libc.poll(null, 0, 1);
    if (isWriting()) abandoned.add(this.into);
  }
}
