import { checkInteger, checkOptions, checkTimeout, invalidArgument } from '../arguments';
import type { Data, Payload } from '../contracts/memory';
import { ANY_SOURCE, ANY_TAG, MAX_TAG, type Message, type MessageContext, type Status } from '../contracts/messaging';
import type { AsyncWaitOptions, WaitOptions } from '../contracts/progress';
import type { TransportAttributes } from '../contracts/transport';
import type { Layout } from '../contracts/typerep';
import type { RankwireError } from '../errors';
import { bytesOf } from '../memory/bytes';
import { HostPayload } from '../memory/host-payload';
import { MAX_VIEW_BYTES } from '../native/mapping';
import type { Group } from '../peers/group';
import type { Operation } from '../progress/operation';
import type { Progress } from '../progress/progress';
import { RESOLVED } from '../progress/slice';
import { checkLiveSignal } from '../progress/waiter';
import type { Services } from './services';

export interface SendOptions extends Layout {
  readonly to: number;
  readonly tag?: number;
}

export interface MatchOptions {
  readonly from?: number;
  readonly tag?: number;
}

export interface ReceiveOptions extends MatchOptions, Layout {}

export interface ReceiveMessageOptions extends MatchOptions {
  /** A longer message fails with `TRUNCATED`. 1 GiB unless given. */
  readonly maxBytes?: number;
}

export interface TransportReport {
  readonly name: string;
  readonly mrcache: string;
  readonly attributes: TransportAttributes;
}

const DEFAULT_MAX_BYTES = 2 ** 30;

/** The part of a communicator that sends and receives. */
export class PointToPoint {
  readonly rank: number;
  readonly size: number;
  protected readonly progress: Progress;
  private readonly context: MessageContext;

  constructor(
    protected readonly services: Services,
    protected readonly group: Group,
  ) {
    this.rank = group.rank;
    this.size = group.size;
    this.progress = services.progress;
    this.context = services.messaging.contextOf(group, 'program');
  }

  /** Settles when `data` may be changed again, which for a small message is before it is received. */
  send(data: Data, options: SendOptions & AsyncWaitOptions): Promise<void> {
    try {
      const { timeout, signal } = checkOptions(options);
      const timeoutMs = checkTimeout(timeout);
      const liveSignal = checkLiveSignal(signal);
      this.progress.mayBatch = true;
      const operation = this.startSend(data, checkOptions(options), false);
      return operation === null
        ? this.progress.readyWith(RESOLVED)
        : this.progress.promise(operation, timeoutMs, liveSignal);
    } catch (error) {
      return this.progress.failed(error);
    } finally {
      this.progress.mayBatch = false;
    }
  }

  sendSync(data: Data, options: SendOptions & WaitOptions): void {
    const timeout = checkTimeout(checkOptions(options).timeout);
    const operation = this.startSend(data, checkOptions(options), true);
    if (operation === null) this.progress.attend();
    else this.progress.waitSync(operation, timeout);
  }

  recv(into: Data, options?: ReceiveOptions & AsyncWaitOptions): Promise<Status> {
    try {
      const { timeout, signal, from, tag, type, count, base } = checkOptions(options);
      const timeoutMs = checkTimeout(timeout);
      const liveSignal = checkLiveSignal(signal);
      const source = this.checkSource(from, false);
      const wanted = checkWantedTag(tag);
      const bytes = isPlain(type, count, base) ? bytesOf('into', into) : null;
      const now = bytes && this.context.receiveNow(source, wanted, bytes, false);
      if (now) return this.progress.readyWith(Promise.resolve({ source: now.source, tag: now.tag, bytes: now.bytes }));
      return this.progress.promise(this.startReceive(source, wanted, bytes, into, options), timeoutMs, liveSignal);
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  recvSync(into: Data, options?: ReceiveOptions & WaitOptions): Status {
    const { timeout, from, tag, type, count, base } = checkOptions(options);
    const timeoutMs = checkTimeout(timeout);
    this.progress.blocking.checkAllowed();
    const source = this.checkSource(from, true);
    const wanted = checkWantedTag(tag);
    const bytes = isPlain(type, count, base) ? bytesOf('into', into) : null;
    const status =
      (bytes && this.context.receiveNow(source, wanted, bytes, true)) ??
      this.waitFor(this.startReceive(source, wanted, bytes, into, options), timeoutMs);
    // Both statuses are reused, so the program gets a copy.
    return { source: status.source, tag: status.tag, bytes: status.bytes };
  }

  /** Receives a message of any size into a new buffer. */
  recvMessage(options?: ReceiveMessageOptions & AsyncWaitOptions): Promise<Message> {
    return this.progress.call(options, () => this.startReceiveMessage(checkOptions(options), false));
  }

  recvMessageSync(options?: ReceiveMessageOptions & WaitOptions): Message {
    return this.progress.callSync(options, () => this.startReceiveMessage(checkOptions(options), true));
  }

  /** Receives messages one at a time, as the loop asks for them, until the communicator closes or no sender remains. */
  async *messages(options?: ReceiveMessageOptions & AsyncWaitOptions): AsyncGenerator<Message, void> {
    for (;;) {
      const message = await this.recvMessage(options).catch((error: RankwireError) => {
        if (error.code !== 'CLOSED' && error.code !== 'PEER_LOST') throw error;
        return null;
      });
      if (message) yield message;
      else if (!this.canStillReceive(options)) return;
    }
  }

  /** Waits for a matching message, and leaves it for a receive. */
  probe(options?: MatchOptions & AsyncWaitOptions): Promise<Status> {
    return this.progress.call(options, () => this.startProbe(checkOptions(options), false));
  }

  probeSync(options?: MatchOptions & WaitOptions): Status {
    return this.progress.callSync(options, () => this.startProbe(checkOptions(options), true));
  }

  /** Like `probe`, but gives null at once if no matching message has arrived. */
  peek(options?: MatchOptions): Status | null {
    const { from, tag } = checkOptions(options);
    const [source, wantedTag] = [this.checkSource(from, false), checkWantedTag(tag)];
    this.progress.pollThoroughly();
    return this.context.peek(source, wantedTag);
  }

  transportTo(rank: number): TransportReport {
    this.group.scope.checkOpen();
    const { name, mrcache, attributes } = this.group.peerAt(this.checkRank('rank', rank)).transport;
    return { name, mrcache, attributes };
  }

  protected checkRank(name: string, rank: unknown): number {
    if (typeof rank === 'number' && rank >>> 0 === rank && rank < this.size) return rank | 0;
    throw invalidArgument(name, `a rank from 0 to ${this.size - 1}`, rank);
  }

  /** One sender's death in mid-message does not end the others' messages. */
  private canStillReceive(options?: MatchOptions): boolean {
    try {
      this.peek(options);
      return true;
    } catch {
      return false;
    }
  }

  /** Null if the message has gone already. */
  private startSend(data: Data, options: Partial<SendOptions>, blocking: boolean): Operation | null {
    const { scope } = this.group;
    scope.checkOpen();
    const to = this.checkRank('to', options.to);
    const tag = options.tag === undefined ? 0 : checkTag(options.tag);
    if (blocking && scope.mayNeedEventLoop) this.group.peerAt(to).checkBlockable();
    const bytes = isPlain(options.type, options.count, options.base) ? bytesOf('data', data) : null;
    if (bytes !== null && this.context.sendNow(to, tag, bytes, 0, bytes.length)) return null;
    return this.context.send(to, tag, this.payloadOf('data', data, options));
  }

  private startReceive(from: number, tag: number, bytes: Uint8Array | null, into: Data, layout: Layout = {}) {
    if (bytes !== null) return this.context.receiveBytes(from, tag, bytes);
    return this.context.receive(from, tag, this.services.typerep.payloadOf('into', into, layout));
  }

  private waitFor(receive: Operation<Status>, timeout: number): Status {
    const status = this.progress.waitSync(receive, timeout);
    this.context.recycle(receive);
    return status;
  }

  private startReceiveMessage({ from, tag, maxBytes }: ReceiveMessageOptions, blocking: boolean): Operation<Message> {
    const limit = maxBytes === Infinity ? MAX_VIEW_BYTES : checkInteger('maxBytes', maxBytes ?? DEFAULT_MAX_BYTES);
    return this.context.receiveMessage(this.checkSource(from, blocking), checkWantedTag(tag), limit);
  }

  private startProbe({ from, tag }: MatchOptions, blocking: boolean): Operation<Status> {
    return this.context.probe(this.checkSource(from, blocking), checkWantedTag(tag));
  }

  private checkSource(from: number | undefined, blocking: boolean): number {
    const { group } = this;
    group.scope.checkOpen();
    const source = from === undefined || from === ANY_SOURCE ? ANY_SOURCE : this.checkRank('from', from);
    if (blocking && group.scope.mayNeedEventLoop)
      (source === ANY_SOURCE ? group : group.peerAt(source)).checkBlockable();
    return source;
  }

  protected payloadOf(name: string, data: Data, layout: Layout): Payload {
    const bytes = isPlain(layout.type, layout.count, layout.base) ? bytesOf(name, data) : null;
    if (bytes === null) return this.services.typerep.payloadOf(name, data, layout);
    return new HostPayload(this.services.memory, bytes, 0, bytes.length);
  }
}

/** Callers read the options themselves, since V8 slows a read that has met many shapes of them. */
export function isPlain(type: unknown, count: unknown, base: unknown): boolean {
  return type === undefined && count === undefined && base === undefined;
}

function checkTag(tag: unknown): number {
  if (typeof tag === 'number' && (tag & MAX_TAG) === tag) return tag | 0;
  throw invalidArgument('tag', `an integer from 0 to ${MAX_TAG}`, tag);
}

function checkWantedTag(tag: number | undefined): number {
  return tag === undefined || tag === ANY_TAG ? ANY_TAG : checkTag(tag);
}
