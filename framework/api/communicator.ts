import { checkBoolean, checkInteger, checkOptions, invalidArgument } from '../arguments';
import { GROUPCACHE, type ActiveSet } from '../contracts/groupcache';
import type { Data, DeviceBuffer } from '../contracts/memory';
import { ONESIDED, type OpenWindow } from '../contracts/onesided';
import type { AsyncWaitOptions, Steps, WaitOptions } from '../contracts/progress';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import { Procedure, waitFor } from '../progress/procedure';
import { CollectiveCalls } from './collective-calls';
import { showOnly } from './show-only';
import { Window, type WindowOptions, type WindowOver } from './window';

/** OpenSHMEM's active set. The stride is 1 unless one of the two is given. */
export interface StridedOptions {
  readonly start: number;
  readonly stride?: number;
  /** The stride's logarithm to base 2. */
  readonly logStride?: number;
  readonly size: number;
}

export interface SplitOptions {
  /** Ranks of one color make one communicator. Null joins none. */
  readonly color: number | null;
  /** Orders the members; equal keys keep their ranks' order. */
  readonly key?: number;
}

const MAX_LOG_STRIDE = 31;

/** A group of ranks, and everything that they can do together. */
export class Communicator extends CollectiveCalls {
  /** The ranks `start`, `start + stride`, ..., from the group cache and with no communication. Null for a non-member. */
  strided(options: StridedOptions): Communicator | null {
    this.group.namespace.checkOpen();
    const set = checkActiveSet(checkOptions(options), this.size);
    return this.services
      .resolve(GROUPCACHE)
      .strided(this.group, set, (group) => new Communicator(this.services, group));
  }

  /** The same ranks, with messages and collectives of their own. Every rank calls it, but nothing is sent. */
  dup(): Communicator {
    this.group.namespace.checkOpen();
    return new Communicator(this.services, this.group.twin(`dup${this.nextChild()}`));
  }

  /** A collective that gives each rank a communicator of the ranks with its `color`. */
  split(options: SplitOptions & AsyncWaitOptions): Promise<Communicator | null> {
    return this.call(options, () => this.startSplit(checkOptions(options)));
  }

  splitSync(options: SplitOptions & WaitOptions): Communicator | null {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(this.startSplit(checkOptions(options)), timeout);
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
    this.group.namespace.checkConnected();
    const creation = this.services.resolve(ONESIDED).create(this.group, () => {
      const { readOnly = false } = checkOptions(options);
      return { readOnly: checkBoolean('readOnly', readOnly), memory: memory() };
    });
    return new Procedure('creation of a window', this.windowSteps<Local>(creation));
  }

  private *windowSteps<Local extends Uint8Array | DeviceBuffer>(creation: Steps<OpenWindow>): Steps<Window<Local>> {
    return new Window<Local>(this.services, this.group, yield* creation);
  }

  private startSplit({ color, key = 0 }: Partial<SplitOptions>): Procedure<Communicator | null> {
    const myColor = color === null ? NaN : checkInteger('color', color, Number.MIN_SAFE_INTEGER);
    return new Procedure('split', this.splitSteps(myColor, checkInteger('key', key, Number.MIN_SAFE_INTEGER)));
  }

  private *splitSteps(color: number, key: number): Steps<Communicator | null> {
    const suffix = `split${this.nextChild()}:${color}`;
    const all = new Float64Array(2 * this.size);
    const [mine, into] = [this.payloadOf('color', Float64Array.of(color, key), {}), this.payloadOf('colors', all, {})];
    yield* waitFor(this.open().allgather(mine, into, null));
    const members = Array.from({ length: this.size }, (_, rank) => rank)
      .filter((rank) => all[2 * rank] === color)
      .sort((a, b) => all[2 * a + 1] - all[2 * b + 1]);
    if (members.length === 0) return null;
    const group = this.group.subgroup(suffix, members.indexOf(this.rank), members.length, (rank) => members[rank]);
    return new Communicator(this.services, group);
  }

  /** Counted by the group's name, since a strided group may be made many times. */
  private nextChild(): number {
    return this.group.namespace.stateOf(Communicator, this.group.name, () => ({ children: 0 })).children++;
  }
}

showOnly(Communicator, 'Communicator', ['rank', 'size']);

function checkWindowSize(bytes: number): number {
  return checkInteger('bytes', bytes, 0, MAX_VIEW_BYTES);
}

function checkWindowData(data: Data): Data {
  if (typeof data === 'number') throw invalidArgument('data', 'a buffer (allocateWindow takes a size)', data);
  return data;
}

function checkActiveSet(options: Partial<StridedOptions>, ranks: number): ActiveSet {
  const start = checkInteger('start', options.start, 0, ranks - 1);
  const { logStride, stride: given } = options;
  const implied = logStride === undefined ? undefined : 2 ** checkInteger('logStride', logStride, 0, MAX_LOG_STRIDE);
  const stride = checkInteger('stride', given ?? implied ?? 1, 1);
  if (implied !== undefined && stride !== implied)
    throw invalidArgument('stride', `${implied}, as \`logStride\` says`, given);
  return { start, stride, size: checkInteger('size', options.size, 1, Math.floor((ranks - 1 - start) / stride) + 1) };
}
