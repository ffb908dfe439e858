import { checkInteger, checkOptions, checkTimeout } from '../arguments';
import type { Data, TypedArray } from '../contracts/memory';
import { ANY_SOURCE, ANY_TAG, MAX_TAG, NO_RANK, Spin, type Message, type Status } from '../contracts/messaging';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import type { Layout } from '../contracts/typerep';
import { RankwireError } from '../errors';
import { bytesOf } from '../memory/bytes';
import { elementTypeOf } from '../memory/elements';
import { HostPayload } from '../memory/host-payload';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import { checkLiveSignal } from '../progress/cancellation';
import { blockedInProgramCall } from '../progress/engine';
import { iterate } from '../progress/iterate';
import { settledWith } from '../progress/latch';
import { CommunicatorBase, isPlain, type TransportReport } from './communicator-base';
import {
  checkTag,
  checkWantedTag,
  PEEK_OPTIONS,
  PROBE_OPTIONS,
  RECV_MESSAGE_OPTIONS,
  RECV_OPTIONS,
  SEND_OPTIONS,
  type MatchOptions,
  type ReceiveMessageOptions,
  type ReceiveOptions,
  type SendOptions,
} from './message-arguments';

export {
  isPlain,
  type MatchOptions,
  type ReceiveMessageOptions,
  type ReceiveOptions,
  type SendOptions,
  type TransportReport,
};

type AnyReceiveOptions = ReceiveOptions & AsyncWaitOptions;

const DEFAULT_MAX_BYTES = 2 ** 30;
const NO_STATUS: Status = Object.freeze({ source: NO_RANK, tag: ANY_TAG, bytes: 0 });

/** The part of a communicator that sends and receives. */
export class PointToPoint extends CommunicatorBase {
  /** Settles when `data` may be changed again, which for a small message is before it is received. */
  send(data: Data, options: SendOptions & AsyncWaitOptions): Promise<void> {
    try {
      const send = this.startSend(data, options, false);
      return send === null
        ? this.progress.ready(undefined)
        : this.progress.promise(send, options?.timeout, options?.signal);
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  sendSync(data: Data, options: SendOptions & WaitOptions): void {
    const send = this.startSend(data, options, true);
    if (send !== null) this.progress.waitSync(send, options?.timeout);
  }

  recv(into: Data, options?: ReceiveOptions & AsyncWaitOptions): Promise<Status> {
    try {
      return this.receive(into, options, false) as Promise<Status>;
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  recvSync(into: Data, options?: ReceiveOptions & WaitOptions): Status {
    return this.receive(into, options, true) as Status;
  }

  /** Receives a message of any size into a new buffer. */
  recvMessage(options?: ReceiveMessageOptions & AsyncWaitOptions): Promise<Message> {
    try {
      const { timeout, signal } = checkOptions(options);
      checkTimeout(timeout);
      checkLiveSignal(signal);
      return this.progress.promise(this.startReceiveMessage(checkOptions(options), false), timeout, signal);
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  recvMessageSync(options?: ReceiveMessageOptions & WaitOptions): Message {
    return this.progress.callSync(options, () => this.startReceiveMessage(checkOptions(options), true));
  }

  /** Receives messages one at a time, as the loop asks for them, until the communicator closes or no sender remains. */
  messages(options?: ReceiveMessageOptions & AsyncWaitOptions): AsyncGenerator<Message, void> {
    const start = () => {
      if (options?.from === NO_RANK) throw new RankwireError('CLOSED', 'no message comes from NO_RANK');
      return this.startReceiveMessage(checkOptions(options), false);
    };
    return iterate(this.progress, options, start, () => this.canStillReceive(options?.from, options?.tag));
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
    PEEK_OPTIONS.sample(options);
    const [source, wantedTag] = [this.checkSource(from, false), checkWantedTag(tag)];
    if (source === NO_RANK) return NO_STATUS;
    this.progress.pollThoroughly();
    return this.context.peek(source, wantedTag);
  }

  /** One sender's death in mid-message does not end the others' messages. */
  protected canStillReceive(from: number | undefined, tag: number | undefined): boolean {
    try {
      return this.peek({ from, tag }) !== NO_STATUS;
    } catch {
      return false;
    }
  }

  /** Null if the message has gone already. The checks are in line because calls are slow until V8 has compiled them. */
  private startSend(data: Data, options: SendOptions & AsyncWaitOptions, blocking: boolean): Operation | null {
    'no inline';
    const given = typeof options === 'object' && options !== null ? options : checkOptions(options);
    const { to = this.defaultTo, tag = 0, type, count, base, timeout, signal } = given;
    if (--SEND_OPTIONS.callsUntilCheck === 0) SEND_OPTIONS.check(given);
    if (timeout !== undefined) checkTimeout(timeout);
    if (signal !== undefined && !blocking) checkLiveSignal(signal);
    if (this.namespace.closed) this.namespace.checkOpen();
    const rank = typeof to === 'number' && to >>> 0 === to && to < this.size ? to | 0 : this.checkDestination(to);
    const validTag = typeof tag === 'number' && (tag & MAX_TAG) === tag ? tag | 0 : checkTag(tag);
    const element = type === undefined && count === undefined && base === undefined ? elementTypeOf(data) : undefined;
    if (rank === NO_RANK) return this.skip('data', data, given);
    if (element !== undefined && this.context.sendShort(rank, validTag, data as TypedArray, element, data.byteLength))
      return null;
    return this.postSend(data, given, rank, validTag, blocking);
  }

  /** For `NO_RANK`. The buffer is checked all the same, so that a mistake shows on every rank. */
  private skip(name: string, data: Data, layout: Layout): null {
    if (!isPlain(layout.type, layout.count, layout.base) || elementTypeOf(data) === undefined)
      this.payloadOf(name, data, layout).finish();
    return null;
  }

  private postSend(data: Data, layout: Layout, to: number, tag: number, blocking: boolean): Operation | null {
    'no inline';
    const { context, progress } = this;
    this.checkOpen();
    if (blocking && this.namespace.mayNeedEventLoop) this.group.peerAt(to).checkBlockable();
    const bytes = isPlain(layout.type, layout.count, layout.base) ? bytesOf('data', data) : null;
    const payload = bytes === null ? this.payloadOf('data', data, layout) : null;
    context.collectCredit(to, bytes?.length ?? payload!.size);
    progress.attend();
    progress.mayBatch = !blocking;
    try {
      if (bytes !== null && context.sendNow(to, tag, bytes, 0, bytes.length)) return null;
      return context.send(to, tag, payload ?? new HostPayload(this.services.memory, bytes!, 0, bytes!.length));
    } finally {
      progress.mayBatch = false;
    }
  }

  /** Gives a status if `blocking`, and otherwise its promise. */
  private receive(into: Data, options: AnyReceiveOptions | undefined, blocking: boolean): Status | Promise<Status> {
    'no inline';
    const given = typeof options === 'object' && options !== null ? options : checkOptions<AnyReceiveOptions>(options);
    const { from = ANY_SOURCE, tag = ANY_TAG, type, count, base, timeout, signal } = given;
    const { context, progress } = this;
    if (--RECV_OPTIONS.callsUntilCheck === 0) RECV_OPTIONS.check(given);
    if (timeout !== undefined) checkTimeout(timeout);
    if (signal !== undefined && !blocking) checkLiveSignal(signal);
    const isValid = typeof from === 'number' && (from | 0) === from && from >= ANY_SOURCE && from < this.size;
    const source = isValid && !this.namespace.closed ? from | 0 : this.checkSource(from, blocking);
    const wanted = typeof tag === 'number' && (tag | 0) === tag && tag >= ANY_TAG ? tag | 0 : checkTag(tag);
    const element = type === undefined && count === undefined && base === undefined ? elementTypeOf(into) : undefined;
    if (source === NO_RANK) return this.skip('into', into, given) ?? (blocking ? NO_STATUS : progress.ready(NO_STATUS));
    const capacity = element === undefined ? 0 : into.byteLength;
    if (element !== undefined) {
      const spin = !blocking ? Spin.None : timeout === undefined ? Spin.Full : Spin.Brief;
      const status = context.receiveShort(source, wanted, into as TypedArray, element, capacity, spin);
      if (status !== null) {
        progress.attend();
        progress.onAnswer();
        return blocking ? status : progress.ready(status);
      }
    }
    // A misspelt `from` takes another rank's message, which is too grave to leave to a sample.
    if (source === ANY_SOURCE && this.size > 2) RECV_OPTIONS.check(given);
    if (blocking) this.checkBlockingReceive(source);
    // An array that was detached looks like an empty one, but only it is refused.
    const receive =
      element !== undefined && (capacity > 0 || bytesOf('into', into) !== null)
        ? context.receive(source, wanted, into as TypedArray, element, capacity)
        : this.receiveLaidOut(into, given, source, wanted);
    return blocking ? progress.waitSync(receive, timeout) : progress.promise(receive, timeout, signal);
  }

  private receiveLaidOut(into: Data, layout: Layout, source: number, tag: number): Operation<Status> {
    const payload = this.payloadOf('into', into, layout);
    return this.context.receive(source, tag, payload, null, payload.size);
  }

  private checkBlockingReceive(source: number): void {
    if (this.progress.inProgramCall) throw blockedInProgramCall();
    if (this.namespace.mayNeedEventLoop) this.checkSource(source, true);
  }

  private startReceiveMessage(options: ReceiveMessageOptions, blocking: boolean): Operation<Message> {
    const { from, tag, maxBytes } = options;
    RECV_MESSAGE_OPTIONS.check(options);
    const limit = maxBytes === Infinity ? MAX_VIEW_BYTES : checkInteger('maxBytes', maxBytes ?? DEFAULT_MAX_BYTES);
    const [source, wanted] = [this.checkSource(from, blocking), checkWantedTag(tag)];
    if (source === NO_RANK) return settledWith({ data: new Uint8Array(0), source, tag: ANY_TAG });
    return this.context.receiveMessage(source, wanted, limit);
  }

  private startProbe(options: MatchOptions, blocking: boolean): Operation<Status> {
    const { from, tag } = options;
    PROBE_OPTIONS.check(options);
    const [source, wanted] = [this.checkSource(from, blocking), checkWantedTag(tag)];
    return source === NO_RANK ? settledWith(NO_STATUS) : this.context.probe(source, wanted);
  }
}
