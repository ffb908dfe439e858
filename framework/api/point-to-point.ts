import { checkOptions, checkTimeout } from '../arguments';
import type { Data, TypedArray } from '../contracts/memory';
import { ANY_SOURCE, ANY_TAG, MAX_TAG, NO_RANK, NO_STATUS, Spin, type Status } from '../contracts/messaging';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import type { Layout } from '../contracts/typerep';
import { bytesOf } from '../memory/bytes';
import { elementTypeOf } from '../memory/elements';
import { HostPayload } from '../memory/host-payload';
import { Both } from '../progress/both';
import { checkLiveSignal } from '../progress/cancellation';
import { blockedInProgramCall } from '../progress/engine';
import { settledWith } from '../progress/latch';
import { intoLayoutOf } from './collective-arguments';
import { isPlain, type TransportReport } from './communicator-base';
import {
  checkTag,
  RECV_OPTIONS,
  SEND_OPTIONS,
  SENDRECV_OPTIONS,
  type MatchOptions,
  type ReceiveMessageOptions,
  type ReceiveOptions,
  type SendOptions,
  type SendReceiveOptions,
} from './message-arguments';
import { MessageCalls } from './message-calls';

export {
  isPlain,
  type MatchOptions,
  type ReceiveMessageOptions,
  type ReceiveOptions,
  type SendOptions,
  type TransportReport,
};

type AnyReceiveOptions = ReceiveOptions & AsyncWaitOptions;
type AnySendReceiveOptions = SendReceiveOptions & AsyncWaitOptions;

/** The part of a communicator that sends and receives buffers. These calls begin the short way of a message. */
export class PointToPoint extends MessageCalls {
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

  /** Sends `data` and receives into `into` at the same time, so that a ring of such calls cannot deadlock at any size. */
  sendrecv(data: Data, options: SendReceiveOptions & AsyncWaitOptions): Promise<Status> {
    try {
      return this.exchange(data, options, false) as Promise<Status>;
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  sendrecvSync(data: Data, options: SendReceiveOptions & WaitOptions): Status {
    return this.exchange(data, options, true) as Status;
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

  /** Both halves are checked before anything is sent, and both are posted before either is waited for. */
  private exchange(data: Data, options: AnySendReceiveOptions, blocking: boolean): Status | Promise<Status> {
    const given =
      typeof options === 'object' && options !== null ? options : checkOptions<AnySendReceiveOptions>(options);
    const { to = this.defaultTo, from = ANY_SOURCE, tag = 0, intoTag = given.tag ?? ANY_TAG, timeout, signal } = given;
    const { into, type, count, base, intoType, intoCount, intoBase } = given;
    const { context, progress, size } = this;
    if (--SENDRECV_OPTIONS.callsUntilCheck === 0) SENDRECV_OPTIONS.check(given);
    if (timeout !== undefined) checkTimeout(timeout);
    if (signal !== undefined && !blocking) checkLiveSignal(signal);
    if (this.namespace.closed) this.namespace.checkOpen();
    const rank = typeof to === 'number' && to >>> 0 === to && to < size ? to | 0 : this.checkDestination(to);
    const isValid = typeof from === 'number' && (from | 0) === from && from >= ANY_SOURCE && from < size;
    const source = isValid ? from | 0 : this.checkSource(from, blocking);
    const validTag = typeof tag === 'number' && (tag & MAX_TAG) === tag ? tag | 0 : checkTag(tag);
    const isTag = typeof intoTag === 'number' && (intoTag | 0) === intoTag && intoTag >= ANY_TAG;
    const wanted = isTag ? intoTag | 0 : checkTag(intoTag, 'intoTag');
    if (blocking) this.checkBlockingReceive(source);
    const element = isPlain(type, count, base) ? elementTypeOf(data) : undefined;
    const intoElement = isPlain(intoType, intoCount, intoBase) ? elementTypeOf(into) : undefined;
    const capacity = intoElement === undefined ? 0 : into!.byteLength;
    const payload = capacity > 0 ? null : this.payloadOf('into', into!, intoLayoutOf(given));

    let send: Operation | null;
    if (rank === NO_RANK) send = this.skip('data', data, given);
    else if (element !== undefined && context.sendShort(rank, validTag, data as TypedArray, element, data.byteLength))
      send = null;
    else if (into === data && intoBase === base)
      send = this.postSend(this.packed(data, given), {}, rank, validTag, blocking);
    else send = this.postSend(data, given, rank, validTag, blocking);

    if (send === null && payload === null && source !== NO_RANK) {
      const spin = !blocking ? Spin.None : timeout === undefined ? Spin.Full : Spin.Brief;
      const status = context.receiveShort(source, wanted, into as TypedArray, intoElement!, capacity, spin);
      if (status !== null) {
        progress.attend();
        progress.onAnswer();
        return blocking ? status : progress.ready(status);
      }
    }
    let receive: Operation<Status>;
    if (source === NO_RANK) receive = settledWith(NO_STATUS);
    else if (payload === null) receive = context.receive(source, wanted, into as TypedArray, intoElement!, capacity);
    else receive = context.receive(source, wanted, payload, null, payload.size);
    const both = send === null ? receive : new Both(send, receive);
    return blocking ? progress.waitSync(both, timeout) : progress.promise(both, timeout, signal);
  }

  /** A copy to send from, while the data itself is being replaced. */
  private packed(data: Data, layout: Layout): Uint8Array {
    const payload = this.payloadOf('data', data, layout);
    try {
      const copy = Buffer.allocUnsafeSlow(payload.size);
      payload.read(0, copy, 0, payload.size);
      return copy;
    } finally {
      payload.finish();
    }
  }
}
