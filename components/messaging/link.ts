import type { Peer } from '../../framework/peers/peer';
import type { Channel } from './channel';
import type { Context } from './context';
import { MESSAGE_OVERHEAD, type Flow } from './flow';
import { Kind } from './protocol';

/**
 * One context's way to one of its ranks. Names of contexts are long and collision-free, so a sender says each once,
 * and from then on uses a number.
 */
export class Link {
  readonly peer: Peer;
  readonly flow: Flow;
  private number = -1;

  constructor(
    readonly context: Context,
    readonly rank: number,
    readonly channel: Channel,
  ) {
    this.peer = channel.peer;
    this.flow = channel.flows[context.lane];
    channel.links.push(this);
  }

  /** Sends the fragment that a receive matches, and pays for it. False if the transport has no room. */
  tryStart(kind: number, tag: number, id: number, data: Uint8Array, offset: number, length: number): boolean {
    if (this.number < 0) this.open();
    if (!this.peer.trySend(kind, this.number, tag, id, data, offset, length)) return false;
    this.flow.credit -= length + MESSAGE_OVERHEAD;
    return true;
  }

  private open(): void {
    const { name, lane, ownRank } = this.context;
    this.number = this.channel.linksOpened++;
    this.peer.send(Kind.Open, ownRank, lane, this.flow.limit, Buffer.from(name));
  }
}
