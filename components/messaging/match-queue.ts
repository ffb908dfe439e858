import { ANY_SOURCE, ANY_TAG } from '../../framework/contracts/messaging';
import { LinkedList, type Linked } from '../../framework/linked-list';
import { Queue } from '../../framework/queue';

export interface Matchable<T> extends Linked<T> {
  readonly source: number;
  readonly tag: number;
  /** Its place in the queue's order; -1 when it is not queued. */
  ticket: number;
  /** An index keeps items that have left for a while, so one that was ever in it must not be queued again. */
  indexed: boolean;
}

/** A search that would go further than this uses the index. */
const SCAN_LIMIT = 16;

const keyOf = (source: number, tag: number) => (source + 1) * 2 ** 32 + tag + 1;
const exactKey = (source: number, tag: number) => [keyOf(source, tag)];
const matchingKeys = (source: number, tag: number) => [
  keyOf(source, tag),
  keyOf(source, ANY_TAG),
  keyOf(ANY_SOURCE, tag),
  keyOf(ANY_SOURCE, ANY_TAG),
];

/**
 * Finds the oldest match in constant time. Most matches are near the front, so a plain list serves until a search runs
 * long; an index by source and tag is then built, and dropped again once it is mostly made of items that have left.
 */
export class MatchQueue<T extends Matchable<T>> {
  private readonly items = new LinkedList<T>();
  private index: Map<number, Queue<T>> | null = null;
  private removedSinceIndexing = 0;
  private nextTicket = 0;

  /** The wildcards are either in the items (receives) or in the searches (for messages). */
  constructor(private readonly wildcardsIn: 'items' | 'searches') {}

  add(item: T): void {
    if (this.items.length === 0) this.nextTicket = 0;
    item.ticket = this.nextTicket++;
    this.items.push(item);
    if (this.index !== null) this.addToIndex(this.index, item);
  }

  remove(item: T): void {
    item.ticket = -1;
    this.items.remove(item);
    if (this.index !== null && ++this.removedSinceIndexing > 2 * this.items.length) this.index = null;
  }

  find(source: number, tag: number): T | null {
    let item = this.items.first;
    for (let scanned = 0; item !== null; item = item.next, scanned++) {
      const sourceMatches = item.source === source || item.source === ANY_SOURCE || source === ANY_SOURCE;
      if (sourceMatches && (item.tag === tag || item.tag === ANY_TAG || tag === ANY_TAG)) return item;
      if (scanned === SCAN_LIMIT) return this.findIndexed(source, tag);
    }
    return null;
  }

  /** Looks only at the oldest items, since it serves no more than a warning. */
  hasFor(source: number): boolean {
    let item = this.items.first;
    for (let scanned = 0; item !== null && scanned < SCAN_LIMIT; item = item.next, scanned++) {
      if (item.source === source || item.source === ANY_SOURCE) return true;
    }
    return false;
  }

  toArray(): T[] {
    return this.items.toArray();
  }

  private findIndexed(source: number, tag: number): T | null {
    const index = (this.index ??= this.buildIndex());
    let oldest: T | null = null;
    for (const key of (this.wildcardsIn === 'items' ? matchingKeys : exactKey)(source, tag)) {
      const bucket = index.get(key);
      while (bucket?.peek()?.ticket === -1) bucket.shift();
      const item = bucket?.peek();
      if (item && (oldest === null || item.ticket < oldest.ticket)) oldest = item;
    }
    return oldest;
  }

  private buildIndex(): Map<number, Queue<T>> {
    const index = new Map<number, Queue<T>>();
    for (let item = this.items.first; item !== null; item = item.next) this.addToIndex(index, item);
    this.removedSinceIndexing = 0;
    return index;
  }

  private addToIndex(index: Map<number, Queue<T>>, item: T): void {
    item.indexed = true;
    for (const key of (this.wildcardsIn === 'items' ? exactKey : matchingKeys)(item.source, item.tag)) {
      let bucket = index.get(key);
      if (!bucket) index.set(key, (bucket = new Queue()));
      bucket.push(item);
    }
  }
}
