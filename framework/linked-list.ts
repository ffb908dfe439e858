export interface Linked<T> {
  previous: T | null;
  next: T | null;
}

/** The items hold the links, so adding and removing allocate nothing. An item is in one list at a time. */
export class LinkedList<T extends Linked<T>> {
  first: T | null = null;
  length = 0;
  private last: T | null = null;

  push(item: T): void {
    item.previous = this.last;
    if (this.last === null) this.first = item;
    else this.last.next = item;
    this.last = item;
    this.length++;
  }

  remove(item: T): void {
    const { previous, next } = item;
    if (previous === null) this.first = next;
    else previous.next = next;
    if (next === null) this.last = previous;
    else next.previous = previous;
    item.previous = item.next = null;
    this.length--;
  }

  toArray(): T[] {
    const items: T[] = [];
    for (let item = this.first; item !== null; item = item.next) items.push(item);
    return items;
  }
}
