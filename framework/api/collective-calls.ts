import { checkInteger, checkOptions, checkTimeout, invalidArgument } from '../arguments';
import {
  COLLECTIVE_KINDS,
  DONE,
  isReduction,
  type AlgorithmReport,
  type CollectiveKind,
  type GroupCollectives,
  type ReductionKind,
} from '../contracts/collectives';
import type { Data } from '../contracts/memory';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import { aborted, checkLiveSignal } from '../progress/cancellation';
import {
  KNOWN_OPTIONS,
  type AlgorithmQuery,
  type AllgatherOptions,
  type AlltoallOptions,
  type AnyCollectiveOptions,
  type BroadcastOptions,
  type GatherOptions,
  type OptionsFor,
  type ReduceScatterOptions,
  type RootOptions,
  type ScatterOptions,
} from './collective-arguments';
import { OperandChecks } from './collective-operands';
import { isPlain, PointToPoint } from './point-to-point';
import { Cells, isScalar, type Cell, type Scalar } from './scalars';

type Operand = Data | Scalar;
type Reduced<T> = T extends Data ? void : T extends bigint ? bigint : number;
type Options = AnyCollectiveOptions & AsyncWaitOptions;
type BlockKind = 'gather' | 'scatter' | 'allgather' | 'alltoall' | 'reduceScatter';

/** The part of a communicator whose calls every rank makes, in the same order. */
export class CollectiveCalls extends PointToPoint {
  // Made at the first collective, so that a communicator costs little until then.
  private ofGroup: GroupCollectives | null = null;
  private checks: OperandChecks | null = null;
  private readonly cells = new Cells();

  /** Settles when every rank has called it. */
  barrier(options?: AsyncWaitOptions): Promise<void> {
    return this.promiseOf('barrier', null, options);
  }

  barrierSync(options?: WaitOptions): void {
    'no inline';
    const barrier = this.startBarrier(options, true);
    if (barrier !== DONE) this.progress.waitSync(barrier, options?.timeout);
  }

  /** Copies the root's `data` over every other rank's. */
  broadcast(data: Data, options: BroadcastOptions & AsyncWaitOptions): Promise<void> {
    return this.promiseOf('broadcast', data, options);
  }

  broadcastSync(data: Data, options: BroadcastOptions & WaitOptions): void {
    const broadcast = this.startBroadcast(data, options, true);
    if (broadcast !== DONE) this.progress.waitSync(broadcast, options.timeout);
  }

  /** Combines the ranks' data element by element. The result for a plain number or bigint is returned. */
  allreduce<T extends Operand>(data: T, options: OptionsFor<T> & AsyncWaitOptions): Promise<Reduced<T>>;
  allreduce(data: Operand, options: Options): Promise<unknown> {
    return this.reduction('allreduce', data, options);
  }

  allreduceSync<T extends Operand>(data: T, options: OptionsFor<T> & WaitOptions): Reduced<T>;
  allreduceSync(data: Operand, options: Options): unknown {
    return this.reductionSync('allreduce', data, options);
  }

  /** Like `allreduce`, but only the root gets the result. */
  reduce<T extends Operand>(
    data: T,
    options: OptionsFor<T> & RootOptions & AsyncWaitOptions,
  ): Promise<Reduced<T> | undefined>;
  reduce(data: Operand, options: Options): Promise<unknown> {
    return this.reduction('reduce', data, options);
  }

  reduceSync<T extends Operand>(data: T, options: OptionsFor<T> & RootOptions & WaitOptions): Reduced<T> | undefined;
  reduceSync(data: Operand, options: Options): unknown {
    return this.reductionSync('reduce', data, options);
  }

  /** Like `allreduce`, but each rank gets the result for the ranks up to itself. */
  scan<T extends Operand>(data: T, options: OptionsFor<T> & AsyncWaitOptions): Promise<Reduced<T>>;
  scan(data: Operand, options: Options): Promise<unknown> {
    return this.reduction('scan', data, options);
  }

  scanSync<T extends Operand>(data: T, options: OptionsFor<T> & WaitOptions): Reduced<T>;
  scanSync(data: Operand, options: Options): unknown {
    return this.reductionSync('scan', data, options);
  }

  /** Like `scan`, but for the ranks before this one. Rank 0 gets no result, and its buffer is left as it is. */
  exscan<T extends Operand>(data: T, options: OptionsFor<T> & AsyncWaitOptions): Promise<Reduced<T> | undefined>;
  exscan(data: Operand, options: Options): Promise<unknown> {
    return this.reduction('exscan', data, options);
  }

  exscanSync<T extends Operand>(data: T, options: OptionsFor<T> & WaitOptions): Reduced<T> | undefined;
  exscanSync(data: Operand, options: Options): unknown {
    return this.reductionSync('exscan', data, options);
  }

  /** Like `allreduce`, but each rank gets only its own block of the result. */
  reduceScatter<T extends Data>(data: T, options: ReduceScatterOptions<T> & AsyncWaitOptions): Promise<void>;
  reduceScatter(data: Data, options: Options): Promise<void> {
    return this.promiseOf('reduceScatter', data, options);
  }

  reduceScatterSync<T extends Data>(data: T, options: ReduceScatterOptions<T> & WaitOptions): void;
  reduceScatterSync(data: Data, options: Options): void {
    this.blocksSync('reduceScatter', data, options);
  }

  /** Lays the ranks' data end to end in the root's `into`. */
  gather(data: Data, options: GatherOptions & AsyncWaitOptions): Promise<void> {
    return this.promiseOf('gather', data, options);
  }

  gatherSync(data: Data, options: GatherOptions & WaitOptions): void {
    this.blocksSync('gather', data, options);
  }

  /** Like `gather`, but to every rank. */
  allgather(data: Data, options: AllgatherOptions & AsyncWaitOptions): Promise<void> {
    return this.promiseOf('allgather', data, options);
  }

  allgatherSync(data: Data, options: AllgatherOptions & WaitOptions): void {
    this.blocksSync('allgather', data, options);
  }

  /** Deals out the root's `data`, a block to each rank's `into`. The other ranks may pass null. */
  scatter(data: Data | null, options: ScatterOptions & AsyncWaitOptions): Promise<void> {
    return this.promiseOf('scatter', data, options);
  }

  scatterSync(data: Data | null, options: ScatterOptions & WaitOptions): void {
    this.blocksSync('scatter', data!, options);
  }

  /** Block j of rank i's `data` becomes block i of rank j's `into`. */
  alltoall(data: Data, options: AlltoallOptions & AsyncWaitOptions): Promise<void> {
    return this.promiseOf('alltoall', data, options);
  }

  alltoallSync(data: Data, options: AlltoallOptions & WaitOptions): void {
    this.blocksSync('alltoall', data, options);
  }

  /** The component and the algorithm that would serve such a call, if it were the next. Nothing is sent. */
  algorithmFor(collective: CollectiveKind, options?: AlgorithmQuery): AlgorithmReport {
    if (!COLLECTIVE_KINDS.includes(collective))
      throw invalidArgument('collective', `one of ${COLLECTIVE_KINDS.join(', ')}`, collective);
    const { bytes = 0, op = 'sum' } = checkOptions(options);
    const reducer = isReduction(collective) ? this.services.collectives.reducerOf(op, 'Int32Array') : null;
    return this.open().algorithmFor(collective, checkInteger('bytes', bytes), reducer);
  }

  override free(): void {
    super.free();
    // So that the next collective finds the communicator closed, which the short way does not check.
    this.ofGroup = null;
  }

  /** For a collective that is made of several. */
  protected call<T>(options: AsyncWaitOptions | undefined, start: () => Operation<T>): Promise<T> {
    this.abandonIfAborted(options?.signal);
    return this.progress.call(options, start);
  }

  /** The Sync twin of `call`. Returns the timeout. */
  protected checkBlocking(options: WaitOptions | undefined): number {
    this.checkOpen();
    this.group.checkBlockable();
    return checkTimeout(checkOptions(options).timeout);
  }

  protected open(): GroupCollectives {
    this.checkOpen();
    this.ofGroup ??= this.services.collectives.of(this.group);
    return this.ofGroup;
  }

  private promiseOf(kind: CollectiveKind, data: Data | null, options: Options | undefined): Promise<void> {
    'no inline';
    const { progress } = this;
    try {
      let operation: Operation;
      if (kind === 'barrier') operation = this.startBarrier(options, false);
      else if (kind === 'broadcast') operation = this.startBroadcast(data!, options!, false);
      else if (kind === 'allreduce' || kind === 'reduce' || kind === 'scan' || kind === 'exscan')
        operation = this.startReduction(kind, data!, options!, false);
      else operation = this.startBlocks(kind, data!, options!, false);
      return operation === DONE
        ? progress.ready(undefined)
        : progress.promise(operation, options?.timeout, options?.signal);
    } catch (error) {
      return progress.failed(error);
    }
  }

  private blocksSync(kind: BlockKind, data: Data, options: Options): void {
    const operation = this.startBlocks(kind, data, options, true);
    if (operation !== DONE) this.progress.waitSync(operation, options.timeout);
  }

  private reduction(kind: ReductionKind, data: Operand, options: Options): Promise<unknown> {
    if (!isScalar(data)) return this.promiseOf(kind, data, options);
    try {
      const cell = this.wrap(data, checkOptions(options));
      return this.promiseOf(kind, cell, options).then(() => this.unwrap(kind, cell, data, options));
    } catch (error) {
      return this.progress.failed(error);
    }
  }

  private reductionSync(kind: ReductionKind, data: Operand, options: Options): unknown {
    const buffer = typeof data === 'object' || !isScalar(data) ? data : this.wrap(data, checkOptions(options));
    const operation = this.startReduction(kind, buffer, options, true);
    if (operation !== DONE) this.progress.waitSync(operation, options.timeout);
    return buffer === data ? undefined : this.unwrap(kind, buffer as Cell, data as Scalar, options);
  }

  private wrap(value: Scalar, { op, into, type, count, base }: Options): Cell {
    if (into === undefined && isPlain(type, count, base)) return this.cells.wrap(value, op);
    throw invalidArgument('data', 'a buffer if there is `into`, `type`, `count` or `base`', value);
  }

  private unwrap(kind: ReductionKind, cell: Cell, original: Scalar, options: Options): Scalar | undefined {
    const result = this.cells.unwrap(cell, original);
    const hasResult = kind === 'reduce' ? options.root === this.rank : kind !== 'exscan' || this.rank > 0;
    return hasResult ? result : undefined;
  }

  // Each of the next four reads its own options and tries the short way, since calls are slow until V8 has compiled them.

  private startBarrier(options: Options | undefined, blocking: boolean): Operation {
    let mayBlock = blocking;
    if (options !== undefined || this.namespace.mayNeedEventLoop) {
      mayBlock = this.checkWait(checkOptions(options), blocking);
      KNOWN_OPTIONS.barrier.sample(options);
    }
    return (this.ofGroup ?? this.open()).barrier(mayBlock);
  }

  private startBroadcast(data: Data, options: Options, blocking: boolean): Operation {
    'no inline';
    const given = typeof options === 'object' && options !== null ? options : checkOptions(options);
    const { root, type, count, base, timeout, signal } = given;
    const isUnlimited = timeout === undefined && signal === undefined && !this.namespace.mayNeedEventLoop;
    const mayBlock = isUnlimited ? blocking : this.checkWait(given, blocking);
    KNOWN_OPTIONS.broadcast.sample(given);
    const isShort = type === undefined && count === undefined && base === undefined && this.ofGroup !== null;
    const short = isShort ? this.ofGroup!.startShort('broadcast', data, undefined, root, undefined, mayBlock) : null;
    return short ?? this.startGeneral('broadcast', data, given, mayBlock);
  }

  private startReduction(kind: ReductionKind, data: Data, options: Options, blocking: boolean): Operation {
    'no inline';
    const given = typeof options === 'object' && options !== null ? options : checkOptions(options);
    const { op, into, root, type, count, base, recordLength, timeout, signal } = given;
    const isUnlimited = timeout === undefined && signal === undefined && !this.namespace.mayNeedEventLoop;
    const mayBlock = isUnlimited ? blocking : this.checkWait(given, blocking);
    KNOWN_OPTIONS[kind].sample(given);
    const isPlainData = type === undefined && count === undefined && base === undefined && recordLength === undefined;
    const isShort = isPlainData && typeof op === 'string' && this.ofGroup !== null;
    const short = isShort
      ? this.ofGroup!.startShort(kind, data, into, kind === 'reduce' ? root : 0, op, mayBlock)
      : null;
    return short ?? this.startGeneral(kind, data, given, mayBlock);
  }

  private startBlocks(kind: BlockKind, data: Data, options: Options, blocking: boolean): Operation {
    'no inline';
    const given = typeof options === 'object' && options !== null ? options : checkOptions(options);
    const { timeout, signal } = given;
    const isUnlimited = timeout === undefined && signal === undefined && !this.namespace.mayNeedEventLoop;
    const mayBlock = isUnlimited ? blocking : this.checkWait(given, blocking);
    KNOWN_OPTIONS[kind].sample(given);
    const isShort =
      this.ofGroup !== null &&
      isPlain(given.type, given.count, given.base) &&
      isPlain(given.intoType, given.intoCount, given.intoBase) &&
      isPlain(given.counts, given.intoCounts, given.displacements) &&
      given.intoDisplacements === undefined &&
      given.recordLength === undefined;
    const short = isShort ? this.startEvenBlocks(kind, data, given, mayBlock) : null;
    return short ?? this.startGeneral(kind, data, given, mayBlock);
  }

  /** A rank that only gives, or only gets, passes its one array as if in place. */
  private startEvenBlocks(kind: BlockKind, data: Data, { into, root, op }: Options, mayBlock: boolean) {
    const collectives = this.ofGroup!;
    const isRooted = kind === 'gather' || kind === 'scatter';
    if (isRooted && root !== this.rank)
      return collectives.startShort(kind, kind === 'gather' ? data : into, undefined, root, undefined, mayBlock);
    if (into === undefined || (kind === 'reduceScatter' && typeof op !== 'string')) return null;
    return collectives.startShort(
      kind,
      data,
      into,
      isRooted ? root : 0,
      kind === 'reduceScatter' ? op : undefined,
      mayBlock,
    );
  }

  private startGeneral(kind: Exclude<CollectiveKind, 'barrier'>, data: Data, options: Options, mayBlock: boolean) {
    'no inline';
    const collectives = this.open();
    this.checks ??= new OperandChecks({
      rank: this.rank,
      size: this.size,
      memory: this.services.memory,
      collectives: this.services.collectives,
      payloadOf: (name, buffer, layout) => this.payloadOf(name, buffer, layout),
      checkRoot: (root) => this.checkRank('root', root),
    });
    const operands = this.checks.operandsOf(kind, data, options);
    this.progress.mayBlock = mayBlock;
    return collectives.start(kind, operands);
  }

  /** Returns whether the call may wait in place. */
  private checkWait(options: AsyncWaitOptions, blocking: boolean): boolean {
    'no inline';
    if (blocking) return this.checkBlocking(options) === Infinity;
    this.abandonIfAborted(options.signal);
    checkTimeout(options.timeout);
    checkLiveSignal(options.signal);
    return false;
  }

  /** The other ranks are waiting whether a signal fired just before the call or just after it. */
  private abandonIfAborted(signal: AbortSignal | undefined): void {
    if (signal?.aborted === true) this.services.collectives.of(this.group).abandonNext(aborted('the call', signal));
  }
}
