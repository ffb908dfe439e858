import { MESSAGE_OVERHEAD } from './flow';
import type { Link } from './link';
import type { Matchable } from './match-queue';
import { SIZE_BYTES } from './protocol';

/** What its sender paid for an offer, whose fragment holds the size as well. */
export function costOfOffer(descriptor: Uint8Array): number {
  return SIZE_BYTES + descriptor.length + MESSAGE_OVERHEAD;
}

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
    /** The message, or the offer's descriptor. */
    readonly data: Uint8Array,
  ) {
    this.source = link.rank;
  }

  get cost(): number {
    return this.sendId === null ? this.data.length + MESSAGE_OVERHEAD : costOfOffer(this.data);
  }
}
