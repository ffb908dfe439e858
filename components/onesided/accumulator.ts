import { invalidArgument } from '../../framework/arguments';
import type { Collectives, Reducer } from '../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName, type Payload } from '../../framework/contracts/memory';
import { ACCUMULATE_OPS, type AccumulateOp } from '../../framework/contracts/onesided';
import { copyBytes } from '../../framework/memory/bytes';

const ELEMENTS = Object.keys(ELEMENT_ARRAYS) as ElementName[];
/** Integers of each size, by which elements are compared bit for bit. */
const BITS: Record<number, new (buffer: ArrayBufferLike, byteOffset: number, length: number) => ArrayBufferView> = {
  1: Int8Array,
  2: Int16Array,
  4: Int32Array,
  8: BigInt64Array,
};
const FLOAT_OPS: readonly AccumulateOp[] = ACCUMULATE_OPS.filter((op) => op !== 'and' && op !== 'or' && op !== 'xor');
const CHUNK_BYTES = 16 * 1024;

/** Room for a chunk of operands, and for the elements before and after. A runtime's accumulators share it. */
class Scratch {
  readonly operands = new Uint8Array(CHUNK_BYTES);
  readonly before = new Uint8Array(CHUNK_BYTES);
  readonly after = new Uint8Array(CHUNK_BYTES);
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
    readonly element: ElementName,
    /** Null for `replace`. */
    private readonly reducer: Reducer | null,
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

  /** The short way, for a chunk at most. False if it does not lie, aligned, within the part. */
  applyNow(part: Uint8Array, offset: number, data: Uint8Array): boolean {
    const { length } = data;
    if (length === 0 || length > CHUNK_BYTES || offset + length > part.length) return false;
    if (offset % this.elementSize !== 0 || !this.isAligned(part)) return false;
    this.exchange(part, offset, data, 0, length);
    return true;
  }

  /** As in `Reducer`. */
  combine(
    target: Uint8Array,
    targetOffset: number,
    left: Uint8Array,
    leftOffset: number,
    right: Uint8Array,
    rightOffset: number,
    length: number,
  ): void {
    if (this.reducer === null) copyBytes(target, targetOffset, right, rightOffset, length);
    else this.reducer.combine(target, targetOffset, left, leftOffset, right, rightOffset, length);
  }

  /**
   * Works out a chunk from a snapshot, and stores each element by compare-and-swap, again if it has changed meanwhile.
   * That serves every operator, and unlike a lock it leaves nothing held by a rank that dies.
   */
  private exchange(part: Uint8Array, offset: number, from: Uint8Array, fromOffset: number, length: number): void {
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
    const accumulator = new Accumulator(code, op, element, reducer, (this.scratch ??= new Scratch()));
    this.byCode.set(code, accumulator);
    return accumulator;
  }
}
