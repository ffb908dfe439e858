import { ANY_SOURCE, ANY_TAG } from '../../framework/contracts/messaging';
import { Queue } from '../../framework/queue';
import { loosen } from '../../framework/shapes';

export interface Matchable<T> {
  readonly source: number;
  readonly tag: number;
  previous: T | null;
  next: T | null;
  /** Its place in the queue's order; -1 when it is not queued. An item is never queued twice. */
  ticket: number;
}

/** A search that would go further than this uses an index. */
const SCAN_LIMIT = 16;

/** Items by a key, oldest first. Most keys have one item, which then needs no queue. */
class Index<T extends Matchable<T>> {
  private readonly buckets = new Map<number, T | Queue<T>>();

  /** What is not `bySource` or `byTag` is left out of the keys. */
  constructor(
    private readonly bySource: boolean,
    private readonly byTag: boolean,
  ) {}

  add(item: T): void {
    const key = this.keyOf(item.source, item.tag);
    const bucket = this.buckets.get(key);
    if (bucket instanceof Queue) return bucket.push(item);
    if (bucket === undefined || bucket.ticket < 0) return void this.buckets.set(key, item);
    const queue = new Queue<T>();
    queue.push(bucket);
    queue.push(item);
    this.buckets.set(key, queue);
  }

  /** Items that have left the queue are dropped here. */
  find(source: number, tag: number): T | undefined {
    const bucket = this.buckets.get(this.keyOf(source, tag));
    if (!(bucket instanceof Queue)) return bucket?.ticket === -1 ? undefined : bucket;
    while (bucket.peek()?.ticket === -1) bucket.shift();
    return bucket.peek();
  }

  private keyOf(source: number, tag: number): number {
    if (!this.bySource) return tag;
    if (!this.byTag) return source;
    // Small where the two are, since a large key is an object of its own.
    return source < 127 && tag < 2 ** 23 ? -(((tag + 1) << 7) + source + 2) : (source + 1) * 2 ** 32 + tag + 1;
  }
}

/**
 * Finds the oldest match in constant time. Most matches are near the front, so a plain list serves until a search runs
 * long; an index for that kind of search is then built, and dropped again once it is mostly made of items that have left.
 * The links are kept here and not in a `LinkedList`, whose code would then see several kinds of item on every message.
 */
export class MatchQueue<T extends Matchable<T>> {
  first: T | null = null;
  private last: T | null = null;
  private length = 0;
  private nextTicket = 0;
  private indexes: Map<number, Index<T>> | null = null;
  private removedSinceIndexing = 0;

  /** The wildcards are either in the items (receives) or in the searches (for messages). */
  constructor(private readonly wildcardsIn: 'items' | 'searches') {
    loosen(this);
  }

  add(item: T): void {
    const { last, nextTicket } = this;
    item.ticket = last === null ? 0 : nextTicket;
    this.nextTicket = item.ticket + 1;
    item.previous = last;
    if (last === null) this.first = item;
    else last.next = item;
    this.last = item;
    this.length++;
    if (this.indexes !== null) this.addToIndexes(item);
  }

  remove(item: T): void {
    const { previous, next } = item;
    if (previous === null) this.first = next;
    else previous.next = next;
    if (next === null) this.last = previous;
    else next.previous = previous;
    item.previous = item.next = null;
    item.ticket = -1;
    this.length--;
    if (this.indexes !== null && ++this.removedSinceIndexing > 2 * this.length) this.indexes = null;
  }

  find(source: number, tag: number): T | null {
    let item = this.first;
    for (let scanned = 0; item !== null; item = item.next, scanned++) {
      const sourceMatches = item.source === source || item.source === ANY_SOURCE || source === ANY_SOURCE;
      if (sourceMatches && (item.tag === tag || item.tag === ANY_TAG || tag === ANY_TAG)) return item;
      if (scanned === SCAN_LIMIT) return this.findIndexed(source, tag);
    }
    return null;
  }

  /** Looks only at the oldest items, since it serves no more than a warning. */
  hasFor(source: number): boolean {
    let item = this.first;
    for (let scanned = 0; item !== null && scanned < SCAN_LIMIT; item = item.next, scanned++) {
      if (item.source === source || item.source === ANY_SOURCE) return true;
    }
    return false;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item !== null; item = item.next) items.push(item);
    return items;
  }

  private addToIndexes(item: T): void {
    for (const index of this.indexes!.values()) index.add(item);
  }

  private findIndexed(source: number, tag: number): T | null {
    if (this.wildcardsIn === 'searches')
      return this.indexBy(source !== ANY_SOURCE, tag !== ANY_TAG).find(source, tag) ?? null;
    const index = this.indexBy(true, true);
    let oldest: T | null = null;
    for (const wantedSource of [source, ANY_SOURCE]) {
      for (const wantedTag of [tag, ANY_TAG]) {
        const item = index.find(wantedSource, wantedTag);
        if (item && (oldest === null || item.ticket < oldest.ticket)) oldest = item;
      }
    }
    return oldest;
  }

  private indexBy(bySource: boolean, byTag: boolean): Index<T> {
    if (this.indexes === null) this.removedSinceIndexing = 0;
    const indexes = (this.indexes ??= new Map());
    const kind = 2 * Number(bySource) + Number(byTag);
    if (!indexes.has(kind)) {
      const index = new Index<T>(bySource, byTag);
      for (let item = this.first; item !== null; item = item.next) index.add(item);
      indexes.set(kind, index);
    }
    return indexes.get(kind)!;
  }
}
