import { checkInteger, checkOptions, invalidArgument } from '../arguments';
import type { Data, DeviceBuffer, Payload } from '../contracts/memory';
import { NO_RANK } from '../contracts/messaging';
import type { OpenWindow, Word } from '../contracts/onesided';
import type { Group } from '../contracts/peers';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import type { Direction } from '../contracts/rma';
import type { AtomicOperation } from '../contracts/transport';
import { RankwireError } from '../errors';
import { bytesOf } from '../memory/bytes';
import { aborted } from '../progress/cancellation';
import { settledWith } from '../progress/latch';
import type { Progress } from '../progress/progress';
import { arrayTypeOf, elementNameOf } from './collective-arguments';
import { impliedPeerOf } from './communicator-base';
import type { Services } from './services';
import { showOnly } from './show-only';
import { ACCUMULATE_OPTIONS, ATOMIC_OPTIONS, FLUSH_OPTIONS, GET_OPTIONS, PUT_OPTIONS } from './window-arguments';
import { hasNoLimits, isIndex, isSimple, isWord, type PeerOptional, type TransferOptions } from './window-arguments';
import type { AccumulateOptions, AtomicOptions, FlushOptions, GetOptions, PutOptions } from './window-arguments';

/** The type of an atomic's result: that of its operand, without the literal. */
export type WordLike<W extends Word> = W extends bigint ? bigint : number;

export type WindowOver<D extends Data> = Window<D extends DeviceBuffer ? DeviceBuffer : Uint8Array>;

/** Memory that each member of a communicator exposes to the others' puts, gets and atomics. */
export class Window<Local extends Uint8Array | DeviceBuffer = Uint8Array> {
  /** This member's part. Closing an allocated window frees it. */
  readonly local: Local;
  private readonly progress: Progress;
  private readonly peer: number | undefined;

  constructor(
    private readonly services: Services,
    private readonly group: Group,
    private readonly open: OpenWindow,
  ) {
    this.local = open.local as Local;
    this.progress = services.progress;
    this.peer = impliedPeerOf(group);
  }

  /** The bytes in a member's part. */
  sizeAt(rank: number): number {
    return this.open.sizeAt(this.checkRank('rank', rank));
  }

  /**
   * A member's part as an array, if it is mapped here: then loads and stores need no call. Null if it is not, or if
   * it is another's and read-only. Once the window has closed, the array no longer reaches the part.
   */
  viewAt(rank: number): Uint8Array | null {
    return this.open.viewAt(this.checkTarget('rank', rank, false));
  }

  /** Settles when the target's memory holds the data. */
  put(data: Data, options: PeerOptional<PutOptions> & AsyncWaitOptions = {}): Promise<void> {
    try {
      if (this.putNow(data, options)) return this.progress.ready(undefined);
    } catch (error) {
      return this.progress.failed(error);
    }
    return this.transfer('put', data, options);
  }

  putSync(data: Data, options: PeerOptional<PutOptions> & WaitOptions = {}): void {
    if (!this.putNow(data, options)) this.transferSync('put', data, options);
  }

  get(into: Data, options: PeerOptional<GetOptions> & AsyncWaitOptions = {}): Promise<void> {
    try {
      if (this.getNow(into, options)) return this.progress.ready(undefined);
    } catch (error) {
      return this.progress.failed(error);
    }
    return this.transfer('get', into, options);
  }

  getSync(into: Data, options: PeerOptional<GetOptions> & WaitOptions = {}): void {
    if (!this.getNow(into, options)) this.transferSync('get', into, options);
  }

  /** Combines `data` into the target's memory, each element atomically. Settles when that holds the result. */
  accumulate(data: Data, options: PeerOptional<AccumulateOptions> & AsyncWaitOptions): Promise<void> {
    try {
      if (this.accumulateNow(data, options)) return this.progress.ready(undefined);
    } catch (error) {
      return this.progress.failed(error);
    }
    return this.progress.call(options, () => this.startAccumulate(data, checkOptions(options), false));
  }

  accumulateSync(data: Data, options: PeerOptional<AccumulateOptions> & WaitOptions): void {
    if (this.accumulateNow(data, options)) return;
    this.progress.callSync(options, () => this.startAccumulate(data, checkOptions(options), true));
  }

  /** Each atomic gives the previous value, signed. It is 64 bits wide for a bigint, and 32 for a number. */
  fetchAdd<W extends Word>(
    value: W,
    options: PeerOptional<AtomicOptions> & AsyncWaitOptions = {},
  ): Promise<WordLike<W>> {
    return this.atomic('fetchAdd', value, value, options) as Promise<WordLike<W>>;
  }

  fetchAddSync<W extends Word>(value: W, options: PeerOptional<AtomicOptions> & WaitOptions = {}): WordLike<W> {
    return (this.atomicNow('fetchAdd', value, value, options) ??
      this.atomicSync('fetchAdd', value, value, options)) as WordLike<W>;
  }

  swap<W extends Word>(value: W, options: PeerOptional<AtomicOptions> & AsyncWaitOptions = {}): Promise<WordLike<W>> {
    return this.atomic('swap', value, value, options) as Promise<WordLike<W>>;
  }

  swapSync<W extends Word>(value: W, options: PeerOptional<AtomicOptions> & WaitOptions = {}): WordLike<W> {
    return (this.atomicNow('swap', value, value, options) ??
      this.atomicSync('swap', value, value, options)) as WordLike<W>;
  }

  /** Stores `value` if the word equals `expected`. */
  compareSwap<W extends Word>(
    expected: W,
    value: WordLike<W>,
    options: PeerOptional<AtomicOptions> & AsyncWaitOptions = {},
  ): Promise<WordLike<W>> {
    return this.atomic('compareSwap', value, expected, options) as Promise<WordLike<W>>;
  }

  compareSwapSync<W extends Word>(
    expected: W,
    value: WordLike<W>,
    options: PeerOptional<AtomicOptions> & WaitOptions = {},
  ): WordLike<W> {
    return (this.atomicNow('compareSwap', value, expected, options) ??
      this.atomicSync('compareSwap', value, expected, options)) as WordLike<W>;
  }

  /** Waits for this member's earlier operations. */
  flush(options?: FlushOptions & AsyncWaitOptions): Promise<void> {
    return this.progress.call(options, () => this.startFlush(options, false));
  }

  flushSync(options?: FlushOptions & WaitOptions): void {
    this.progress.callSync(options, () => this.startFlush(options, true));
  }

  /** Collective: waits for every member's earlier operations. */
  fence(options?: AsyncWaitOptions): Promise<void> {
    return this.callTogether(options, () => this.startFence(false));
  }

  fenceSync(options?: WaitOptions): void {
    this.progress.callSync(options, () => this.startFence(true));
  }

  /** Collective, like `fence`. The part is withdrawn even if it fails. Closing again does nothing. */
  close(options?: AsyncWaitOptions): Promise<void> {
    return this.callTogether(options, () => this.open.close());
  }

  closeSync(options?: WaitOptions): void {
    if (!this.open.closed && !this.group.namespace.closed && !this.group.namespace.endedBy) this.group.checkBlockable();
    this.progress.callSync(options, () => this.open.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The other members are waiting whether a signal fired just before a collective call or just after it. */
  private callTogether(options: AsyncWaitOptions | undefined, start: () => Operation): Promise<void> {
    if (options?.signal?.aborted === true && !this.open.closed)
      this.open.abandonFence(aborted('the call', options.signal));
    return this.progress.call(options, start);
  }

  private putNow(data: Data, options: PeerOptional<PutOptions> & AsyncWaitOptions): boolean {
    PUT_OPTIONS.sample(options);
    if (!isSimple(options)) return false;
    const { to = this.peer, offset = 0 } = options;
    const bytes = bytesOf('data', data);
    return bytes !== null && typeof to === 'number' && isIndex(offset) && this.open.putNow(to, offset, bytes);
  }

  private getNow(into: Data, options: PeerOptional<GetOptions> & AsyncWaitOptions): boolean {
    GET_OPTIONS.sample(options);
    if (!isSimple(options)) return false;
    const { from = this.peer, offset = 0 } = options;
    const bytes = bytesOf('into', into);
    return bytes !== null && typeof from === 'number' && isIndex(offset) && this.open.getNow(from, offset, bytes);
  }

  private accumulateNow(data: Data, options: PeerOptional<AccumulateOptions> & AsyncWaitOptions): boolean {
    ACCUMULATE_OPTIONS.sample(options);
    if (!isSimple(options)) return false;
    const { op, to = this.peer, offset = 0 } = options;
    const bytes = bytesOf('data', data);
    const element = bytes === null ? undefined : arrayTypeOf(data);
    if (element === undefined || typeof to !== 'number' || !isIndex(offset)) return false;
    return this.open.accumulateNow(op, element, to, offset, bytes!);
  }

  private atomicNow(
    operation: AtomicOperation,
    value: Word,
    expected: Word,
    options: PeerOptional<AtomicOptions> & AsyncWaitOptions,
  ): Word | undefined {
    ATOMIC_OPTIONS.sample(options);
    if (!hasNoLimits(options) || !isWord(value)) return undefined;
    if (operation === 'compareSwap' && !(typeof expected === typeof value && isWord(expected))) return undefined;
    const { at = this.peer, offset = 0 } = options;
    if (typeof at !== 'number' || !isIndex(offset)) return undefined;
    return this.open.atomicNow(operation, at, offset, value, expected);
  }

  private transfer(direction: Direction, data: Data, options: TransferOptions): Promise<void> {
    return this.progress.call(options, () => this.startTransfer(direction, data, options, false));
  }

  private transferSync(direction: Direction, data: Data, options: TransferOptions): void {
    this.progress.callSync(options, () => this.startTransfer(direction, data, options, true));
  }

  private atomic(
    operation: AtomicOperation,
    value: Word,
    expected: Word,
    options: PeerOptional<AtomicOptions> & AsyncWaitOptions,
  ) {
    const previous = this.atomicNow(operation, value, expected, options);
    return previous === undefined
      ? this.atomicLater(operation, value, expected, options)
      : this.progress.ready(previous);
  }

  private atomicLater(
    operation: AtomicOperation,
    value: Word,
    expected: Word,
    options: PeerOptional<AtomicOptions> & WaitOptions = {},
  ) {
    return this.progress.call(options, () => this.startAtomic(operation, value, expected, options, false));
  }

  private atomicSync(
    operation: AtomicOperation,
    value: Word,
    expected: Word,
    options: PeerOptional<AtomicOptions> & WaitOptions = {},
  ) {
    return this.progress.callSync(options, () => this.startAtomic(operation, value, expected, options, true));
  }

  private startTransfer(direction: Direction, data: Data, given: TransferOptions, blocking: boolean): Operation {
    const options: Partial<PutOptions & GetOptions> = checkOptions(given);
    const isPut = direction === 'put';
    const rank = this.checkPeer(isPut ? 'to' : 'from', isPut ? options.to : options.from, blocking);
    const payload = this.services.typerep.payloadOf(isPut ? 'data' : 'into', data, options);
    return rank === NO_RANK ? skip(payload) : this.open.transfer(direction, rank, payload, options);
  }

  private startAccumulate(data: Data, options: Partial<AccumulateOptions>, blocking: boolean): Operation {
    const { op, to, type, targetType } = options;
    const rank = this.checkPeer('to', to, blocking);
    const payload = this.services.typerep.payloadOf('data', data, options);
    const element = elementNameOf(data, type);
    if (targetType !== undefined && !(targetType?.element && elementNameOf(data, targetType) === element))
      throw invalidArgument('targetType', `made of the elements of a ${element}, like \`data\``, targetType);
    if (rank === NO_RANK) return skip(payload);
    return this.open.accumulate(payload, { op: op!, element, rank, layout: options, blocking });
  }

  private startAtomic(
    operation: AtomicOperation,
    operand: Word,
    expected: Word,
    options: PeerOptional<AtomicOptions>,
    blocking: boolean,
  ): Operation<Word> {
    const { at = this.peer, offset: givenOffset = 0 } = checkOptions(options);
    const rank = this.checkTarget('at', at, blocking);
    if (!isWord(operand)) throw invalidArgument('value', 'a 32-bit integer or a 64-bit bigint', operand);
    if (typeof expected !== typeof operand || !isWord(expected)) {
      throw invalidArgument('expected', 'an integer of the same type and width as `value`', expected);
    }
    const offset = checkInteger('offset', givenOffset, Number.MIN_SAFE_INTEGER);
    return this.open.atomic({ operation, rank, offset, operand, expected, blocking });
  }

  private startFlush(options: FlushOptions | undefined, blocking: boolean): Operation {
    FLUSH_OPTIONS.sample(options);
    const { to } = checkOptions(options);
    // Nothing is ever under way to NO_RANK.
    if (to !== undefined) return this.open.flush(this.checkPeer('to', to, blocking));
    this.checkOpen(blocking);
    return this.open.flush(null);
  }

  private startFence(blocking: boolean): Operation {
    this.checkOpen(blocking);
    return this.open.fence();
  }

  private checkOpen(blockingOnAll: boolean): void {
    if (this.open.closed) throw new RankwireError('CLOSED', 'the window is closed');
    this.group.namespace.checkConnected();
    if (blockingOnAll) this.group.checkBlockable();
  }

  /** A rank, or `NO_RANK`. */
  private checkPeer(name: 'to' | 'from', given: unknown = this.peer, blocking: boolean): number {
    if (given !== NO_RANK) return this.checkTarget(name, given, blocking);
    this.checkOpen(false);
    return NO_RANK;
  }

  private checkTarget(name: string, given: unknown, blocking: boolean): number {
    const { group } = this;
    this.checkOpen(false);
    const rank = this.checkRank(name, given);
    if (blocking && group.namespace.mayNeedEventLoop) group.peerAt(rank).checkBlockable();
    return rank;
  }

  private checkRank(name: string, rank: unknown): number {
    if (isIndex(rank) && rank < this.group.size) return rank | 0;
    throw invalidArgument(name, `a rank from 0 to ${this.group.size - 1}`, rank);
  }
}

showOnly(Window, 'Window', ['local']);

function skip(payload: Payload): Operation {
  payload.finish();
  return settledWith(undefined);
}
