/** First in, first out, in constant time: `Array.shift` is linear on long arrays. */
export class Queue<T> {
  length = 0;
  private slots = new Array<T | undefined>(2).fill(undefined);
  private first = 0;

  push(item: T): void {
    if (this.length === this.slots.length) this.grow();
    this.slots[(this.first + this.length++) & (this.slots.length - 1)] = item;
  }

  peek(): T | undefined {
    return this.slots[this.first];
  }

  shift(): T | undefined {
    if (this.length === 0) return undefined;
    const item = this.slots[this.first];
    this.slots[this.first] = undefined;
    this.first = (this.first + 1) & (this.slots.length - 1);
    this.length--;
    return item;
  }

  clear(): void {
    while (this.length > 0) this.shift();
  }

  *[Symbol.iterator](): Generator<T, void> {
    for (let index = 0; index < this.length; index++) yield this.slots[(this.first + index) & (this.slots.length - 1)]!;
  }

  private grow(): void {
    const { slots, first } = this;
    this.slots = slots.slice(first).concat(slots.slice(0, first), new Array<undefined>(slots.length).fill(undefined));
    this.first = 0;
  }
}
