import type { Direction } from '../../framework/contracts/rma';
import type { Counter, Counters } from '../../framework/counters';
import type { Selection } from './ranges';
import { Words } from './words';

/** A longer copy goes in turns, so that timers can run. */
const MAX_SHORTCUT_BYTES = 2 ** 22;

/** A part that this thread's own loads and stores reach: its own, or one that is mapped here. */
export class Shortcut {
  readonly words: Words;
  readonly putLimit: number;
  readonly getLimit: number;
  readonly puts: Counter;
  readonly gets: Counter;
  readonly accumulates: Counter;
  readonly atomics: Counter;

  constructor(
    readonly bytes: Uint8Array,
    readOnly: boolean,
    atomicWidths: number,
    thresholds: Record<Direction, number>,
    counters: Counters,
    way: 'local' | 'mapped',
  ) {
    this.words = new Words(bytes, readOnly ? 0 : atomicWidths);
    this.putLimit = readOnly ? -1 : Math.min(thresholds.put, MAX_SHORTCUT_BYTES) | 0;
    this.getLimit = Math.min(thresholds.get, MAX_SHORTCUT_BYTES) | 0;
    this.puts = counters.counter(`puts_${way}`);
    this.gets = counters.counter(`gets_${way}`);
    this.accumulates = counters.counter(`accumulates_${way}`);
    this.atomics = counters.counter(`atomics_${way}`);
  }

  /** Scattered bytes are copied here at any size, which beats a transfer for each range, unless a threshold forbids it. */
  takes(direction: Direction, { size, scattered }: Selection): boolean {
    const limit = direction === 'put' ? this.putLimit : this.getLimit;
    return size <= limit || (scattered && limit === MAX_SHORTCUT_BYTES);
  }
}
