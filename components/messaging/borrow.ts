import { formatSize } from '../../config';
import { showOnly } from '../../framework/api/show-only';
import type { BorrowedMessage, Message, Status } from '../../framework/contracts/messaging';
import type { Operation, OperationListener, ProgressSource } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import { clock } from '../../framework/progress/event-loop';
import { BaseOperation } from '../../framework/progress/operation';
import type { Lender } from '../../framework/progress/request';
import type { Shared } from './channel';
import { MESSAGE_OVERHEAD } from './flow';

/** A receive that waits this long, while a sender waits for a release, is taken for a forgotten one. */
const WARN_AFTER_MS = 1000;

/** What loans need of their context. */
interface Receiver {
  receive(from: number, tag: number, into: Lender, element: null, maxBytes: number): Operation<unknown>;
  /** Throws if no such message can come. */
  peek(from: number, tag: number): Status | null;
}

/** One context's messages that the program has borrowed, and the receives that wait until it has released some. */
export class Loans {
  bytes = 0;
  /** How many lie in their senders' memory. Each of those sends is still pending. */
  inPlace = 0;
  readonly heldBack = new Set<Borrow>();

  constructor(
    readonly context: Receiver,
    readonly shared: Shared,
  ) {}

  borrow(from: number, tag: number, maxBytes: number, blocking: boolean): Operation<BorrowedMessage> {
    const { unexpectedLimit, stalls } = this.shared;
    const borrow = new Borrow(this, from, tag, maxBytes);
    if (this.bytes < unexpectedLimit) return borrow.post();
    const problem =
      `the borrowed messages that are not released have reached messaging_unexpected_limit ` +
      `(${formatSize(unexpectedLimit)}). Release each one, or raise the limit.`;
    if (blocking) throw new RankwireError('WOULD_DEADLOCK', problem);
    stalls.warnOfLoans(`a receive is waiting, because ${problem}`);
    this.heldBack.add(borrow);
    this.reconsider();
    return borrow;
  }

  repay(cost: number): void {
    this.bytes -= cost;
    for (const borrow of this.heldBack) {
      if (this.bytes >= this.shared.unexpectedLimit) break;
      this.heldBack.delete(borrow);
      borrow.post();
    }
    this.shared.progress.attend();
  }

  /** Fails the receives that are held back for a message that can no longer come. */
  reconsider(): void {
    for (const borrow of this.heldBack) {
      try {
        this.context.peek(borrow.from, borrow.tag);
      } catch (error) {
        borrow.cancel(error as RankwireError);
      }
    }
  }
}

/** A receive whose message is lent to the program. It is a progress source only to keep time, for Sync calls too. */
export class Borrow extends BaseOperation<BorrowedMessage> implements Lender, OperationListener, ProgressSource {
  private receive: Operation<unknown> | null = null;
  private giveBack: (() => void) | null = null;
  private warnAt = Infinity;

  constructor(
    private readonly loans: Loans,
    readonly from: number,
    readonly tag: number,
    private readonly maxBytes: number,
  ) {
    super();
  }

  post(): this {
    const { context, shared, inPlace } = this.loans;
    const receive = (this.receive = context.receive(this.from, this.tag, this, null, this.maxBytes));
    receive.listener = this;
    if (receive.settled) this.onSettled(receive);
    else if (inPlace > 0 && !shared.stalls.hasWarnedOfLoans) {
      this.warnAt = clock() + WARN_AFTER_MS;
      shared.progress.add(this);
    }
    return this;
  }

  allocate(size: number): Uint8Array<ArrayBuffer> {
    const { frames } = this.loans.shared;
    const buffer = frames.take(size);
    this.giveBack = () => frames.giveBack(buffer);
    return new Uint8Array(buffer, 0, size);
  }

  lendInPlace(mapped: Uint8Array, onReleased: () => void): Uint8Array<ArrayBuffer> {
    const { loans } = this;
    const data = loans.shared.frames.viewOf(mapped);
    loans.inPlace++;
    this.giveBack = () => {
      loans.inPlace--;
      onReleased();
    };
    return data;
  }

  /** A failed transfer's buffer is not reused, since a stopped sender may yet write to it. */
  onSettled({ error, result }: Operation<unknown>): void {
    const { loans, giveBack } = this;
    this.stopKeepingTime();
    if (error !== null) return this.fail(error);
    const { data, source, tag } = result as Message<ArrayBuffer>;
    const cost = data.length + MESSAGE_OVERHEAD;
    loans.bytes += cost;
    this.succeed(
      new Frame(data, source, tag, () => {
        giveBack!();
        loans.repay(cost);
      }),
    );
  }

  cancel(reason: RankwireError): void {
    if (this.loans.heldBack.delete(this)) this.fail(reason);
    else this.receive!.cancel(reason);
  }

  describe(): string {
    return this.receive?.describe() ?? 'recv that is held back until a borrowed message is released';
  }

  progress(): number {
    if (clock() < this.warnAt) return 0;
    const { inPlace, shared } = this.loans;
    this.stopKeepingTime();
    if (inPlace > 0)
      shared.stalls.warnOfLoans(
        `a receive has waited ${WARN_AFTER_MS} ms while ${inPlace} borrowed message(s) are not released. ` +
          `Each keeps its send pending, which may be what stops the sender.`,
      );
    return 0;
  }

  prepareToSleep(): number {
    return Math.max(this.warnAt - clock(), 1);
  }

  private stopKeepingTime(): void {
    if (this.warnAt !== Infinity) this.loans.shared.progress.remove(this);
    this.warnAt = Infinity;
  }
}

class Frame implements BorrowedMessage {
  constructor(
    private view: Uint8Array<ArrayBuffer> | null,
    readonly source: number,
    readonly tag: number,
    private readonly onReleased: () => void,
  ) {}

  get data(): Uint8Array<ArrayBuffer> {
    if (this.view === null) throw new RankwireError('CLOSED', 'the borrowed message was released');
    return this.view;
  }

  release(): void {
    if (this.view === null) return;
    this.view = null;
    this.onReleased();
  }

  [Symbol.dispose](): void {
    this.release();
  }
}

showOnly(Frame, 'BorrowedMessage', ['source', 'tag']);
