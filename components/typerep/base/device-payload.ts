import type { MemoryRegion, Payload } from '../../../framework/contracts/memory';
import type { DeviceData, DeviceReducer } from '../../../framework/contracts/typerep';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import { copyOf } from '../../../framework/memory/bytes';
import type { DeviceAllocation, DeviceRange } from '../../../framework/memory/device-buffer';
import { Queue } from '../../../framework/queue';
import type { DeviceLayout } from './device-layout';
import type { DeviceQueue } from './device-queue';
import type { Borrower, Stage } from './device-stage';
import type { Mark, Wait } from './device-timeline';

interface Write {
  position: number;
  bytes: Uint8Array;
}

/** Data on a device, contiguous or not. What is written may stay on the host until `finish`. */
export class DevicePayload implements Payload, DeviceData, Borrower {
  readonly size: number;
  readonly kind: number;
  readonly bytes = null;
  readonly offset = 0;
  readonly device = this;
  readonly allocation: DeviceAllocation;
  private readonly queue: DeviceQueue;
  private stage: Stage | null = null;
  /** A reader is waiting for what the stage is fetching, so only a step that cannot wait may take the stage away. */
  private isAwaited = false;
  /** What came while the device was too busy to take it. */
  private readonly backlog = new Queue<Write>();
  /** What must pass before others may read the data: the work queued before this operation, and its own packing. */
  private readiness: Mark | null = null;
  /** Passes when its latest copy or kernel within the device is done. */
  private copied: Mark | null = null;
  /** Its packed copy, or for a temporary the data itself. Undefined until a packed copy is asked for. */
  private scratch: DeviceRange | null | undefined;
  private isHeld = false;
  private failure: RankwireError | null = null;

  constructor(readonly layout: DeviceLayout) {
    this.size = layout.size;
    this.allocation = layout.allocation;
    this.kind = layout.allocation.kind;
    this.queue = layout.queue;
  }

  get address(): number | null {
    return this.layout.placement.contiguous ? this.layout.addressAt(0) : null;
  }

  checkIntact(): void {
    if (this.failure !== null) throw this.failure;
    this.layout.checkIntact();
  }

  prefetch(): void {
    if (!this.queue.stages.hasRoom) return;
    this.canRead(0, this.size);
    this.isAwaited = false;
  }

  canRead(position: number, length: number): boolean {
    const isReadable = this.attempt(() => {
      this.checkIntact();
      return length === 0 || (this.borrow('never')?.canRead(this.layout, position, length) ?? false);
    });
    this.isAwaited = !isReadable;
    return isReadable;
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    this.isAwaited = false;
    this.writeBacklog('always');
    this.checkIntact();
    if (length > 0) this.borrow('always')!.read(this.layout, position, into, intoOffset, length);
  }

  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    const { backlog, queue } = this;
    const wait = length > queue.backlogRoom ? 'always' : 'briefly';
    const isNext = this.writeBacklog(wait);
    this.checkIntact();
    if (length === 0) return;
    const done = isNext ? this.writeStaged(position, from, fromOffset, length, wait) : 0;
    if (done === length) return;
    backlog.push({ position: position + done, bytes: copyOf(from, fromOffset + done, length - done) });
    queue.backlogRoom -= length - done;
    if (backlog.length === 1) queue.timeline.when(() => this.writeBacklog('never'));
  }

  isReady(wait: Wait = 'never'): boolean {
    return this.attempt(() => {
      this.checkIntact();
      return this.hasPassed((this.readiness ??= this.queue.timeline.mark()), wait);
    });
  }

  deferUntilReady(listener: () => void): boolean {
    if (this.isReady()) return false;
    const { readiness } = this;
    this.queue.timeline.when(() => readiness!.passed, listener);
    return true;
  }

  deferUntilIdle(listener: () => void): boolean {
    if (this.isIdle('never')) return false;
    this.queue.timeline.when(() => this.isIdle('never'), listener);
    return true;
  }

  region(): MemoryRegion | null {
    if (!this.layout.placement.contiguous) return null;
    this.isIdle('always');
    this.isReady('always');
    this.checkIntact();
    const region = this.allocation.describe(this.layout.addressAt(0), this.size);
    this.hold();
    return region;
  }

  packOnDevice(): DeviceRange | null {
    const { layout, queue, size } = this;
    if (layout.placement.contiguous) {
      this.hold();
      return layout.range.lease.live ? { lease: layout.range.lease, address: layout.addressAt(0) } : null;
    }
    if (this.scratch !== undefined) return this.scratch;
    this.attempt(() => {
      this.scratch = queue.scratch.take(size);
      if (this.scratch && this.copyOnDevice(true, 0, size, this.scratch.address)) this.readiness = this.copied;
      else this.returnScratch();
      return true;
    });
    return this.failure === null ? this.scratch! : null;
  }

  copyOnDevice(packing: boolean, position: number, length: number, address: number): boolean {
    this.checkIntact();
    try {
      return this.layout.copyOnDevice(packing, position, length, address);
    } finally {
      // After a failure too, since some of the copies may be in the queue.
      this.copied = this.queue.timeline.mark();
    }
  }

  canCopyOnDevice(packing: boolean): boolean {
    return this.layout.canCopyOnDevice(packing);
  }

  slice(position: number, length: number): DevicePayload {
    const { layout } = this;
    return new DevicePayload(layout.over({ lease: layout.range.lease, address: layout.addressAt(position) }, length));
  }

  temporary(bytes: number): DevicePayload | null {
    const range = this.queue.scratch.take(bytes);
    if (range === null) return null;
    const payload = new DevicePayload(this.layout.over(range, bytes));
    payload.scratch = range;
    return payload;
  }

  canReduce(reducer: DeviceReducer): boolean {
    return this.queue.kernels.canReduce(reducer);
  }

  reduce({ operator, element }: DeviceReducer, left: number, right: number): void {
    this.checkIntact();
    this.queue.kernels.reduce({ operator, element, target: this.address!, left, right, length: this.size });
    this.copied = this.queue.timeline.mark();
  }

  finish(): void {
    this.isIdle('always');
    this.readiness = this.copied = null;
    this.returnScratch();
    this.scratch = undefined;
    if (this.isHeld) this.allocation.exposures--;
    this.isHeld = this.isAwaited = false;
    if (this.failure !== null) throw this.failure;
  }

  yieldStage(wait: Wait): boolean {
    return (wait === 'always' || !this.isAwaited) && this.returnStage(wait);
  }

  private isIdle(wait: Wait): boolean {
    return this.writeBacklog(wait) && this.returnStage(wait) && (!this.copied || this.hasPassed(this.copied, wait));
  }

  private hasPassed(mark: Mark, wait: Wait): boolean {
    const passed = this.queue.timeline.reach(mark, wait);
    this.failure ??= mark.failure;
    return passed;
  }

  private borrow(wait: Wait): Stage | null {
    return (this.stage ??= this.queue.stages.lend(this, wait));
  }

  private returnStage(wait: Wait): boolean {
    const { stage } = this;
    if (stage === null) return true;
    if (!this.attempt(() => stage.drain(this.layout, wait))) return false;
    this.stage = null;
    this.queue.stages.takeBack(this, stage);
    return true;
  }

  private writeStaged(position: number, from: Uint8Array, fromOffset: number, length: number, wait: Wait): number {
    return this.borrow(wait)?.write(this.layout, position, from, fromOffset, length, wait) ?? 0;
  }

  /** True once none is left. After a failure it is dropped. */
  private writeBacklog(wait: Wait): boolean {
    const { backlog, queue } = this;
    for (let next: Write | undefined; (next = backlog.peek()); backlog.shift()) {
      const { position, bytes } = next;
      let done = bytes.length;
      this.attempt(() => {
        this.checkIntact();
        done = this.writeStaged(position, bytes, 0, bytes.length, wait);
        return true;
      });
      queue.backlogRoom += done;
      next.position += done;
      next.bytes = bytes.subarray(done);
      if (done < bytes.length) return false;
    }
    return true;
  }

  /** The caller may be progress or another operation, so a failure counts as done here, and is thrown by a later call. */
  private attempt(step: () => boolean): boolean {
    try {
      return step();
    } catch (error) {
      this.failure ??= asRankwireError(error, 'COMPONENT_FAILED', `accelerator ${this.allocation.accelerator.name}`);
      return true;
    }
  }

  /** `runtime.free` refuses the memory until `finish`. */
  private hold(): void {
    if (!this.isHeld) this.allocation.exposures++;
    this.isHeld = true;
  }

  private returnScratch(): void {
    if (this.scratch) this.queue.scratch.giveBack(this.scratch);
    this.scratch = null;
  }
}
