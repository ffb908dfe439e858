import { invalidArgument } from '../arguments';
import type { Data, Payload } from '../contracts/memory';
import { ANY_SOURCE, NO_RANK, type MessageContext } from '../contracts/messaging';
import type { Group, Namespace } from '../contracts/peers';
import type { TransportAttributes } from '../contracts/transport';
import type { Layout } from '../contracts/typerep';
import { VALUE_LANES } from '../contracts/values';
import { freedError, RankwireError } from '../errors';
import { bytesOf } from '../memory/bytes';
import { HostPayload } from '../memory/host-payload';
import type { Progress } from '../progress/progress';
import type { Services } from './services';

export interface TransportReport {
  readonly name: string;
  readonly mrcache: string;
  readonly attributes: TransportAttributes;
  /** Present if a transport of higher priority lacks only its library on this host. */
  readonly passedOver?: readonly { readonly name: string; readonly reason: string }[];
}

/** A communicator's place and lifetime, and the checks that all of its calls share. */
export class CommunicatorBase implements Disposable {
  readonly rank: number;
  readonly size: number;
  protected readonly progress: Progress;
  protected readonly context: MessageContext;
  protected readonly namespace: Namespace;
  protected readonly defaultTo: number | undefined;

  constructor(
    protected readonly services: Services,
    protected readonly group: Group,
  ) {
    this.rank = group.rank;
    this.size = group.size;
    this.namespace = group.namespace;
    this.defaultTo = impliedPeerOf(group);
    this.progress = services.progress;
    this.context = services.messaging.contextOf(group, 'program');
  }

  transportTo(rank: number): TransportReport {
    this.checkOpen();
    const { transport } = this.group.peerAt(this.checkRank('rank', rank));
    const { name, mrcache, attributes } = transport;
    const passedOver = transport.passedOver();
    return { name, mrcache, attributes, ...(passedOver.length > 0 && { passedOver }) };
  }

  /**
   * Gives back the memory of a communicator that was made from another. Every member calls it, but none waits. What was
   * sent is still delivered; waiting receives and later calls fail with `CLOSED`.
   */
  free(): void {
    if (this.group.name === '')
      throw new RankwireError('INVALID_ARGUMENT', 'the world and a connection cannot be freed; `close` ends them');
    this.namespace.free(this.group.name);
    // Peers may have sent on these, even if this rank has never used them.
    for (const suffix of Object.keys(VALUE_LANES)) this.namespace.free(this.group.twin(suffix).name);
    this.progress.attend();
  }

  [Symbol.dispose](): void {
    this.free();
  }

  protected checkOpen(): void {
    if (this.namespace.closed) this.namespace.checkOpen();
    if (this.context.isFreed) throw freedError();
  }

  protected checkRank(name: string, rank: unknown): number {
    if (typeof rank === 'number' && rank >>> 0 === rank && rank < this.size) return rank | 0;
    throw invalidArgument(name, `a rank from 0 to ${this.size - 1}`, rank);
  }

  /** A rank, or `NO_RANK`. */
  protected checkDestination(to: unknown = this.defaultTo): number {
    this.checkOpen();
    return to === NO_RANK ? NO_RANK : this.checkRank('to', to);
  }

  /** A rank, `ANY_SOURCE` or `NO_RANK`. */
  protected checkSource(from: number | undefined, blocking: boolean): number {
    const { group } = this;
    this.checkOpen();
    if (from === NO_RANK) return NO_RANK;
    const source = from === undefined || from === ANY_SOURCE ? ANY_SOURCE : this.checkRank('from', from);
    if (blocking && group.namespace.mayNeedEventLoop)
      (source === ANY_SOURCE ? group : group.peerAt(source)).checkBlockable();
    return source;
  }

  protected payloadOf(name: string, data: Data, layout: Layout): Payload {
    const bytes = isPlain(layout.type, layout.count, layout.base) ? bytesOf(name, data) : null;
    if (bytes === null) return this.services.typerep.payloadOf(name, data, layout);
    return new HostPayload(this.services.memory, bytes, 0, bytes.length);
  }
}

/** What a missing `to` stands for: the other side, in any group of a connection's two. */
export function impliedPeerOf({ namespace, rank, size }: Group): number | undefined {
  return namespace.isConnection && size === 2 ? 1 - rank : undefined;
}

/** Callers read the options themselves, since V8 slows a read that has met many shapes of them. */
export function isPlain(type: unknown, count: unknown, base: unknown): boolean {
  return type === undefined && count === undefined && base === undefined;
}
