import { copyBytes } from '../../../framework/memory/bytes';
import { Block } from '../../../framework/platform/block';
import type { Stretch } from './device-patches';
import type { Mark, Timeline, Wait } from './device-timeline';

/** Reading ahead starts here and doubles, so that the first fragment leaves early. */
const FIRST_FETCH_BYTES = 64 * 1024;

/** The packed stream of some data on the device. */
export interface Staged {
  readonly size: number;
  /** Whether each piece costs a kernel launch, so that few long ones are best. */
  readonly usesKernel: boolean;
  /** Queues the copies between stretches of the stream and the start of `packed`, where they lie end to end. */
  stage(direction: 'h2d' | 'd2h', stretches: readonly Stretch[], packed: Block): void;
}

/** Pinned memory that the host may touch once its mark has passed. A fetch leaves the stream from `start` on in it. */
class Chunk {
  start = 0;
  length = 0;
  mark: Mark | null = null;

  constructor(
    readonly block: Block,
    private readonly timeline: Timeline,
  ) {}

  get end(): number {
    return this.start + this.length;
  }

  holds(position: number): boolean {
    return position >= this.start && position < this.end;
  }

  /** Throws if its copy failed. */
  isDone(wait: Wait): boolean {
    const { mark } = this;
    if (mark === null) return true;
    if (!this.timeline.reach(mark, wait)) return false;
    this.mark = null;
    if (mark.failure !== null) throw mark.failure;
    return true;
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

  /** `address` is that of two chunks. */
  constructor(
    private readonly timeline: Timeline,
    address: number,
    private readonly chunkBytes: number,
  ) {
    this.front = new Chunk(Block.at(address, chunkBytes), timeline);
    this.back = new Chunk(Block.at(address + chunkBytes, chunkBytes), timeline);
  }

  /** Starts to fetch the range, and says whether it has come. */
  canRead(data: Staged, position: number, length: number): boolean {
    this.seek(data, position, length);
    return this.front.isDone('never') && (position + length <= this.front.end || this.back.isDone('never'));
  }

  read(data: Staged, position: number, into: Uint8Array, intoOffset: number, length: number): void {
    for (let done = 0; done < length;) {
      const next = position + done;
      this.seek(data, next, length - done);
      this.front.isDone('always');
      const { block, start, end } = this.front;
      const count = Math.min(length - done, end - next);
      copyBytes(into, intoOffset + done, block.bytes, next - start, count);
      done += count;
    }
  }

  /** Returns how many of the bytes it took, which is all unless it would have had to wait longer. */
  write(data: Staged, position: number, from: Uint8Array, fromOffset: number, length: number, wait: Wait): number {
    if (!this.writing) this.forget();
    this.writing = true;
    for (let done = 0; done < length;) {
      const next = position + done;
      const last = this.written.at(-1);
      const gap = last ? next - (last.position + last.length) : Infinity;
      if (gap < 0) this.flush(data);
      const { front } = this;
      if (!front.isDone(wait)) return done;
      const count = Math.min(length - done, this.chunkBytes - front.length);
      copyBytes(front.block.bytes, front.length, from, fromOffset + done, count);
      if (gap === 0) last!.length += count;
      else this.written.push({ position: next, length: count });
      front.length += count;
      done += count;
      if (front.length === this.chunkBytes) this.flush(data);
    }
    return length;
  }

  /** Queues what was written, and says whether all of the stage's copies are done. */
  drain(data: Staged, wait: Wait): boolean {
    this.flush(data);
    return this.front.isDone(wait) && this.back.isDone(wait);
  }

  /** Drops what the chunks hold. */
  forget(): void {
    this.writing = false;
    this.written = [];
    this.fetchBytes = FIRST_FETCH_BYTES;
    this.front.start = this.front.length = this.back.length = 0;
  }

  /** Makes the front chunk the one for `position`. A fetch need not wait for a chunk, since the queue runs in order. */
  private seek(data: Staged, position: number, wanted: number): void {
    if (this.writing) {
      this.drain(data, 'always');
      this.forget();
    }
    if (this.front.holds(position)) return;
    const streaming = position === this.front.end;
    if (this.back.holds(position)) this.swap();
    else this.fetch(data, this.front, position, wanted);
    if (streaming && this.front.end < data.size) this.fetch(data, this.back, this.front.end, wanted);
  }

  private fetch(data: Staged, chunk: Chunk, position: number, wanted: number): void {
    const ahead = data.usesKernel ? Infinity : this.fetchBytes;
    const length = Math.min(Math.max(ahead, wanted), this.chunkBytes, data.size - position);
    this.fetchBytes = 2 * length;
    chunk.length = 0;
    this.queue(data, 'd2h', chunk, [{ position, length }]);
    chunk.start = position;
    chunk.length = length;
  }

  private flush(data: Staged): void {
    const { front, written } = this;
    if (written.length === 0) return;
    this.written = [];
    front.length = 0;
    this.swap();
    this.queue(data, 'h2d', front, written);
  }

  private queue(data: Staged, direction: 'h2d' | 'd2h', chunk: Chunk, stretches: readonly Stretch[]): void {
    try {
      data.stage(direction, stretches, chunk.block);
    } finally {
      // After a failure too, since some of the copies may be in the queue.
      chunk.mark = this.timeline.mark();
    }
  }

  private swap(): void {
    [this.front, this.back] = [this.back, this.front];
  }
}

export interface Borrower {
  /** Gives its stage back if it can, and says whether it did. It does not throw. */
  yieldStage(wait: Wait): boolean;
}

/** A device's stages. When all are lent, the oldest loan that can end is called in, so pinned memory is bounded. */
export class StagePool {
  private readonly idle: Stage[] = [];
  private readonly borrowers = new Set<Borrower>();

  constructor(
    private readonly limit: number,
    private readonly createStage: () => Stage,
  ) {}

  get hasRoom(): boolean {
    return this.borrowers.size < this.limit;
  }

  /** Null if it would have to wait longer. */
  lend(borrower: Borrower, wait: Wait): Stage | null {
    if (!this.hasRoom && ![...this.borrowers].some((other) => other.yieldStage(wait))) return null;
    const stage = this.idle.pop() ?? this.createStage();
    this.borrowers.add(borrower);
    return stage;
  }

  takeBack(borrower: Borrower, stage: Stage): void {
    stage.forget();
    this.borrowers.delete(borrower);
    this.idle.push(stage);
  }

  recallAll(): void {
    for (const borrower of this.borrowers) borrower.yieldStage('always');
  }
}
