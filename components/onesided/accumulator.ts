import { invalidArgument } from '../../framework/arguments';
import type { Collectives, Reducer } from '../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName, type Payload } from '../../framework/contracts/memory';
import { ACCUMULATE_OPS, type AccumulateOp } from '../../framework/contracts/onesided';
import { toAlignment } from '../../framework/memory/alignment';
import { copyBytes } from '../../framework/memory/bytes';
import { MAPPED_BYTES, WORD_BYTES, WordSwapper } from './word-swapper';

const ELEMENTS = Object.keys(ELEMENT_ARRAYS) as ElementName[];
/** Integers of each size, by which elements are compared bit for bit. */
const BITS: Record<number, new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView> = {
  1: Int8Array,
  2: Int16Array,
  4: Int32Array,
  8: BigInt64Array,
};
const FLOAT_OPS: readonly AccumulateOp[] = ACCUMULATE_OPS.filter((op) => op !== 'and' && op !== 'or' && op !== 'xor');
const CHUNK_BYTES = MAPPED_BYTES;
/** A longer accumulate goes in turns, so that timers can run. */
const SHORT_WAY_BYTES = 16 * 1024;
/** From this many elements on, swapping whole words repays mapping them for it. */
const SWAPPER_MINIMUM = 1024;
/** The swapper works out this much ahead, which is wasted if another thread changes a word of it meanwhile. */
const SNAPSHOT_BYTES = 16 * 1024;

const replace: Reducer['combine'] = (target, targetOffset, _left, _leftOffset, right, rightOffset, length) =>
  copyBytes(target, targetOffset, right, rightOffset, length);

/** Room for a chunk of operands, and for the elements before and after. A runtime's accumulators share it. */
class Scratch {
  readonly operands = new Uint8Array(CHUNK_BYTES);
  readonly before = new Uint8Array(CHUNK_BYTES);
  readonly after = new Uint8Array(CHUNK_BYTES);
  private knownSwapper: WordSwapper | null | undefined;

  get swapper(): WordSwapper | null {
    try {
      if (this.knownSwapper === undefined) this.knownSwapper = new WordSwapper();
    } catch {
      this.knownSwapper = null;
    }
    return this.knownSwapper;
  }
}

/** One operator on one type of element, applied to a window's part. */
export class Accumulator {
  readonly elementSize: number;
  private readonly bitsBefore: Int32Array;
  private readonly bitsAfter: Int32Array;

  constructor(
    /** Names it in a request. */
    readonly code: number,
    readonly op: AccumulateOp,
    element: ElementName,
    readonly combine: Reducer['combine'],
    private readonly scratch: Scratch,
  ) {
    this.elementSize = ELEMENT_ARRAYS[element].BYTES_PER_ELEMENT;
    this.bitsBefore = this.bitsOf(scratch.before, 0, CHUNK_BYTES);
    this.bitsAfter = this.bitsOf(scratch.after, 0, CHUNK_BYTES);
  }

  /** Whether the CPU's atomics can work on memory that starts here. */
  isAligned(bytes: Uint8Array): boolean {
    return bytes.byteOffset % this.elementSize === 0;
  }

  /**
   * Combines `length` bytes of `data` into the part. `isShared` says that other threads may be doing so too. They leave a
   * part that is misaligned or on a device to its owner, whose one thread then needs no atomics.
   */
  apply(part: Payload, offset: number, data: Payload, position: number, length: number, isShared: boolean): void {
    const { operands, before } = this.scratch;
    for (let done = 0; done < length; done += CHUNK_BYTES) {
      const size = Math.min(length - done, CHUNK_BYTES);
      if (data.bytes === null) data.read(position + done, operands, 0, size);
      const from = data.bytes ?? operands;
      const fromOffset = data.bytes === null ? 0 : data.offset + position + done;
      const at = part.offset + offset + done;
      if (part.bytes === null) {
        part.read(offset + done, before, 0, size);
        this.combine(before, 0, before, 0, from, fromOffset, size);
        part.write(offset + done, before, 0, size);
      } else if (isShared && this.isAligned(part.bytes)) this.exchange(part.bytes, at, from, fromOffset, size);
      else this.combine(part.bytes, at, part.bytes, at, from, fromOffset, size);
    }
  }

  /** The short way. False if the data is too long, or does not lie, aligned, within the part. */
  applyNow(part: Uint8Array, offset: number, data: Uint8Array, isShared: boolean): boolean {
    const { length } = data;
    if (length === 0 || length > SHORT_WAY_BYTES || offset + length > part.length) return false;
    if (offset % this.elementSize !== 0 || !this.isAligned(part)) return false;
    if (isShared) this.exchange(part, offset, data, 0, length);
    else this.combine(part, offset, part, offset, data, 0, length);
    return true;
  }

  /**
   * Works out a chunk from a snapshot, and stores it by compare-and-swap, again where it has changed meanwhile. That
   * serves every operator, and unlike a lock it leaves nothing held by a rank that dies.
   */
  private exchange(part: Uint8Array, offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    const swapper = length >= SWAPPER_MINIMUM * this.elementSize ? this.scratch.swapper : null;
    const mappedAt = swapper?.map(part, offset, length) ?? null;
    if (mappedAt === null) return this.swapElements(part, offset, from, fromOffset, length);
    try {
      this.swapWords(swapper!, mappedAt, from, fromOffset, length);
    } finally {
      swapper!.unmap();
    }
  }

  /** Leaves the ragged ends, and each word that another thread has changed, to `swapElements`. */
  private swapWords({ bytes, swap }: WordSwapper, at: number, from: Uint8Array, fromOffset: number, length: number) {
    const [before, after] = [0, SNAPSHOT_BYTES];
    let done = 0;
    const byElements = (size: number) => {
      if (size > 0) this.swapElements(bytes, at + done, from, fromOffset + done, size);
      done += size;
    };
    byElements(toAlignment(at, WORD_BYTES));
    const tail = (length - done) % WORD_BYTES;
    while (done < length - tail) {
      const size = Math.min(length - tail - done, SNAPSHOT_BYTES);
      copyBytes(bytes, before, bytes, at + done, size);
      this.combine(bytes, after, bytes, before, from, fromOffset + done, size);
      const stored = swap(at + done, before, after, size);
      done += stored;
      if (stored < size) byElements(WORD_BYTES);
    }
    byElements(tail);
  }

  private swapElements(part: Uint8Array, offset: number, from: Uint8Array, fromOffset: number, length: number): void {
    const { bitsBefore, bitsAfter, elementSize } = this;
    const { before, after } = this.scratch;
    const bits = this.bitsOf(part, offset, length);
    copyBytes(before, 0, part, offset, length);
    this.combine(after, 0, before, 0, from, fromOffset, length);
    for (let index = 0; index < bits.length;) {
      const expected = bitsBefore[index];
      const found = Atomics.compareExchange(bits, index, expected, bitsAfter[index]);
      if (found === expected) index++;
      else {
        const at = index * elementSize;
        bitsBefore[index] = found;
        this.combine(after, at, before, at, from, fromOffset + at, elementSize);
      }
    }
  }

  /** Typed as one of the four arrays, since values only pass between arrays of the same kind. */
  private bitsOf({ buffer, byteOffset }: Uint8Array, offset: number, length: number): Int32Array {
    return new BITS[this.elementSize](buffer, byteOffset + offset, length / this.elementSize) as Int32Array;
  }
}

/** A runtime's accumulators, each made when first wanted. */
export class Accumulators {
  private readonly byCode = new Map<number, Accumulator>();
  private scratch: Scratch | undefined;

  constructor(private readonly collectives: Pick<Collectives, 'reducerOf'>) {}

  of(op: AccumulateOp, element: ElementName): Accumulator {
    const ops = element.startsWith('Float') ? FLOAT_OPS : ACCUMULATE_OPS;
    if (!ops.includes(op)) throw invalidArgument('op', `one of ${ops.join(', ')} for a ${element}`, op);
    return this.withCode(ACCUMULATE_OPS.indexOf(op) * ELEMENTS.length + ELEMENTS.indexOf(element));
  }

  withCode(code: number): Accumulator {
    const known = this.byCode.get(code);
    if (known) return known;
    const [op, element] = [ACCUMULATE_OPS[Math.floor(code / ELEMENTS.length)], ELEMENTS[code % ELEMENTS.length]];
    if (op === undefined) throw new Error('no such accumulation');
    const reducer = op === 'replace' ? null : this.collectives.reducerOf(op, element);
    const combine = reducer?.combine.bind(reducer) ?? replace;
    const accumulator = new Accumulator(code, op, element, combine, (this.scratch ??= new Scratch()));
    this.byCode.set(code, accumulator);
    return accumulator;
  }
}
