import type { WaitingSend } from './flow';
import type { Link } from './link';
import { Kind } from './protocol';

/** Calls `then` once every message that a rank has sent to itself so far, over `link`, has arrived. */
export function afterOwnSends({ channel, flow, peer }: Link, then: () => void): void {
  const id = channel.newId();
  channel.echoes.set(id, then);
  if (flow.waiting.length === 0) return peer.send(Kind.Echo, id, 0, 0);
  const echo: WaitingSend = {
    previous: null,
    next: null,
    start() {
      flow.waiting.remove(echo);
      peer.send(Kind.Echo, id, 0, 0);
      return true;
    },
    conclude() {
      flow.waiting.remove(echo);
      then();
    },
  };
  flow.enqueue(echo);
}
