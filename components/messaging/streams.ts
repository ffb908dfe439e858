import type { Outgoing, Peer } from '../../framework/peers/peer';
import { Queue } from '../../framework/queue';
import type { Send } from './send';

/** The long messages that are streaming to one peer. They take turns, at a cost that does not grow with their number. */
export class Streams implements Outgoing {
  private readonly sends = new Queue<Send>();

  constructor(private readonly peer: Peer) {}

  add(send: Send): void {
    this.sends.push(send);
    if (this.sends.length === 1 && !this.pump()) this.peer.schedule(this);
  }

  pump(): boolean {
    const send = this.sends.peek();
    if (send === undefined) return true;
    if (!send.takeTurn()) return false;
    this.sends.shift();
    if (!send.settled) this.sends.push(send);
    // Finishing and being scheduled anew counts as progress, even if this one failed unsent.
    if (this.sends.length > 0) this.peer.schedule(this);
    return true;
  }
}
