import { createHash } from 'node:crypto';
import { checkBoolean, checkInteger, checkOptions, invalidArgument } from '../arguments';
import { AGREEMENT } from '../contracts/agreement';
import { GROUPCACHE } from '../contracts/groupcache';
import type { Data, DeviceBuffer } from '../contracts/memory';
import { ONESIDED, type OpenWindow } from '../contracts/onesided';
import type { Group } from '../contracts/peers';
import type { AsyncWaitOptions, Operation, Steps, WaitOptions } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { KnownOptions } from '../known-options';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import { describeNetworkRealm } from '../platform/realm';
import { Procedure, waitFor } from '../progress/procedure';
import { checkGrid, type CartesianOptions, type Grid, type Shift } from './grid';
import { checkActiveSet, checkList, checkMembers, type SplitOptions, type StridedOptions } from './group-arguments';
import type { Services } from './services';
import { showOnly } from './show-only';
import { ValueCalls } from './value-calls';
import { Window, type WindowOver } from './window';
import type { WindowOptions } from './window-arguments';

const STRIDED_OPTIONS = new KnownOptions('strided', ['start', 'stride', 'logStride', 'size']);
const CARTESIAN_OPTIONS = new KnownOptions('cartesian', ['dims', 'periodic']);
const SPLIT_OPTIONS = new KnownOptions('split', ['color', 'key']);
const WINDOW_OPTIONS = new KnownOptions('a new window', ['readOnly']);

/** A group of ranks, and everything that they can do together. */
export class Communicator extends ValueCalls {
  /** The ranks `start`, `start + stride`, ..., from the group cache and with no communication. Null for a non-member. */
  strided(options: StridedOptions): Communicator | null {
    this.checkOpen();
    STRIDED_OPTIONS.sample(options);
    const set = checkActiveSet(checkOptions(options), this.size);
    return this.services
      .resolve(GROUPCACHE)
      .strided(this.group, set, (group) => new Communicator(this.services, group));
  }

  /** The same ranks, with messages and collectives of their own. Every rank calls it, but nothing is sent. */
  dup(): Communicator {
    this.checkOpen();
    return new Communicator(this.services, this.group.twin(this.nextChild('dup')));
  }

  /** The given ranks, in that order. Each of them calls it with the same list, but nothing is sent. Null for any other. */
  subgroup(ranks: ArrayLike<number>): Communicator | null {
    this.checkOpen();
    const members = checkMembers(ranks, this.size);
    if (!members.includes(this.rank)) return null;
    return this.withMembers(this.nextChild(`subgroup${members.join()}:`), members);
  }

  /** The same ranks, laid out as a grid. Every rank calls it, but nothing is sent. */
  cartesian(options: CartesianOptions): Cartesian {
    this.checkOpen();
    CARTESIAN_OPTIONS.check(options);
    const grid = checkGrid(checkOptions(options), this.size);
    return new Cartesian(this.services, this.group.twin(this.nextChild('cartesian')), grid);
  }

  /** A collective that gives each rank a communicator of the ranks with its `color`. */
  split(options: SplitOptions & AsyncWaitOptions): Promise<Communicator | null> {
    return this.call(options, () => this.startSplit(checkOptions(options)));
  }

  splitSync(options: SplitOptions & WaitOptions): Communicator | null {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(this.startSplit(checkOptions(options)), timeout);
  }

  /** A collective that gives each rank a communicator of the ranks on its host, in their order here. */
  splitByHost(options?: AsyncWaitOptions): Promise<Communicator> {
    return this.call(options, () => new Procedure('splitByHost', this.splitByHostSteps()));
  }

  splitByHostSync(options?: WaitOptions): Communicator {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(new Procedure('splitByHost', this.splitByHostSteps()), timeout);
  }

  /**
   * A communicator of the ranks that are still alive, in their order here, and the same on each of them. Every living
   * rank calls it. It works when this one's collectives have failed, and when more ranks die meanwhile.
   */
  shrink(options?: AsyncWaitOptions): Promise<Communicator> {
    return this.progress.call(options, () => this.startShrink(false));
  }

  shrinkSync(options?: WaitOptions): Communicator {
    return this.progress.callSync(options, () => this.startShrink(true));
  }

  /** A collective that makes a window of zeroed memory, which peers on this host map. Each rank gives its own size. */
  allocateWindow(bytes: number, options?: WindowOptions & AsyncWaitOptions): Promise<Window> {
    return this.call(options, () => this.startWindow(() => checkWindowSize(bytes), options));
  }

  allocateWindowSync(bytes: number, options?: WindowOptions & WaitOptions): Window {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(
      this.startWindow(() => checkWindowSize(bytes), options),
      timeout,
    );
  }

  /** A collective that makes a window of the program's own memory, without copying it. */
  createWindow<D extends Data>(data: D, options?: WindowOptions & AsyncWaitOptions): Promise<WindowOver<D>> {
    return this.call(options, () => this.startWindow(() => checkWindowData(data), options));
  }

  createWindowSync<D extends Data>(data: D, options?: WindowOptions & WaitOptions): WindowOver<D> {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(
      this.startWindow(() => checkWindowData(data), options),
      timeout,
    );
  }

  /** The arguments are checked within the collective, so that one rank's bad one fails it on all. */
  private startWindow<Local extends Uint8Array | DeviceBuffer>(
    memory: () => Data | number,
    options?: WindowOptions,
  ): Procedure<Window<Local>> {
    this.checkOpen();
    this.namespace.checkConnected();
    const creation = this.services.resolve(ONESIDED).create(this.group, () => {
      WINDOW_OPTIONS.check(options);
      const { readOnly = false } = checkOptions(options);
      return { readOnly: checkBoolean('readOnly', readOnly), memory: memory() };
    });
    return new Procedure('creation of a window', this.windowSteps<Local>(creation));
  }

  private *windowSteps<Local extends Uint8Array | DeviceBuffer>(creation: Steps<OpenWindow>): Steps<Window<Local>> {
    return new Window<Local>(this.services, this.group, yield* creation);
  }

  private startShrink(blocking: boolean): Operation<Communicator> {
    this.checkOpen();
    this.namespace.checkConnected();
    if (blocking) this.group.checkBlockable();
    return this.services.resolve(AGREEMENT).shrink(this.group, (group) => new Communicator(this.services, group));
  }

  private startSplit(options: Partial<SplitOptions>): Procedure<Communicator | null> {
    this.checkOpen();
    SPLIT_OPTIONS.check(options);
    const { color, key = 0 } = options;
    const myColor = color === null ? NaN : checkInteger('color', color, Number.MIN_SAFE_INTEGER);
    return new Procedure('split', this.splitSteps(myColor, checkInteger('key', key, Number.MIN_SAFE_INTEGER)));
  }

  private *splitSteps(color: number, key: number): Steps<Communicator | null> {
    const suffix = `${this.nextChild('split')}:${color}`;
    const all = new Float64Array(2 * this.size);
    const [mine, into] = [this.payloadOf('color', Float64Array.of(color, key), {}), this.payloadOf('colors', all, {})];
    yield* this.formChild(suffix, this.open().start('allgather', { input: mine, output: into }));
    const members = this.ranksWhere((rank) => all[2 * rank] === color).sort((a, b) => all[2 * a + 1] - all[2 * b + 1]);
    return members.length === 0 ? null : this.withMembers(suffix, members);
  }

  private *splitByHostSteps(): Steps<Communicator> {
    this.checkOpen();
    const mine = Buffer.from(Object.values(describeNetworkRealm()).join('\n'));
    const suffix = `${this.nextChild('host')}:${createHash('sha256').update(mine).digest('hex').slice(0, 12)}`;
    const hosts = yield* this.formChild(suffix, this.open().exchange(mine));
    const members = this.ranksWhere((rank) => mine.equals(hosts[rank]));
    return this.withMembers(suffix, members);
  }

  /** Other ranks may have succeeded where this one fails, and would wait for it in the child's collectives. */
  private *formChild<T>(suffix: string, collective: Operation<T>): Steps<T> {
    try {
      return yield* waitFor(collective);
    } catch (thrown) {
      const { namespace } = this;
      // The child's members are unknown here, so every rank is told.
      const child = this.group.twin(suffix);
      if (!namespace.closed && !namespace.endedBy)
        this.services.collectives.of(child).abandonNext(thrown as RankwireError);
      namespace.free(child.name);
      throw thrown;
    }
  }

  private ranksWhere(holds: (rank: number) => boolean): number[] {
    return Array.from({ length: this.size }, (_, rank) => rank).filter(holds);
  }

  private withMembers(suffix: string, members: readonly number[]): Communicator {
    const group = this.group.subgroup(suffix, members.indexOf(this.rank), members.length, (rank) => members[rank]);
    return new Communicator(this.services, group);
  }

  /** A suffix for the next child of this kind. The group's name keeps count, since a strided group may be made many times. */
  protected nextChild(kind: string): string {
    const counts = this.group.namespace.stateOf(Communicator, this.group.name, () => new Map<string, number>());
    const count = counts.get(kind) ?? 0;
    counts.set(kind, count + 1);
    return `${kind}${count}`;
  }
}

/** A communicator whose ranks form a grid, in row-major order. */
export class Cartesian extends Communicator {
  readonly dims: readonly number[];
  readonly periodic: readonly boolean[];
  /** This rank's place. */
  readonly coords: readonly number[];

  constructor(
    services: Services,
    group: Group,
    private readonly grid: Grid,
  ) {
    super(services, group);
    this.dims = grid.dims;
    this.periodic = grid.periodic;
    this.coords = Object.freeze(grid.coordsOf(this.rank));
  }

  coordsOf(rank: number): number[] {
    return this.grid.coordsOf(this.checkRank('rank', rank));
  }

  /** Coordinates wrap round in a periodic dimension. Past any other edge lies `NO_RANK`. */
  rankAt(coords: ArrayLike<number>): number {
    return this.grid.rankAt(checkList('coords', coords, checkSigned, this.dims.length));
  }

  /** Whom this rank receives from and sends to when data moves `displacement` steps along a dimension. */
  shift(dimension: number, displacement = 1): Shift {
    const { grid, coords } = this;
    checkInteger('dimension', dimension, 0, coords.length - 1);
    checkSigned('displacement', displacement);
    const rankAfter = (steps: number) => grid.rankAt(coords.with(dimension, coords[dimension] + steps));
    return { from: rankAfter(-displacement), to: rankAfter(displacement) };
  }

  /** The grid through this rank along the dimensions to `keep`, such as its row. Every rank calls it, but nothing is sent. */
  sub(keep: readonly boolean[]): Cartesian {
    this.checkOpen();
    const kept = checkList('keep', keep, checkBoolean, this.dims.length);
    const { grid, rank, rankInParent } = this.grid.slice(this.coords, kept);
    const suffix = `${this.nextChild('sub')}:${rankInParent(0)}`;
    return new Cartesian(this.services, this.group.subgroup(suffix, rank, grid.size, rankInParent), grid);
  }

  /** The copy is the same grid. */
  override dup(): Cartesian {
    return this.cartesian({ dims: this.dims, periodic: this.periodic });
  }
}

showOnly(Communicator, 'Communicator', ['rank', 'size']);
showOnly(Cartesian, 'Cartesian', ['rank', 'size', 'dims', 'periodic', 'coords']);

function checkSigned(name: string, value: unknown): number {
  return checkInteger(name, value, -(2 ** 31), 2 ** 31 - 1);
}

function checkWindowSize(bytes: number): number {
  return checkInteger('bytes', bytes, 0, MAX_VIEW_BYTES);
}

function checkWindowData(data: Data): Data {
  if (typeof data === 'number') throw invalidArgument('data', 'a buffer (allocateWindow takes a size)', data);
  return data;
}
