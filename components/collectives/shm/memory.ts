import type { Reducer } from '../../../framework/contracts/collectives';
import { mapBlank } from '../../../framework/platform/address-pool';
import { addressOf } from '../../../framework/platform/block';
import { mapShared, unmap, type Mapping } from '../../../framework/platform/mapping';
import { claimMapping } from '../../../framework/platform/mapping-budget';
import { VectorMemory, type VectorKernel } from '../base/vector-memory';

/** A segment's file, mapped over a WebAssembly memory where there can be one, so that vector kernels work in place. */
export class SegmentMemory {
  readonly buffer: ArrayBuffer;
  private readonly vectors: VectorMemory | null;
  private readonly mapping: Mapping;

  constructor(fd: number, bytes: number) {
    claimMapping();
    this.vectors = VectorMemory.open(bytes);
    this.mapping = mapShared(fd, 0, bytes, this.vectors ? addressOf(new Uint8Array(this.vectors.buffer)) : 0);
    this.buffer = (this.vectors ?? this.mapping).buffer;
  }

  kernelOf(reducer: Reducer): VectorKernel {
    const bytes = new Uint8Array(this.buffer);
    return (
      this.vectors?.kernelOf(reducer) ??
      ((target, left, right, length) => reducer.combine(bytes, target, bytes, left, bytes, right, length))
    );
  }

  /** A WebAssembly memory's addresses are V8's to give back. */
  release(): void {
    if (this.vectors) mapBlank(this.mapping.buffer.byteLength, this.mapping.address);
    else unmap(this.mapping);
  }
}
