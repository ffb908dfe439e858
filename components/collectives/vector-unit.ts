import type { ReduceOpName } from '../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName } from '../../framework/contracts/memory';
import { copyBytes } from '../../framework/memory/bytes';
import { addressSpaceLimit } from '../../framework/platform/libc';

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { run: VectorKernel } };
};

/** Combines the first `length` bytes of the unit's two operands, into the left one. */
export type VectorKernel = (length: number) => void;

type Opcodes = Partial<Record<ReduceOpName, number>>;

const BITWISE = { and: 0x4e, or: 0x50, xor: 0x51 };

/** WebAssembly's 128-bit instructions that give just what the plain kernels do. */
const OPCODES: Record<ElementName, Opcodes> = {
  Int8Array: { ...BITWISE, sum: 0x6e, min: 0x76, max: 0x78 },
  Uint8Array: { ...BITWISE, sum: 0x6e, min: 0x77, max: 0x79 },
  Uint8ClampedArray: { ...BITWISE, sum: 0x70, min: 0x77, max: 0x79 },
  Int16Array: { ...BITWISE, sum: 0x8e, product: 0x95, min: 0x96, max: 0x98 },
  Uint16Array: { ...BITWISE, sum: 0x8e, product: 0x95, min: 0x97, max: 0x99 },
  Int32Array: { ...BITWISE, sum: 0xae, product: 0xb5, min: 0xb6, max: 0xb8 },
  Uint32Array: { ...BITWISE, sum: 0xae, product: 0xb5, min: 0xb7, max: 0xb9 },
  BigInt64Array: { ...BITWISE, sum: 0xce, product: 0xd5 },
  BigUint64Array: { ...BITWISE, sum: 0xce, product: 0xd5 },
  Float32Array: { sum: 0xe4, product: 0xe6, min: 0xe8, max: 0xe9 },
  Float64Array: { sum: 0xf0, product: 0xf2, min: 0xf4, max: 0xf5 },
};
const EQUALS: Partial<Record<ElementName, number>> = { Float32Array: 0x41, Float64Array: 0x47 };

export const VECTOR_BYTES = 16 * 1024;
/** In their pages, the operands lie far from where arrays and rings do: see memory/bytes.ts for why. */
const [LEFT, RIGHT] = [1024, VECTOR_BYTES + 3072];
const [LANE_BYTES, UNROLLED] = [16, 4];

/** WebAssembly reaches only its own memory, so operands are copied in and out. That is still twice as fast as a loop. */
export class VectorUnit {
  private readonly memory = new WebAssembly.Memory({ initial: 1, maximum: 1 });
  private readonly bytes = new Uint8Array(this.memory.buffer);
  private readonly wholeLeft = this.bytes.subarray(LEFT, LEFT + VECTOR_BYTES);

  /** Null where there is no WebAssembly, or no address space for its memory. */
  static open(): VectorUnit | null {
    // V8 reserves 10 GiB round even the smallest memory, which under `ulimit -v` the program would then lack.
    if (addressSpaceLimit() < Infinity) return null;
    try {
      return new VectorUnit();
    } catch {
      return null;
    }
  }

  /** Null if there is no such instruction, or this processor has no vectors. */
  compile(op: ReduceOpName, element: ElementName): VectorKernel | null {
    const opcode = OPCODES[element][op];
    if (opcode === undefined) return null;
    try {
      const module = new WebAssembly.Module(moduleOf(loopOf(opcode, element)));
      return new WebAssembly.Instance(module, { unit: { memory: this.memory } }).exports.run;
    } catch {
      return null;
    }
  }

  load(left: Uint8Array, leftOffset: number, right: Uint8Array, rightOffset: number, length: number): void {
    copyBytes(this.bytes, LEFT, left, leftOffset, length);
    copyBytes(this.bytes, RIGHT, right, rightOffset, length);
  }

  store(target: Uint8Array, targetOffset: number, length: number): void {
    copyBytes(target, targetOffset, this.wholeLeft, 0, length);
  }
}

// The rest spells out WebAssembly's binary format.
const leb128 = (value: number): number[] => (value < 64 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)]);
const sized = (bytes: number[]) => [...leb128(bytes.length), ...bytes];
const name = (text: string) => sized([...Buffer.from(text)]);
const vector = (opcode: number) => (opcode < 0x80 ? [0xfd, opcode] : [0xfd, opcode, 1]);

const [LOOP, END, BRANCH_IF, GET, TEE, I32_CONST, I32_ADD, I32_BELOW] = [3, 0x0b, 0x0d, 0x20, 0x22, 0x41, 0x6a, 0x49];
const [LOAD, STORE, CONSTANT, SELECT] = [0x00, 0x0b, 0x0c, 0x52];
const [I32, V128, NO_RESULT] = [0x7f, 0x7b, 0x40];
const [LENGTH, AT, VALUE] = [0, 1, 2];

/** May run on past `length`, to a whole turn of the loop. */
function loopOf(opcode: number, element: ElementName): number[] {
  const access = (kind: number, offset: number) => [...vector(kind), 0, ...leb128(offset)];
  const load = (offset: number) => [GET, AT, ...access(LOAD, offset)];
  const lanes = Array.from({ length: UNROLLED }, (_, lane) => [
    ...[GET, AT, ...load(LEFT + lane * LANE_BYTES), ...load(RIGHT + lane * LANE_BYTES), ...vector(opcode)],
    ...oneNaN(element),
    ...access(STORE, LEFT + lane * LANE_BYTES),
  ]);
  const advance = [GET, AT, I32_CONST, ...leb128(UNROLLED * LANE_BYTES), I32_ADD, TEE, AT];
  return [LOOP, NO_RESULT, ...lanes.flat(), ...advance, GET, LENGTH, I32_BELOW, BRANCH_IF, 0, END];
}

/** Replaces the NaNs among the values on the stack, as the plain kernels do. */
function oneNaN(element: ElementName): number[] {
  const equals = EQUALS[element];
  if (equals === undefined) return [];
  const nans = new Uint8Array(LANE_BYTES);
  new (ELEMENT_ARRAYS[element] as Float64ArrayConstructor)(nans.buffer).fill(NaN);
  return [TEE, VALUE, ...vector(CONSTANT), ...nans, GET, VALUE, GET, VALUE, ...vector(equals), ...vector(SELECT)];
}

function moduleOf(body: number[]): Uint8Array {
  const section = (id: number, entry: number[]) => [id, ...sized([1, ...entry])];
  const header = [...Buffer.from('\0asm'), 1, 0, 0, 0];
  const types = section(1, [0x60, 1, I32, 0]);
  const imports = section(2, [...name('unit'), ...name('memory'), 2, 1, 1, 1]);
  const functions = section(3, [0]);
  const exported = section(7, [...name('run'), 0, 0]);
  const code = section(10, sized([2, 1, I32, 1, V128, ...body, END]));
  return Uint8Array.from([header, types, imports, functions, exported, code].flat());
}
