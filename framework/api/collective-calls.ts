import { checkOptions, checkTimeout, invalidArgument } from '../arguments';
import {
  COLLECTIVES,
  type BlockSizes,
  type Collectives,
  type GroupCollectives,
  type ReduceFunction,
  type ReduceOpName,
  type Repeatable,
} from '../contracts/collectives';
import type { Data, Payload } from '../contracts/memory';
import type { Group } from '../contracts/peers';
import type { AsyncWaitOptions, Operation, WaitOptions } from '../contracts/progress';
import { withExplicitType, type Layout } from '../datatype';
import { aborted } from '../progress/cancellation';
import {
  arrayTypeOf,
  blockSizesOf,
  checkSize,
  elementSizeOf,
  elementNameOf,
  hasEqualBlocks,
  intoLayoutOf,
  totalOf,
  type AllgatherOptions,
  type AllreduceOptions,
  type AlltoallOptions,
  type BroadcastOptions,
  type GatherOptions,
  type ReduceOptions,
  type RootOptions,
  type ScatterOptions,
} from './collective-arguments';
import { isPlain, PointToPoint } from './point-to-point';
import { Cells, isScalar, type Cell, type Scalar } from './scalars';
import type { Services } from './services';
import { ShortCollectives, type ShortKind } from './short-collectives';

type Operand = Data | Scalar;
type FunctionFor<T> = T extends bigint | BigInt64Array | BigUint64Array ? ReduceFunction<bigint> : ReduceFunction;
type OptionsFor<T> = AllreduceOptions<ReduceOpName | NoInfer<FunctionFor<T>>>;
type Reduced<T> = T extends Data ? void : T extends bigint ? bigint : number;
type AnyReduceOptions = Partial<ReduceOptions> & AsyncWaitOptions;

/** The part of a communicator whose calls every rank makes, in the same order. */
export class CollectiveCalls extends PointToPoint {
  private readonly collectives: Collectives;
  private readonly ofGroup: GroupCollectives;
  private readonly short: ShortCollectives;
  private readonly cells = new Cells();
  private lastBarrier: Repeatable | null = null;

  constructor(services: Services, group: Group) {
    super(services, group);
    this.collectives = services.resolve(COLLECTIVES);
    this.ofGroup = this.collectives.of(group);
    this.short = new ShortCollectives(this.ofGroup, this.rank, (...call) => this.prepare(...call));
  }

  /** Settles when every rank has called it. */
  barrier(options?: AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startBarrier());
  }

  barrierSync(options?: WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startBarrier(), timeout);
  }

  /** Copies the root's `data` over every other rank's. */
  broadcast(data: Data, options: BroadcastOptions & AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startBroadcast(data, checkOptions(options)));
  }

  broadcastSync(data: Data, options: BroadcastOptions & WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startBroadcast(data, checkOptions(options)), timeout);
  }

  /** Like `allreduce`, but only the root gets the result. */
  reduce<T extends Operand>(
    data: T,
    options: OptionsFor<T> & RootOptions & AsyncWaitOptions,
  ): Promise<Reduced<T> | undefined>;
  reduce(data: Operand, options: AnyReduceOptions): Promise<unknown> {
    return this.reduction(data, options, true);
  }

  reduceSync<T extends Operand>(data: T, options: OptionsFor<T> & RootOptions & WaitOptions): Reduced<T> | undefined;
  reduceSync(data: Operand, options: AnyReduceOptions): unknown {
    return this.reductionSync(data, options, true);
  }

  /** Combines the ranks' data element by element. The result for a plain number or bigint is returned. */
  allreduce<T extends Operand>(data: T, options: OptionsFor<T> & AsyncWaitOptions): Promise<Reduced<T>>;
  allreduce(data: Operand, options: AnyReduceOptions): Promise<unknown> {
    return this.reduction(data, options, false);
  }

  allreduceSync<T extends Operand>(data: T, options: OptionsFor<T> & WaitOptions): Reduced<T>;
  allreduceSync(data: Operand, options: AnyReduceOptions): unknown {
    return this.reductionSync(data, options, false);
  }

  /** Lays the ranks' data end to end in the root's `into`. */
  gather(data: Data, options: GatherOptions & AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startGather(data, checkOptions(options)));
  }

  gatherSync(data: Data, options: GatherOptions & WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startGather(data, checkOptions(options)), timeout);
  }

  /** Like `gather`, but to every rank. */
  allgather(data: Data, options: AllgatherOptions & AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startAllgather(data, checkOptions(options)));
  }

  allgatherSync(data: Data, options: AllgatherOptions & WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startAllgather(data, checkOptions(options)), timeout);
  }

  /** Deals out the root's `data`, a block to each rank's `into`. The other ranks may pass null. */
  scatter(data: Data | null, options: ScatterOptions & AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startScatter(data, checkOptions(options)));
  }

  scatterSync(data: Data | null, options: ScatterOptions & WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startScatter(data, checkOptions(options)), timeout);
  }

  /** Block j of rank i's `data` becomes block i of rank j's `into`. */
  alltoall(data: Data, options: AlltoallOptions & AsyncWaitOptions): Promise<void> {
    return this.call(options, () => this.startAlltoall(data, checkOptions(options)));
  }

  alltoallSync(data: Data, options: AlltoallOptions & WaitOptions): void {
    const timeout = this.checkBlocking(options);
    this.progress.waitSync(this.startAlltoall(data, checkOptions(options)), timeout);
  }

  protected call<T>(options: AsyncWaitOptions | undefined, start: () => Operation<T>): Promise<T> {
    // The other ranks are waiting whether a signal fired just before the call or just after it.
    if (options?.signal?.aborted === true) this.ofGroup.abandonNext(aborted('the call', options.signal));
    return this.progress.call(options, start);
  }

  protected open(): GroupCollectives {
    this.group.namespace.checkOpen();
    return this.ofGroup;
  }

  /** Returns the timeout. */
  protected checkBlocking(options: WaitOptions | undefined): number {
    'no inline';
    this.group.namespace.checkOpen();
    this.group.checkBlockable();
    const timeout = checkTimeout(checkOptions(options).timeout);
    this.progress.mayBlock = timeout === Infinity;
    return timeout;
  }

  private startBarrier(): Operation {
    const collectives = this.open();
    return this.lastBarrier?.canRepeat ? this.lastBarrier.repeat() : (this.lastBarrier = collectives.barrier());
  }

  private startBroadcast(data: Data, options: Partial<BroadcastOptions>): Operation {
    const root = this.checkRank('root', options.root);
    return (
      this.startShort('broadcast', data, undefined, options, root) ??
      this.open().broadcast(this.payloadOf('data', data, options), root)
    );
  }

  private reduction(data: Operand, options: AnyReduceOptions, rooted: boolean): Promise<unknown> {
    let buffer = data as Data;
    let root: number | null = null;
    const done = this.call(options, () => {
      const checked = checkOptions(options);
      root = rooted ? this.checkRank('root', checked.root) : null;
      if (isScalar(data)) buffer = this.wrap(data, checked);
      return this.startReduction(buffer, checked, root);
    });
    return isScalar(data) ? done.then(() => this.unwrap(buffer as Cell, data, root)) : done;
  }

  private reductionSync(data: Operand, options: AnyReduceOptions, rooted: boolean): unknown {
    const timeout = this.checkBlocking(options);
    const checked = checkOptions(options);
    const root = rooted ? this.checkRank('root', checked.root) : null;
    const buffer = isScalar(data) ? this.wrap(data, checked) : data;
    this.progress.waitSync(this.startReduction(buffer, checked, root), timeout);
    return isScalar(data) ? this.unwrap(buffer as Cell, data, root) : undefined;
  }

  private wrap(value: Scalar, options: AnyReduceOptions): Cell {
    if (options.into === undefined && isPlain(options.type, options.count, options.base))
      return this.cells.wrap(value, options.op);
    throw invalidArgument('data', 'a buffer if there is `into`, `type`, `count` or `base`', value);
  }

  private unwrap(cell: Cell, original: Scalar, root: number | null): Scalar | undefined {
    const result = this.cells.unwrap(cell, original);
    return root === null || root === this.rank ? result : undefined;
  }

  /** `root` is null for an allreduce. */
  private startReduction(data: Data, options: AnyReduceOptions, root: number | null): Operation {
    const { into, op } = options;
    const kind = root === null ? 'allreduce' : 'reduce';
    const short = typeof op === 'string' ? this.startShort(kind, data, into, options, root ?? -1, op) : null;
    return short ?? this.startNewReduction(data, options, root);
  }

  private startNewReduction(data: Data, options: AnyReduceOptions, root: number | null): Repeatable {
    this.group.namespace.checkOpen();
    const { into, type, op } = options;
    const input = this.payloadOf('data', data, options);
    const element = elementNameOf(data, type);
    const reducer = this.collectives.reducerOf(op!, element);
    if (input.size % reducer.elementSize !== 0)
      throw invalidArgument('base', 'at the start of an element', options.base);
    let output = root === null || root === this.rank ? input : null;
    if (output !== null && into !== undefined) {
      output = checkSize(
        'into',
        this.payloadOf('into', into, withExplicitType(options, data)),
        input.size,
        'as many as `data`',
      );
      if (type === undefined && (arrayTypeOf(into) ?? element) !== element) {
        throw invalidArgument('into', `a ${element}, like \`data\``, into);
      }
    }
    return root === null
      ? this.ofGroup.allreduce(input, output!, reducer)
      : this.ofGroup.reduce(input, output, reducer, root);
  }

  /** Null unless the buffers are small and plain. */
  private startShort(kind: ShortKind, data: Data, into: Data | undefined, layout: Layout, root = -1, op = '') {
    'no inline';
    this.group.namespace.checkOpen();
    return isPlain(layout.type, layout.count, layout.base) ? this.short.start(kind, data, into, root, op) : null;
  }

  private prepare(kind: ShortKind, data: Data, into: Data | undefined, root: number, op: string): Repeatable {
    if (kind === 'broadcast') return this.ofGroup.broadcast(this.payloadOf('data', data, {}), root);
    if (kind === 'allgather') return this.startNewAllgather(data, { into });
    if (kind === 'alltoall') return this.startNewAlltoall(data, { into });
    return this.startNewReduction(data, { op: op as ReduceOpName, into }, kind === 'reduce' ? root : null);
  }

  private startGather(data: Data, options: Partial<GatherOptions>): Operation {
    const root = this.checkRank('root', options.root);
    const [own, sizes] = this.ownBlock('data', data, options, options.counts);
    const all = root === this.rank ? this.allBlocks('into', options.into!, intoLayoutOf(options), own, sizes) : null;
    return this.open().gather(own, all, sizes, root);
  }

  private startAllgather(data: Data, options: Partial<AllgatherOptions>): Operation {
    const short = hasEqualBlocks(options) ? this.startShort('allgather', data, options.into, options) : null;
    return short ?? this.startNewAllgather(data, options);
  }

  private startNewAllgather(data: Data, options: Partial<AllgatherOptions>): Repeatable {
    const [own, sizes] = this.ownBlock('data', data, options, options.counts);
    return this.open().allgather(own, this.allBlocks('into', options.into!, intoLayoutOf(options), own, sizes), sizes);
  }

  private startScatter(data: Data | null, options: Partial<ScatterOptions>): Operation {
    const root = this.checkRank('root', options.root);
    const [own, sizes] = this.ownBlock('into', options.into!, intoLayoutOf(options), options.counts);
    const all = root === this.rank ? this.allBlocks('data', data!, options, own, sizes) : null;
    return this.open().scatter(all, own, sizes, root);
  }

  private startAlltoall(data: Data, options: Partial<AlltoallOptions>): Operation {
    const short = hasEqualBlocks(options) ? this.startShort('alltoall', data, options.into, options) : null;
    return short ?? this.startNewAlltoall(data, options);
  }

  private startNewAlltoall(data: Data, options: Partial<AlltoallOptions>): Repeatable {
    const { into, counts, intoCounts } = options;
    const input = this.payloadOf('data', data, options);
    const output = this.payloadOf('into', into!, intoLayoutOf(options));
    if (counts === undefined && intoCounts === undefined) {
      const row = this.size * (options.type === undefined ? elementSizeOf(data) : 1);
      checkSize('data', input, Math.ceil(input.size / row) * row, 'an equal block for each rank');
      return this.open().alltoall(input, checkSize('into', output, input.size, 'as many as `data`'), null, null);
    }
    const sizes = blockSizesOf('counts', counts, this.size, data, options.type);
    const intoSizes = blockSizesOf('intoCounts', intoCounts, this.size, into, options.intoType);
    checkSize('data', input, totalOf(sizes), 'the sum of `counts`');
    checkSize('into', output, totalOf(intoSizes), 'the sum of `intoCounts`');
    if (sizes[this.rank] !== intoSizes[this.rank]) {
      throw invalidArgument('intoCounts', `in agreement with \`counts\` on rank ${this.rank}'s own block`, intoCounts);
    }
    return this.open().alltoall(input, output, sizes, intoSizes);
  }

  private ownBlock(name: string, data: Data, layout: Layout, counts: unknown): [Payload, BlockSizes] {
    const payload = this.payloadOf(name, data, layout);
    if (counts === undefined) return [payload, null];
    const sizes = blockSizesOf('counts', counts, this.size, data, layout.type);
    return [checkSize(name, payload, sizes[this.rank], 'what `counts` gives this rank'), sizes];
  }

  private allBlocks(name: string, data: Data, layout: Layout, own: Payload, sizes: BlockSizes): Payload {
    const total = sizes === null ? own.size * this.size : totalOf(sizes);
    return checkSize(name, this.payloadOf(name, data, layout), total, 'a block for each rank');
  }
}
