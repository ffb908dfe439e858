import type { Reducer } from '../../../framework/contracts/collectives';
import { addressSpaceLimit } from '../../../framework/platform/libc';
import { vectorInstructions } from './vector-instructions';

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: unknown };
};

/** Combines `length` bytes of its memory, and up to 15 more. The first three are offsets. */
export type VectorKernel = (target: number, left: number, right: number, length: number) => void;

interface KernelTable {
  get(index: number): VectorKernel;
}

const WASM_PAGE = 2 ** 16;

/** Compiled code holds no state, so all the runtimes of a thread share it. */
const modules = new Map<Uint8Array, object>();
let kernelNames: string[] | undefined;

/** A WebAssembly memory, which is all that vector instructions can reach, and the kernels that work on it. */
export class VectorUnit {
  /** It never moves, and is aligned to a page. */
  readonly buffer: ArrayBuffer;
  private readonly memory: object;
  private readonly kernels?: KernelTable;

  /** Throws where there is no WebAssembly, no vector instructions, or no address space. */
  constructor(bytes: number) {
    // V8 reserves 10 GiB round even the smallest memory, which the program would then lack.
    if (addressSpaceLimit() < Infinity) throw new Error('the address space is limited');
    const pages = Math.ceil(bytes / WASM_PAGE);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.memory = memory;
    this.buffer = memory.buffer;
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- the build makes it
    this.kernels = this.instantiate<{ kernels: KernelTable }>(require('./kernels.wasm')).kernels;
  }

  /** The place of a reducer's kernel in the table, or -1 if there is no such instruction. */
  static indexOf({ op, element }: Pick<Reducer, 'op' | 'element'>): number {
    kernelNames ??= vectorInstructions().map((each) => each.op + each.element);
    return typeof op === 'string' ? kernelNames.indexOf(op + element) : -1;
  }

  kernelAt(index: number): VectorKernel {
    return this.kernels!.get(index);
  }

  /** Gives the exports of a module that imports `memory` and the table `kernels` from `unit`, and the rest from `host`. */
  instantiate<Exports>(code: Uint8Array, host?: object): Exports {
    if (!modules.has(code)) modules.set(code, new WebAssembly.Module(code));
    const unit = { memory: this.memory, kernels: this.kernels };
    return new WebAssembly.Instance(modules.get(code)!, { unit, host }).exports as Exports;
  }
}
