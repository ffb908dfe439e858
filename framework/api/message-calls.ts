import { checkBoolean, checkInteger, checkOptions, checkTimeout, invalidArgument } from '../arguments';
import type { Data } from '../contracts/memory';
import { ANY_TAG, NO_RANK, NO_STATUS, type BorrowedMessage, type Message, type Status } from '../contracts/messaging';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import { RankwireError } from '../errors';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import { checkLiveSignal } from '../progress/cancellation';
import { iterate } from '../progress/iterate';
import { settledWith } from '../progress/latch';
import { Batch } from './batch';
import { CommunicatorBase } from './communicator-base';
import {
  checkTag,
  checkWantedTag,
  PEEK_OPTIONS,
  PROBE_OPTIONS,
  RECV_ENTRY_OPTIONS,
  RECV_MESSAGE_OPTIONS,
  SEND_ENTRY_OPTIONS,
  type BatchEntry,
  type BorrowOptions,
  type MatchOptions,
  type ReceiveMessageOptions,
  type ReceiveOptions,
  type SendOptions,
} from './message-arguments';
import { TransferSet, type Transfer } from './transfer-set';

type AnyEntry = Partial<SendOptions & ReceiveOptions & Record<'send' | 'recv', Data>>;

const DEFAULT_MAX_BYTES = 2 ** 30;
const NO_LOAN = { release() {}, [Symbol.dispose]() {} };

/** The part of a communicator that looks at messages, receives them whole, and makes batches of them. */
export class MessageCalls extends CommunicatorBase {
  /** Checks sends and receives once, to be started together any number of times. It sends nothing itself. */
  batch(entries: readonly BatchEntry[]): Batch {
    this.checkOpen();
    if (!Array.isArray(entries)) throw invalidArgument('entries', 'an array', entries);
    const transfers = Array.from(entries, (entry: AnyEntry, index) => {
      try {
        return this.checkEntry(entry);
      } catch (error) {
        if (error instanceof RankwireError)
          throw new RankwireError(error.code, `batch entry ${index}: ${error.message}`);
        throw error;
      }
    });
    const owner = {
      checkOpen: () => this.checkOpen(),
      checkBlockable: () => {
        if (this.namespace.mayNeedEventLoop) for (const { peer } of transfers) this.checkSource(peer, true);
      },
    };
    return new Batch(owner, this.progress, new TransferSet(this.context, this.progress, this.rank, transfers));
  }

  /** Receives a message of any size into a new buffer, or borrows it. */
  recvMessage(options: BorrowOptions & AsyncWaitOptions): Promise<BorrowedMessage>;
  recvMessage(options?: ReceiveMessageOptions & AsyncWaitOptions): Promise<Message<ArrayBuffer>>;
  recvMessage(options?: ReceiveMessageOptions & AsyncWaitOptions): Promise<Message<ArrayBuffer>> {
    try {
      const { timeout, signal } = checkOptions(options);
      checkTimeout(timeout);
      checkLiveSignal(signal);
      return this.progress.promise(this.startReceiveMessage(checkOptions(options), false), timeout, signal);
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  recvMessageSync(options: BorrowOptions & WaitOptions): BorrowedMessage;
  recvMessageSync(options?: ReceiveMessageOptions & WaitOptions): Message<ArrayBuffer>;
  recvMessageSync(options?: ReceiveMessageOptions & WaitOptions): Message<ArrayBuffer> {
    return this.progress.callSync(options, () => this.startReceiveMessage(checkOptions(options), true));
  }

  /** Receives messages one at a time, as the loop asks for them, until the communicator closes or no sender remains. */
  messages(options: BorrowOptions & AsyncWaitOptions): AsyncGenerator<BorrowedMessage, void>;
  messages(options?: ReceiveMessageOptions & AsyncWaitOptions): AsyncGenerator<Message<ArrayBuffer>, void>;
  messages(options?: ReceiveMessageOptions & AsyncWaitOptions): AsyncGenerator<Message<ArrayBuffer>, void> {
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

  private startReceiveMessage(options: ReceiveMessageOptions, blocking: boolean): Operation<Message<ArrayBuffer>> {
    const { from, tag, maxBytes, borrow = false } = options;
    RECV_MESSAGE_OPTIONS.check(options);
    const limit = checkMaxBytes(maxBytes);
    const [source, wanted] = [this.checkSource(from, blocking), checkWantedTag(tag)];
    checkBoolean('borrow', borrow);
    if (source === NO_RANK)
      return settledWith({ data: new Uint8Array(0), source, tag: ANY_TAG, ...(borrow && NO_LOAN) });
    return borrow
      ? this.context.borrowMessage(source, wanted, limit, blocking)
      : this.context.receiveMessage(source, wanted, limit);
  }

  private startProbe(options: MatchOptions, blocking: boolean): Operation<Status> {
    const { from, tag } = options;
    PROBE_OPTIONS.check(options);
    const [source, wanted] = [this.checkSource(from, blocking), checkWantedTag(tag)];
    return source === NO_RANK ? settledWith(NO_STATUS) : this.context.probe(source, wanted);
  }

  private checkEntry(entry: AnyEntry): Transfer {
    if (typeof entry !== 'object' || entry === null || (entry.send === undefined) === (entry.recv === undefined))
      throw invalidArgument('entry', 'an object with either `send` or `recv`', entry);
    const { send, recv, to, from, tag, type, count, base } = entry;
    const isSend = send !== undefined;
    (isSend ? SEND_ENTRY_OPTIONS : RECV_ENTRY_OPTIONS).check(entry);
    const peer = isSend ? this.checkDestination(to) : this.checkSource(from, false);
    const validTag = isSend && tag === undefined ? 0 : (isSend ? checkTag : checkWantedTag)(tag);
    const newPayload = () => this.payloadOf(isSend ? 'send' : 'recv', isSend ? send : recv!, { type, count, base });
    return { isSend, peer, tag: validTag, payload: newPayload(), newPayload };
  }
}

export function checkMaxBytes(maxBytes: unknown): number {
  return maxBytes === Infinity ? MAX_VIEW_BYTES : checkInteger('maxBytes', maxBytes ?? DEFAULT_MAX_BYTES);
}
