import { addressSpaceLimit } from './libc';

declare const WebAssembly: {
  Memory: new (limits: { initial: number; maximum: number }) => { buffer: ArrayBuffer };
  Module: new (code: Uint8Array) => object;
  Instance: new (module: object, imports: object) => { exports: unknown };
};

export const WASM_PAGE_BYTES = 2 ** 16;

/** Compiled code holds no state, so all the runtimes of a thread share it. */
const modules = new Map<Uint8Array, object>();

/** A WebAssembly memory, which is all that WebAssembly code can reach. */
export class WasmMemory {
  /** It never moves, and is aligned to a page. */
  readonly buffer: ArrayBuffer;
  /** What a module can import from `unit`. */
  protected readonly unit: Record<string, object>;

  /** Throws where there is no WebAssembly, or no address space. */
  constructor(bytes: number) {
    // V8 reserves 10 GiB round even the smallest memory, which the program would then lack.
    if (addressSpaceLimit() < Infinity) throw new Error('the address space is limited');
    const pages = Math.ceil(bytes / WASM_PAGE_BYTES);
    const memory = new WebAssembly.Memory({ initial: pages, maximum: pages });
    this.unit = { memory };
    this.buffer = memory.buffer;
  }

  /** Gives the exports of a module that imports from `unit` and `host`. */
  instantiate<Exports>(code: Uint8Array, host?: object): Exports {
    if (!modules.has(code)) modules.set(code, new WebAssembly.Module(code));
    return new WebAssembly.Instance(modules.get(code)!, { unit: this.unit, host }).exports as Exports;
  }
}
