import type { CopyDirection } from '../../../framework/contracts/accelerator';
import type { Placement } from '../../../framework/datatype';
import { run } from '../../../framework/datatype/shape';
import { bufferGone, copyBytes } from '../../../framework/memory/bytes';
import type { DeviceAllocation, DeviceRange } from '../../../framework/memory/device-buffer';
import type { Block } from '../../../framework/platform/block';
import { patchesOf, splitIntoRuns, type Patch, type Stretch } from './device-patches';
import type { DeviceQueue } from './device-queue';
import { isThinOrIrregular, LONG_RUN_BYTES, overlapsItself } from './device-runs';
import type { Staged } from './device-stage';

/** Without a kernel, up to this many patches are each given a driver call, however small they are. */
const FEW_PATCHES = 32;
/** Among more, a patch earns a call of its own by its rows or its bytes. */
const TALL_ROWS = 8;

const earnsCall = ({ width, height }: Patch) => height >= TALL_ROWS || width * height >= LONG_RUN_BYTES;

/** A layout in device memory. It queues the copies between any range of its packed stream and contiguous memory. */
export class DeviceLayout implements Staged {
  readonly allocation: DeviceAllocation;
  readonly size: number;
  private readonly isThin: boolean;

  constructor(
    readonly queue: DeviceQueue,
    readonly range: DeviceRange,
    readonly placement: Placement,
  ) {
    this.allocation = range.lease.allocation;
    this.size = placement.size;
    this.isThin = !placement.contiguous && isThinOrIrregular(placement, queue.device.maxPitch);
  }

  get usesKernel(): boolean {
    return this.isThin && this.queue.kernels.canCopyLayouts();
  }

  /** Of a byte of the packed stream, if the layout is contiguous. */
  addressAt(position: number): number {
    return this.range.address + this.placement.origin + position;
  }

  /** `size` contiguous bytes of any memory on the same device. */
  over(range: DeviceRange, size: number): DeviceLayout {
    const placement = { ...this.placement, shape: run(size), count: 1, origin: 0, size, start: 0, end: size };
    return new DeviceLayout(this.queue, range, { ...placement, contiguous: true });
  }

  canCopyOnDevice(packing: boolean): boolean {
    return !this.isThin || this.takesKernel(packing);
  }

  checkIntact(): void {
    if (!this.range.lease.live) throw bufferGone();
  }

  stage(direction: 'h2d' | 'd2h', stretches: readonly Stretch[], packed: Block): void {
    this.checkIntact();
    const packing = direction === 'd2h';
    if (this.takesKernel(packing)) return this.stageByKernel(packing, stretches, packed.address);
    const patches = this.patchesOf(packing, stretches);
    const runs: Patch[] = [];
    for (const patch of patches) {
      if (!packing || patches.length <= FEW_PATCHES || earnsCall(patch))
        this.copyPatch(direction, packing, patch, packed.address);
      else splitIntoRuns(patch, runs);
    }
    if (runs.length > 0) this.gatherOnHost(runs, packed);
  }

  /** To or from another allocation that the device reaches. Returns false, having done nothing, if that would be slow. */
  copyOnDevice(packing: boolean, position: number, length: number, packedAddress: number): boolean {
    this.checkIntact();
    if (this.takesKernel(packing)) {
      this.launch(packing, position, length, packedAddress);
      return true;
    }
    const patches = this.patchesOf(packing, [{ position, length }]);
    if (this.isThin && patches.length > FEW_PATCHES && !patches.every(earnsCall)) return false;
    for (const patch of patches) this.copyPatch('d2d', packing, patch, packedAddress);
    return true;
  }

  private takesKernel(packing: boolean): boolean {
    return this.usesKernel && (packing || !overlapsItself(this.placement));
  }

  private launch(packing: boolean, position: number, length: number, packed: number): void {
    const { shape, type } = this.placement;
    const origin = this.addressAt(0);
    this.queue.kernels.copyLayout({ packing, shape, extent: type.extent, origin, position, packed, length });
  }

  private stageByKernel(packing: boolean, stretches: readonly Stretch[], onHost: number): void {
    const { queue } = this;
    const total = stretches.reduce((sum, { length }) => sum + length, 0);
    if (!packing) queue.copy('h2d', queue.relay, onHost, total);
    let at = 0;
    for (const { position, length } of stretches) {
      this.launch(packing, position, length, queue.relay + at);
      at += length;
    }
    if (packing) queue.copy('d2h', onHost, queue.relay, total);
  }

  /** A layout that lists a byte twice is written run by run, in the order of its stream. */
  private patchesOf(packing: boolean, stretches: readonly Stretch[]): Patch[] {
    const { placement } = this;
    const patches = patchesOf(placement, stretches, this.queue.device.maxPitch);
    if (packing || placement.contiguous || !overlapsItself(placement)) return patches;
    const runs: Patch[] = [];
    for (const patch of patches) splitIntoRuns(patch, runs);
    return runs.sort((a, b) => a.at - b.at);
  }

  private copyPatch(direction: CopyDirection, packing: boolean, patch: Patch, packedAddress: number): void {
    const { width, height, pitch, packedPitch } = patch;
    const [data, packed] = [this.range.address + patch.offset, packedAddress + patch.at];
    const [to, toPitch, from, fromPitch] = packing
      ? [packed, packedPitch, data, pitch]
      : [data, pitch, packed, packedPitch];
    if (height === 1) this.queue.copy(direction, to, from, width);
    else this.queue.copyRows(direction, { to, toPitch, from, fromPitch, width, height });
  }

  /** Fetches as many runs at once as lie within a span that the pinned memory can hold. */
  private gatherOnHost(runs: Patch[], packed: Block): void {
    const { queue } = this;
    const { span } = queue;
    runs.sort((a, b) => a.offset - b.offset);
    for (let first = 0; first < runs.length;) {
      const start = runs[first].offset;
      let next = first + 1;
      while (next < runs.length && runs[next].offset + runs[next].width - start <= span.bytes.length) next++;
      const batch = runs.slice(first, next);
      const end = batch.reduce((most, { offset, width }) => Math.max(most, offset + width), start);
      queue.copy('d2h', span.address, this.range.address + start, end - start);
      queue.device.synchronize();
      for (const { offset, at, width } of batch) copyBytes(packed.bytes, at, span.bytes, offset - start, width);
      first = next;
    }
  }
}
