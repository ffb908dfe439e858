import type { Reducer } from '../../../framework/contracts/collectives';
import { WasmMemory } from '../../../framework/platform/wasm-memory';
import { vectorInstructions } from './vector-instructions';

/** Combines `length` bytes of its memory, and up to 15 more. The first three are offsets. */
export type VectorKernel = (target: number, left: number, right: number, length: number) => void;

interface KernelTable {
  get(index: number): VectorKernel;
}

let instructions: ReturnType<typeof vectorInstructions> | undefined;

/** A memory with the vector kernels that work on it. Other modules can import their table as `kernels`. */
export class VectorUnit extends WasmMemory {
  private readonly kernels: KernelTable;

  /** Also throws where there are no vector instructions. */
  constructor(bytes: number) {
    super(bytes);
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build makes it
    this.kernels = this.instantiate<{ kernels: KernelTable }>(require('./kernels.wasm')).kernels;
    this.unit.kernels = this.kernels;
  }

  /** The place of a reducer's kernel in the table, or -1 if there is no such instruction. */
  static indexOf({ op, element }: Pick<Reducer, 'op' | 'element'>): number {
    instructions ??= vectorInstructions();
    return instructions.findIndex((each) => each.op === op && each.element === element);
  }

  kernelAt(index: number): VectorKernel {
    return this.kernels.get(index);
  }
}
