/** Native resources, which must go in the reverse order of their making, also when opening fails halfway. */
export class Cleanup {
  private readonly steps: (() => unknown)[] = [];

  /** Returns what `open` returns; if it throws, everything that it has added goes. */
  static guard<T>(open: (cleanup: Cleanup) => T): T {
    const cleanup = new Cleanup();
    try {
      return open(cleanup);
    } catch (error) {
      cleanup.run();
      throw error;
    }
  }

  add<T>(resource: T, destroy: (resource: T) => unknown): T {
    this.steps.push(() => destroy(resource));
    return resource;
  }

  run(): void {
    while (this.steps.length > 0) this.steps.pop()!();
  }
}
