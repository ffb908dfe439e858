import { formatSize } from '../../config';
import type { Peer } from '../../framework/contracts/peers';
import type { Logger } from '../../framework/logger';
import type { Flow } from './flow';

interface Sender {
  readonly peer: Peer;
  /** Whether some receive waits for a message on `flow`. */
  isAwaited(flow: Flow): boolean;
}

/** Warns, once, of a receive that waits for a peer which flow control has stopped. */
export class Stalls {
  any = false;
  private readonly stopped = new Map<Flow, Sender>();
  private warned = false;

  constructor(private readonly log: Logger) {}

  add(flow: Flow, sender: Sender): void {
    if (this.warned) return;
    this.stopped.set(flow, sender);
    this.check();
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
