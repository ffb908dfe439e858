import type { Device, Fence } from '../../../framework/contracts/accelerator';
import { copyBytes } from '../../../framework/memory/bytes';
import { Block } from '../../../framework/platform/block';
import type { DeviceLayout } from './device-layout';
import type { Stretch } from './device-patches';

/** Reading ahead starts here and doubles, so that the first fragment leaves early. */
const FIRST_FETCH_BYTES = 64 * 1024;

/** Pinned memory that the host may touch once its fence has passed. A fetch leaves the stream from `start` on in it. */
class Chunk {
  start = 0;
  length = 0;
  fence: Fence | null = null;

  constructor(readonly block: Block) {}

  get end(): number {
    return this.start + this.length;
  }

  holds(position: number): boolean {
    return position >= this.start && position < this.end;
  }

  wait(): void {
    const { fence } = this;
    this.fence = null;
    fence?.wait();
  }
}

/** Turns small reads or writes into bulk copies: the host works on one chunk while the device copies the other. */
export class Stage {
  private front: Chunk;
  private back: Chunk;
  /** What the front chunk holds for the device, in ascending order, so that no two overlap. */
  private written: Stretch[] = [];
  private writing = false;
  private fetchBytes = FIRST_FETCH_BYTES;

  constructor(
    private readonly device: Device,
    private readonly chunkBytes: number,
    private readonly scratch: () => Block,
  ) {
    const address = device.allocateStaging(2 * chunkBytes);
    this.front = new Chunk(Block.at(address, chunkBytes));
    this.back = new Chunk(Block.at(address + chunkBytes, chunkBytes));
  }

  read(layout: DeviceLayout, position: number, into: Uint8Array, intoOffset: number, length: number): void {
    if (this.writing) this.settle(layout);
    for (let done = 0; done < length;) {
      const next = position + done;
      if (!this.front.holds(next)) this.advance(layout, next, length - done);
      const { block, start, end } = this.front;
      const count = Math.min(length - done, end - next);
      copyBytes(into, intoOffset + done, block.bytes, next - start, count);
      done += count;
    }
  }

  write(layout: DeviceLayout, position: number, from: Uint8Array, fromOffset: number, length: number): void {
    if (!this.writing) this.settle(layout);
    this.writing = true;
    for (let done = 0; done < length;) {
      const next = position + done;
      const last = this.written.at(-1);
      const gap = last ? next - (last.position + last.length) : Infinity;
      if (gap < 0) this.flush(layout);
      const { front } = this;
      front.wait();
      const count = Math.min(length - done, this.chunkBytes - front.length);
      copyBytes(front.block.bytes, front.length, from, fromOffset + done, count);
      if (gap === 0) last!.length += count;
      else this.written.push({ position: next, length: count });
      front.length += count;
      done += count;
      if (front.length === this.chunkBytes) this.flush(layout);
    }
  }

  /** Completes what was written and forgets what was read, even if it throws. */
  settle(layout: DeviceLayout): void {
    try {
      if (this.writing) this.flush(layout);
    } finally {
      this.writing = false;
      this.fetchBytes = FIRST_FETCH_BYTES;
      this.front.start = this.front.length = this.back.length = 0;
      try {
        this.front.wait();
      } finally {
        this.back.wait();
      }
    }
  }

  private advance(layout: DeviceLayout, position: number, wanted: number): void {
    const streaming = position === this.front.end;
    if (this.back.holds(position)) this.swap();
    else this.fetch(layout, this.front, position, wanted);
    if (streaming && this.front.end < layout.placement.size) this.fetch(layout, this.back, this.front.end, wanted);
    this.front.wait();
  }

  private fetch(layout: DeviceLayout, chunk: Chunk, position: number, wanted: number): void {
    const length = Math.min(Math.max(this.fetchBytes, wanted), this.chunkBytes, layout.placement.size - position);
    this.fetchBytes = 2 * length;
    chunk.length = 0;
    chunk.wait();
    this.queue(layout, 'd2h', chunk, [{ position, length }]);
    chunk.start = position;
    chunk.length = length;
  }

  private flush(layout: DeviceLayout): void {
    const { front, written } = this;
    if (written.length === 0) return;
    this.written = [];
    front.length = 0;
    this.swap();
    this.queue(layout, 'h2d', front, written);
  }

  private queue(layout: DeviceLayout, direction: 'h2d' | 'd2h', chunk: Chunk, stretches: readonly Stretch[]): void {
    try {
      layout.stage(direction, stretches, chunk.block, this.scratch);
    } finally {
      // After a failure too, since some of the copies may be in the queue.
      chunk.fence = this.device.fence();
    }
  }

  private swap(): void {
    [this.front, this.back] = [this.back, this.front];
  }
}

export interface Borrower {
  /** Settles the stage and gives it back, without throwing. */
  returnStage(): void;
}

/** A device's stages. When all are lent, the oldest loan is called in, so pinned memory is bounded and no one waits. */
export class StagePool {
  private readonly idle: Stage[] = [];
  private readonly borrowers = new Set<Borrower>();
  private scratch: Block | undefined;

  constructor(
    private readonly device: Device,
    private readonly chunkBytes: number,
    private readonly limit: number,
  ) {}

  lend(borrower: Borrower): Stage {
    if (this.borrowers.size >= this.limit) this.borrowers.values().next().value!.returnStage();
    const stage = this.idle.pop() ?? new Stage(this.device, this.chunkBytes, () => this.scratchBlock());
    this.borrowers.add(borrower);
    return stage;
  }

  takeBack(borrower: Borrower, stage: Stage): void {
    this.borrowers.delete(borrower);
    this.idle.push(stage);
  }

  recallAll(): void {
    for (const borrower of this.borrowers) borrower.returnStage();
  }

  private scratchBlock(): Block {
    const bytes = 2 * this.chunkBytes;
    return (this.scratch ??= Block.at(this.device.allocateStaging(bytes), bytes));
  }
}
