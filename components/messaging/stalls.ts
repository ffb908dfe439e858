import { formatSize } from '../../config';
import type { Peer } from '../../framework/contracts/peers';
import type { Logger } from '../../framework/logger';
import type { Flow } from './flow';

interface Sender {
  readonly peer: Peer;
  /** Whether some receive waits for a message on `flow`. */
  isAwaited(flow: Flow): boolean;
}

/** Warns, once, of a receive that waits for a peer which flow control has stopped, and once of unreleased messages. */
export class Stalls {
  any = false;
  hasWarnedOfLoans = false;
  private readonly stopped = new Map<Flow, Sender>();
  private warned = false;

  constructor(private readonly log: Logger) {}

  add(flow: Flow, sender: Sender): void {
    // The limit that the warning names is the program's lane's alone.
    if (this.warned || flow.lane !== 0) return;
    this.stopped.set(flow, sender);
    this.check();
  }

  warnOfLoans(message: string): void {
    if (!this.hasWarnedOfLoans) this.log.warn(message);
    this.hasWarnedOfLoans = true;
  }

  check(): void {
    for (const [flow, sender] of this.stopped) {
      const { peer } = sender;
      if (!flow.isFull || peer.lost) this.stopped.delete(flow);
      else if (sender.isAwaited(flow)) {
        this.warned = true;
        this.stopped.clear();
        this.log.warn(
          `a receive is waiting, but ${peer.label} cannot send more: its unreceived messages have reached ` +
            `messaging_unexpected_limit (${formatSize(flow.limit)}). Receive those first, or raise the limit.`,
        );
      }
    }
    this.any = this.stopped.size > 0;
  }
}
