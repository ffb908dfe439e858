import type { CopyDirection, Device } from '../../../framework/contracts/accelerator';
import type { Placement } from '../../../framework/datatype';
import { bufferGone, copyBytes } from '../../../framework/memory/bytes';
import type { DeviceAllocation, DeviceRange } from '../../../framework/memory/device-buffer';
import type { Block } from '../../../framework/platform/block';
import { patchesOf, splitIntoRuns, type Patch, type Stretch } from './device-patches';

/** Up to this many patches are each given a driver call, however small they are. */
const FEW_PATCHES = 32;
/** Among more, a patch earns a call of its own by its rows or its bytes. */
const [TALL_ROWS, LARGE_BYTES] = [8, 16 * 1024];
/** Staging a span takes up to two calls. */
const FEW_RUNS = 2;

const earnsCall = ({ width, height }: Patch) => height >= TALL_ROWS || width * height >= LARGE_BYTES;

/** A layout in device memory. It queues the copies between any range of its packed stream and contiguous memory. */
export class DeviceLayout {
  readonly allocation: DeviceAllocation;
  readonly device: Device;

  constructor(
    readonly range: DeviceRange,
    readonly placement: Placement,
  ) {
    this.allocation = range.lease.allocation;
    this.device = this.allocation.device;
  }

  /** Of a byte of the packed stream, if the layout is contiguous. */
  addressAt(position: number): number {
    return this.range.address + this.placement.origin + position;
  }

  checkIntact(): void {
    if (!this.range.lease.live) throw bufferGone();
  }

  /** To or from the start of `packed`. `scratch` gives more pinned memory, which is only touched with the queue idle. */
  stage(direction: 'h2d' | 'd2h', stretches: readonly Stretch[], packed: Block, scratch: () => Block): void {
    this.checkIntact();
    const packing = direction === 'd2h';
    const patches = patchesOf(this.placement, stretches, this.device.maxPitch);
    // Writing a span back would undo whatever a network GPU put in its gaps meanwhile.
    const direct = patches.length <= FEW_PATCHES || (!packing && this.allocation.exposures > 0);
    const runs: Patch[] = [];
    for (const patch of patches) {
      if (direct || earnsCall(patch)) this.copyPatch(direction, packing, patch, packed.address);
      else splitIntoRuns(patch, runs);
    }
    if (runs.length > 0) this.stageRuns(direction, runs, packed, scratch());
  }

  /** To or from another allocation on the same device. Returns false, having done nothing, if it is too irregular. */
  copyOnDevice(packing: boolean, position: number, length: number, packedAddress: number): boolean {
    const patches = patchesOf(this.placement, [{ position, length }], this.device.maxPitch);
    if (patches.length > FEW_PATCHES && !patches.every(earnsCall)) return false;
    for (const patch of patches) this.copyPatch('d2d', packing, patch, packedAddress);
    return true;
  }

  private copyPatch(direction: CopyDirection, packing: boolean, patch: Patch, packedAddress: number): void {
    const { width, height, pitch, packedPitch } = patch;
    const [data, packed] = [this.range.address + patch.offset, packedAddress + patch.at];
    const [to, toPitch, from, fromPitch] = packing
      ? [packed, packedPitch, data, pitch]
      : [data, pitch, packed, packedPitch];
    if (height === 1) this.device.copy(direction, to, from, width);
    else this.device.copyRows(direction, { to, toPitch, from, fromPitch, width, height });
  }

  /** Runs that make no rows go in bulk: as many at once as lie within a span that `scratch` can hold. */
  private stageRuns(direction: 'h2d' | 'd2h', runs: Patch[], packed: Block, scratch: Block): void {
    const packing = direction === 'd2h';
    runs.sort((a, b) => a.offset - b.offset);
    for (let first = 0, next = 1; first < runs.length; first = next++) {
      const start = runs[first].offset;
      while (next < runs.length && runs[next].offset + runs[next].width - start <= scratch.bytes.length) next++;
      const batch = runs.slice(first, next);
      if (batch.length > FEW_RUNS) this.stageSpan(packing, batch, packed.bytes, scratch);
      else for (const run of batch) this.copyPatch(direction, packing, run, packed.address);
    }
  }

  /** Unpacking writes the gaps back as they were just read. No other copy of ours can come between the two. */
  private stageSpan(packing: boolean, runs: readonly Patch[], packed: Uint8Array, scratch: Block): void {
    const start = runs[0].offset;
    const length = runs.reduce((end, { offset, width }) => Math.max(end, offset + width), start) - start;
    this.device.copy('d2h', scratch.address, this.range.address + start, length);
    this.device.synchronize();
    for (const { offset, at, width } of runs) {
      if (packing) copyBytes(packed, at, scratch.bytes, offset - start, width);
      else copyBytes(scratch.bytes, offset - start, packed, at, width);
    }
    if (!packing) this.device.copy('h2d', this.range.address + start, scratch.address, length);
  }
}
