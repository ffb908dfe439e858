import type { ElementType, TypedArray } from '../../framework/contracts/memory';
import {
  ANY_SOURCE,
  Spin,
  type DeferredReceives,
  type MessageContext,
  type Status,
} from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import { SHORT_MESSAGE } from '../../framework/contracts/transport';
import { BYTE } from '../../framework/memory/elements';
import type { Request, RequestOwner } from '../../framework/progress/request';
import { MESSAGE_OVERHEAD } from './flow';
import { GeneralContext } from './general-context';
import type { Link } from './link';
import { Kind } from './protocol';

const MOST_POLLS_FOR_CREDIT = 64;

/** One group's messages on one lane. Here are the ways that need no operation; each may refuse, and leave it to the general way. */
export class Context extends GeneralContext implements MessageContext, RequestOwner {
  /** In a group of two. In any other, a rank that has no link. */
  private onlyOtherRank = 0;
  private readonly eagerSends = this.shared.counters.eager;

  override join(group: Group): void {
    super.join(group);
    this.onlyOtherRank = group.size === 2 ? 1 - group.rank : group.size;
  }

  sendShort(to: number, tag: number, data: TypedArray, element: ElementType, length: number): boolean {
    const link = this.links[to];
    if (link === undefined) return false;
    const { peer, flow, number } = link;
    const { credit } = flow;
    const sender = peer.endpoint.shortSender;
    if (sender === undefined || number < 0 || length > link.eagerLimit) return false;
    if (credit <= 0 || flow.waiting.length > 0 || !peer.isClear) return false;
    try {
      if (!sender.write(SHORT_MESSAGE, number, tag, 0, data, element, length)) return false;
    } catch {
      // The array is gone, or the transport has failed. The general way finds out which.
      return false;
    }
    flow.credit = credit - length - MESSAGE_OVERHEAD;
    peer.sentFragments.value++;
    this.eagerSends.value++;
    link.channel.sent.add(length);
    return true;
  }

  receiveShort(from: number, tag: number, into: TypedArray, element: ElementType, capacity: number, spin: Spin) {
    'no inline';
    const { progress } = this.shared;
    if (this.unexpected.first !== null || this.deferred !== null || progress.isPolling) return null;
    while (this.receives.first !== null) if (!this.advance(0)) return null;
    const link = this.linkFrom(from);
    const receiver = link?.peer.endpoint.shortReceiver;
    if (receiver === undefined) return null;
    const { spins } = progress.policy;
    if (!receiver.hasFragment(spin === Spin.None ? 0 : spins) && (spin !== Spin.Full || !progress.pollFor(receiver)))
      return null;
    return link!.take(receiver, tag, into, element, capacity);
  }

  defer(receives: DeferredReceives): boolean {
    if (this.deferred !== null || this.receives.first !== null || this.unexpected.first !== null) return false;
    this.deferred = receives;
    return true;
  }

  awaitFragment(from: number, spin: Spin): boolean {
    const { progress } = this.shared;
    const receiver = this.links[from]?.peer.endpoint.shortReceiver;
    if (receiver === undefined || progress.isPolling) return false;
    if (receiver.hasFragment(spin === Spin.None ? 0 : progress.policy.spins)) return true;
    return spin === Spin.Full && progress.pollFor(receiver);
  }

  takeDeferred(from: number, tag: number, into: Uint8Array, capacity: number): Status | null {
    const link = this.links[from];
    const receiver = link?.peer.endpoint.shortReceiver;
    return receiver?.hasFragment(0) ? link!.take(receiver, tag, into, BYTE, capacity) : null;
  }

  hasShortWay({ source }: Request): boolean {
    return this.linkFrom(source)?.peer.endpoint.shortReceiver !== undefined;
  }

  advance(spins: number): boolean {
    'no inline';
    const receive = this.receives.first;
    if (receive === null) return false;
    const { source, tag, into, element, capacity } = receive;
    const link = this.linkFrom(source);
    const receiver = link?.peer.endpoint.shortReceiver;
    if (element === null || receiver === undefined || !receiver.hasFragment(spins)) return false;
    const status = link!.take(receiver, tag, into as TypedArray, element, capacity);
    if (status === null) return false;
    this.receives.remove(receive);
    receive.succeed(status);
    return true;
  }

  collectCredit(to: number, length: number): void {
    const link = this.links[to];
    const { progress } = this.shared;
    if (link === undefined || length <= link.eagerLimit || length > link.channel.eagerLimit || progress.isPolling)
      return;
    progress.pollThoroughly();
    for (let polls = 0; polls < MOST_POLLS_FOR_CREDIT && length > link.eagerLimit; polls++)
      if (!progress.poll()) return;
  }

  sendNow(to: number, tag: number, bytes: Uint8Array, offset: number, length: number): boolean {
    const link = this.linkTo(to);
    if (length > link.eagerLimit || !link.flow.isClear) return false;
    if (!link.tryStart(Kind.Eager, tag, 0, bytes, offset, length)) return false;
    this.shared.counters.eager.value++;
    link.channel.sent.add(length);
    return true;
  }

  private linkFrom(source: number): Link | undefined {
    return this.links[source === ANY_SOURCE ? this.onlyOtherRank : source];
  }
}
