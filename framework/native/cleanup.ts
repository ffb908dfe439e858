/** Native resources, which must go in the reverse order of their making, also when opening fails halfway. */
export class Cleanup {
  private readonly steps: (() => unknown)[] = [];

  add<T>(resource: T, destroy: (resource: T) => unknown): T {
    this.steps.push(() => destroy(resource));
    return resource;
  }

  /** Returns what `open` returns; if it throws, everything added so far goes. */
  guard<T>(open: () => T): T {
    try {
      return open();
    } catch (error) {
      this.run();
      throw error;
    }
  }

  run(): void {
    for (let step; (step = this.steps.pop());) step();
  }
}
