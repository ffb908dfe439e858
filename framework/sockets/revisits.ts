import type { ReadyHandler } from '../contracts/sockets';

export interface Revisited {
  readonly handler: ReadyHandler | null;
  isRevisitDue: boolean;
}

/** The streams whose handlers are due in the next round of progress, whatever their sockets say. */
export class Revisits {
  private due: Revisited[] = [];

  constructor(private readonly progress: { attend(): void }) {}

  get isEmpty(): boolean {
    return this.due.length === 0;
  }

  add(stream: Revisited): void {
    if (stream.isRevisitDue) return;
    stream.isRevisitDue = true;
    this.due.push(stream);
    this.progress.attend();
  }

  /** Returns how many events the handlers had. */
  run(): number {
    const { due } = this;
    if (due.length === 0) return 0;
    this.due = [];
    let events = 0;
    for (let i = 0; i < due.length; i++) {
      due[i].isRevisitDue = false;
      events += due[i].handler?.() ?? 0;
    }
    return events;
  }
}
