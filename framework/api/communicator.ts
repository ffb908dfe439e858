import { checkInteger, checkOptions, invalidArgument } from '../arguments';
import { GROUPCACHE, type ActiveSet } from '../contracts/groupcache';
import type { AsyncWaitOptions, WaitOptions } from '../contracts/progress';
import { Procedure, waitFor, type Steps } from '../progress/procedure';
import { CollectiveCalls } from './collective-calls';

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
    this.group.scope.checkOpen();
    const set = checkActiveSet(checkOptions(options), this.size);
    return this.services
      .resolve(GROUPCACHE)
      .strided(this.group, set, (group) => new Communicator(this.services, group));
  }

  /** The same ranks, with messages and collectives of their own. Every rank calls it, but nothing is sent. */
  dup(): Communicator {
    this.group.scope.checkOpen();
    const group = this.group.subgroup(`dup${this.nextChild()}`, this.rank, this.size, (rank) => rank);
    return new Communicator(this.services, group);
  }

  /** A collective that gives each rank a communicator of the ranks with its `color`. */
  split(options: SplitOptions & AsyncWaitOptions): Promise<Communicator | null> {
    return this.progress.call(options, () => this.startSplit(checkOptions(options)));
  }

  splitSync(options: SplitOptions & WaitOptions): Communicator | null {
    const timeout = this.checkBlocking(options);
    return this.progress.waitSync(this.startSplit(checkOptions(options)), timeout);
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
    return this.group.scope.stateOf(Communicator, this.group.name, () => ({ children: 0 })).children++;
  }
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
