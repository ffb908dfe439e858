import type { Repeatable } from '../contracts/collectives';
import type { Data } from '../contracts/memory';
import { nextTurn } from '../progress/event-loop';
import { arrayTypeOf, type ReduceOptions } from './collective-arguments';
import { isPlain } from './point-to-point';

interface Reduction {
  readonly data: Uint8Array;
  readonly into: Uint8Array;
  readonly bytes: number;
  readonly op: string;
  readonly root: number | null;
  readonly operation: Repeatable;
}

const CAPACITY = 4;
/** Longer calls would gain nothing. */
const LARGEST_ARRAY = 8192;

/**
 * A communicator's latest small reductions. Checking and preparing one takes longer than its messages do, and a loop
 * makes the same few again and again: this is MPI's persistent collective, without the program having to ask.
 */
export class RecentReductions {
  private readonly entries: Reduction[] = [];
  private nextSlot = 0;

  /** `root` is null for an allreduce. */
  find(data: Data, options: Partial<ReduceOptions>, root: number | null): Repeatable | null {
    const { entries } = this;
    const { into = data, op } = options;
    for (let slot = 0; slot < entries.length; slot++) {
      const entry = entries[slot];
      if (entry.data !== data || entry.into !== into || entry.op !== op || entry.root !== root) continue;
      const intact = entry.data.byteLength === entry.bytes && entry.into.byteLength === entry.bytes;
      if (intact && entry.operation.canRepeat && isPlain(options.type, options.count, options.base))
        return entry.operation;
    }
    return null;
  }

  remember(data: Data, options: Partial<ReduceOptions>, root: number | null, operation: Repeatable): void {
    const { into = data, op } = options;
    if (
      typeof op !== 'string' ||
      !isPlain(options.type, options.count, options.base) ||
      !isSmallArray(data) ||
      !isSmallArray(into)
    )
      return;
    // Remembering keeps the arrays alive, so it lasts only until the event loop next turns.
    if (this.entries.length === 0) void nextTurn().then(() => (this.entries.length = this.nextSlot = 0));
    this.entries[this.nextSlot] = { data, into, bytes: data.byteLength, op, root, operation };
    this.nextSlot = (this.nextSlot + 1) % CAPACITY;
  }
}

function isSmallArray(data: Data | null): data is Uint8Array {
  return ArrayBuffer.isView(data) && arrayTypeOf(data) !== undefined && data.byteLength <= LARGEST_ARRAY;
}
