/** Bits, so that "is it host memory" is one test against `Host`. */
export const MemoryKind = {
  UnregisteredHost: 1,
  /** From `runtime.alloc`, and since pinned by an accelerator. Only a `MemoryRegion` tells the two host kinds apart. */
  RegisteredHost: 2,
  Host: 3,
  Device: 4,
  Managed: 8,
} as const;

/** Memory on an accelerator, from `runtime.allocDevice` or `runtime.wrapDevice`. */
export interface DeviceBuffer {
  readonly byteLength: number;
  /** The accelerator component that owns it. */
  readonly accelerator: string;
  readonly managed: boolean;
  /** The device address of the first byte, for kernels and other libraries. Throws once the buffer is freed. */
  readonly pointer: bigint;
  /** A view of the same memory. The bounds are in bytes, and must lie within this buffer. */
  subarray(begin?: number, end?: number): DeviceBuffer;
  /**
   * Makes later operations on this buffer's device wait for the work that is now in `stream`, a `CUstream` or
   * `cudaStream_t`. The device does the waiting, and this returns the buffer at once.
   */
  after(stream: bigint | number): DeviceBuffer;
}

export type TypedArray = NodeJS.TypedArray;

/** The typed arrays that take the short way, and that can be reduced. */
export const ELEMENT_ARRAYS = {
  Int8Array,
  Uint8Array,
  Uint8ClampedArray,
  Int16Array,
  Uint16Array,
  Int32Array,
  Uint32Array,
  Float32Array,
  Float64Array,
  BigInt64Array,
  BigUint64Array,
};
export type ElementName = keyof typeof ELEMENT_ARRAYS;

/** What a typed array holds. */
export interface ElementType {
  /** Its place in what `viewsOf` gives. */
  readonly index: number;
  /** An element has `1 << shift` bytes. */
  readonly shift: number;
  readonly View: new (buffer: ArrayBufferLike, byteOffset: number, length: number) => TypedArray;
}

export type HostData = ArrayBufferView | ArrayBufferLike;
export type Data = HostData | DeviceBuffer;

/** The one description of a contiguous range of memory. Addresses are numbers: user space ends far below 2^53. */
export interface MemoryRegion {
  readonly kind: number;
  readonly address: number;
  readonly length: number;
  /**
   * The identity of the allocation, never reused within a runtime. An address is no identity: a freed one comes back.
   * 0 means that the pages can change under the same identity, so no registration of them may be cached.
   */
  readonly bufferId: number;
  readonly allocationAddress: number;
  readonly allocationLength: number;
  /** Where the allocation starts in the runtime's shared heap, or -1 if it is not from `runtime.alloc`. */
  readonly heapOffset: number;
  /** True for a short allocation from `runtime.alloc`, whose page holds others too. A longer one has whole pages. */
  readonly sharesPage?: boolean;
  /** For device memory, whose it is. */
  readonly device?: { readonly accelerator: string; readonly ordinal: number };
}

/**
 * How to use a payload in device memory without blocking. Ask again after each round of progress, which does not sleep
 * for long meanwhile. None of these throws: after a failure they say to go on, and the next step reports it.
 */
export interface DeviceWork {
  /** Starts to fetch the front of the data, if a staging buffer is free. */
  prefetch(): void;
  /** Whether `read` can take the range at once. It starts to fetch it. */
  canRead(position: number, length: number): boolean;
  /** Whether the device has done the work that was queued before the first such call, which `region` waits for. */
  isReady(): boolean;
  /** False if it is ready. Otherwise progress calls `listener` once it is. */
  deferUntilReady(listener: () => void): boolean;
  /** False if `finish` would not wait. Otherwise progress calls `listener` once that is so. */
  deferUntilIdle(listener: () => void): boolean;
}

/** One operation's data as a stream of packed bytes, whatever its layout and wherever it lives. */
export interface Payload {
  readonly size: number;
  /** Worked out once, when the operation is posted. */
  readonly kind: number;
  /** For contiguous host data, the bytes themselves, from `offset` on; otherwise null. */
  readonly bytes: Uint8Array | null;
  readonly offset: number;
  /** Only for device memory. */
  readonly device?: DeviceWork;
  /** Throws `INVALID_ARGUMENT` if the memory was detached, shrunk or freed. `read` and `write` check for themselves. */
  checkIntact(): void;
  read(position: number, into: Uint8Array, intoOffset: number, length: number): void;
  write(position: number, from: Uint8Array, fromOffset: number, length: number): void;
  /** Describes contiguous data for a device or a peer; null if strided. `runtime.free` refuses it until `finish`. */
  region(): MemoryRegion | null;
  /** Ends the operation's use of the memory, waiting for copies under way. Call it once, on failure too. May throw. */
  finish(): void;
}
