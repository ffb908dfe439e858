import { MESSAGE_OVERHEAD } from './flow';
import type { Link } from './link';
import type { Matchable } from './match-queue';

/** A message that came before its receive: all of a short one, or the offer of a long one. */
export class Unexpected implements Matchable<Unexpected> {
  previous: Unexpected | null = null;
  next: Unexpected | null = null;
  ticket = -1;
  indexed = false;
  readonly source: number;

  constructor(
    readonly link: Link,
    readonly tag: number,
    readonly size: number,
    /** Null for a short message. */
    readonly sendId: number | null,
    /** The fragment's data. */
    readonly data: Uint8Array,
  ) {
    this.source = link.rank;
  }

  get cost(): number {
    return this.data.length + MESSAGE_OVERHEAD;
  }
}
