import { formatSize } from '../../config';
import type { Logger } from '../../framework/logger';
import type { Channel } from './channel';
import type { Flow } from './flow';
import type { Link } from './link';

/** Warns, once, of a receive that waits for a peer which flow control has stopped. */
export class Stalls {
  any = false;
  private readonly stopped = new Map<Flow, Channel>();
  private warned = false;

  constructor(private readonly log: Logger) {}

  add({ flow, channel }: Link): void {
    if (this.warned) return;
    this.stopped.set(flow, channel);
    this.check();
  }

  check(): void {
    for (const [flow, { peer, links }] of this.stopped) {
      if (!flow.isFull || peer.lost) this.stopped.delete(flow);
      else if (links.some((link) => link.flow === flow && link.context.isWaitingFor(link.rank))) {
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
