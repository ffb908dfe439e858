/** Held by whoever counts, so that counting is one increment. */
export interface Counter {
  value: number;
}

/** A view of one runtime's counters under a name prefix. */
export class Counters {
  constructor(
    private readonly prefix = '',
    private readonly all = new Map<string, Counter>(),
  ) {}

  /** The same name always gives the same counter. */
  counter(name: string): Counter {
    const fullName = this.prefix + name;
    let counter = this.all.get(fullName);
    if (!counter) {
      counter = { value: 0 };
      this.all.set(fullName, counter);
    }
    return counter;
  }

  /** For a figure that is kept elsewhere, and worked out when it is asked for. */
  gauge(name: string, read: () => number): void {
    this.all.set(this.prefix + name, Object.defineProperty({} as Counter, 'value', { get: read }));
  }

  scoped(prefix: string): Counters {
    return new Counters(`${this.prefix}${prefix}_`, this.all);
  }

  snapshot(): Record<string, number> {
    return Object.fromEntries([...this.all.keys()].sort().map((name) => [name, this.all.get(name)!.value]));
  }
}
