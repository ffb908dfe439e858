import type { ReduceOpName, Reducer } from '../../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName } from '../../../framework/contracts/memory';
import { addressSpaceLimit } from '../../../framework/platform/libc';

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: { run: VectorKernel } };
};

/** Combines `length` bytes of its memory, and up to 15 more. The first three are offsets. */
export type VectorKernel = (target: number, left: number, right: number, length: number) => void;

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

const WASM_PAGE = 2 ** 16;
const [LANE_BYTES, UNROLLED] = [16, 4];

/** A WebAssembly memory, which is all that vector instructions can reach. It never moves, and is aligned to a page. */
export class VectorMemory {
  readonly buffer: ArrayBuffer;
  private readonly memory: object;
  private readonly kernels = new Map<string, VectorKernel | null>();

  private constructor(bytes: number) {
    const pages = Math.ceil(bytes / WASM_PAGE);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.memory = memory;
    this.buffer = memory.buffer;
  }

  /** Null where there is no WebAssembly, or no address space for its memory. */
  static open(bytes: number): VectorMemory | null {
    // V8 reserves 10 GiB round even the smallest memory, which under `ulimit -v` the program would then lack.
    if (addressSpaceLimit() < Infinity) return null;
    try {
      return new VectorMemory(bytes);
    } catch {
      return null;
    }
  }

  /** Null if there is no such instruction, or this processor has no vectors. */
  kernelOf({ op, element }: Pick<Reducer, 'op' | 'element'>): VectorKernel | null {
    const opcode = typeof op === 'string' ? OPCODES[element][op] : undefined;
    if (opcode === undefined) return null;
    const key = `${element} ${opcode}`;
    if (!this.kernels.has(key)) this.kernels.set(key, this.compile(opcode, element));
    return this.kernels.get(key)!;
  }

  private compile(opcode: number, element: ElementName): VectorKernel | null {
    try {
      const module = new WebAssembly.Module(moduleOf(bodyOf(opcode, element)));
      return new WebAssembly.Instance(module, { unit: { memory: this.memory } }).exports.run;
    } catch {
      return null;
    }
  }
}

// The rest spells out WebAssembly's binary format.
const leb128 = (value: number): number[] => (value < 64 ? [value] : [(value & 0x7f) | 0x80, ...leb128(value >> 7)]);
const sized = (bytes: number[]) => [...leb128(bytes.length), ...bytes];
const name = (text: string) => sized([...Buffer.from(text)]);
const vector = (opcode: number) => (opcode < 0x80 ? [0xfd, opcode] : [0xfd, opcode, 1]);

const [BLOCK, LOOP, END, BRANCH, BRANCH_IF, GET, SET, TEE] = [2, 3, 0x0b, 0x0c, 0x0d, 0x20, 0x21, 0x22];
const [I32_CONST, I32_LESS, I32_ADD, I32_SUBTRACT] = [0x41, 0x48, 0x6a, 0x6b];
const [LOAD, STORE, CONSTANT, SELECT] = [0x00, 0x0b, 0x0c, 0x52];
const [I32, V128, NO_RESULT] = [0x7f, 0x7b, 0x40];
const [TARGET, LEFT, RIGHT, LENGTH, VALUE] = [0, 1, 2, 3, 4];

function bodyOf(opcode: number, element: ElementName): number[] {
  const access = (kind: number, lane: number) => [...vector(kind), 0, ...leb128(lane * LANE_BYTES)];
  const combine = (lane: number) => [
    ...[GET, TARGET, GET, LEFT, ...access(LOAD, lane), GET, RIGHT, ...access(LOAD, lane), ...vector(opcode)],
    ...oneNaN(element),
    ...access(STORE, lane),
  ];
  /** Combines so many lanes at a turn, while at least `least` bytes are left. */
  const loop = (lanes: number, least: number) => {
    const move = (local: number, how: number) => [
      GET,
      local,
      I32_CONST,
      ...leb128(lanes * LANE_BYTES),
      how,
      SET,
      local,
    ];
    return [
      ...[BLOCK, NO_RESULT, LOOP, NO_RESULT, GET, LENGTH, I32_CONST, ...leb128(least), I32_LESS, BRANCH_IF, 1],
      ...Array.from({ length: lanes }, (_, lane) => combine(lane)).flat(),
      ...[TARGET, LEFT, RIGHT].flatMap((local) => move(local, I32_ADD)),
      ...[...move(LENGTH, I32_SUBTRACT), BRANCH, 0, END, END],
    ];
  };
  return [...loop(UNROLLED, UNROLLED * LANE_BYTES), ...loop(1, 1)];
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
  const types = section(1, [0x60, 4, I32, I32, I32, I32, 0]);
  const imports = section(2, [...name('unit'), ...name('memory'), 2, 0, 1]);
  const functions = section(3, [0]);
  const exported = section(7, [...name('run'), 0, 0]);
  const code = section(10, sized([1, 1, V128, ...body, END]));
  return Uint8Array.from([header, types, imports, functions, exported, code].flat());
}
