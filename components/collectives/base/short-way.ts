import type { Continuation, Direct, DirectWait } from '../../../framework/contracts/algorithms';
import { DONE, type CollectiveKind, type Operands, type ReduceOpName } from '../../../framework/contracts/collectives';
import type { ElementName, ElementType, TypedArray } from '../../../framework/contracts/memory';
import type { Group, Namespace } from '../../../framework/contracts/peers';
import type { Operation } from '../../../framework/contracts/progress';
import type { RankwireError } from '../../../framework/errors';
import { bytesOf, NO_BYTES } from '../../../framework/memory/bytes';
import { BYTE, copyElements, elementTypeOf, typeNameOf } from '../../../framework/memory/elements';
import { HostPayload } from '../../../framework/memory/host-payload';
import type { Progress } from '../../../framework/progress/progress';
import { loosen } from '../../../framework/shapes';
import { Collective } from './collective';
import { DirectRun, failureOf } from './direct-run';
import type { Resources } from './resources';
import { HISTORY, type MatchCheck } from './match-check';
import { ESTABLISHED_AT, type Call, type Planner } from './planner';
import type { Sequence } from './sequence';

/** A call that has been checked, and whose algorithm has been chosen. */
interface Prepared {
  readonly kind: CollectiveKind;
  readonly root: unknown;
  readonly op: unknown;
  readonly type: string;
  readonly element: ElementType;
  readonly bytes: number;
  readonly intoBytes: number;
  readonly call: Call;
  readonly signature: number;
  /** Null for an algorithm of messages. */
  readonly direct: Direct | null;
  /** The next with data of the same length. */
  older: Prepared | null;
  /** For an algorithm of messages: its collective, on arrays of its own. Null until it has run. */
  persistent: { collective: Collective; input: TypedArray; output: TypedArray } | null;
}

const CAPACITY = 256;
/** Beyond this, copying in and out costs more than preparing an algorithm of messages does. */
const LONGEST_COPIED = 4096;

/**
 * A group's latest calls on plain arrays. Checking and preparing one takes longer than running it, and a loop makes the
 * same few again and again: this is MPI's persistent collective, without the program having to ask. A call may bring
 * new arrays each time, and none is kept alive.
 */
export abstract class ShortWay {
  /** By the length of their data. */
  private readonly prepared = new Map<number, Prepared>();
  private count = 0;
  private preparedBarrier: Prepared | null = null;
  private readonly progress: Progress;
  private readonly namespace: Namespace;
  private readonly calls: MatchCheck;

  constructor(
    protected readonly group: Group,
    protected readonly planner: Planner,
    protected readonly sequence: Sequence,
    protected readonly resources: Resources,
  ) {
    this.progress = resources.progress;
    this.namespace = group.namespace;
    this.calls = sequence.calls;
    planner.onReconsider = () => {
      this.preparedBarrier = null;
      this.forgetAll();
    };
    loosen(this);
    loosen(this.calls);
  }

  abstract start(kind: CollectiveKind, operands: Operands): Operation;

  barrier(mayBlock = false): Operation {
    'no inline';
    const known = this.preparedBarrier;
    return (known && this.run(known, NO_BYTES, NO_BYTES, mayBlock)) ?? this.startNewBarrier(mayBlock);
  }

  startShort(kind: CollectiveKind, data: unknown, into: unknown, root: unknown, op: unknown, mayBlock: boolean) {
    'no inline';
    const type = typeNameOf.call(data);
    if (type === undefined || (into !== undefined && typeNameOf.call(into) !== type)) return null;
    const input = data as TypedArray;
    const output = into === undefined ? input : (into as TypedArray);
    const bytes = input.byteLength;
    let known = this.prepared.get(bytes) ?? null;
    while (known !== null && !(known.kind === kind && known.root === root && known.op === op && known.type === type))
      known = known.older;
    known ??= this.remember(kind, input, root, op);
    if (known === null || output.byteLength < known.intoBytes) return null;
    // There `into` says how long a block is.
    if (kind === 'scatter' && output.byteLength > known.intoBytes) return null;
    if ((bytes > LONGEST_COPIED || known.intoBytes > LONGEST_COPIED) && !this.mayRunLong(known, input, output))
      return null;
    return this.run(known, input, output, mayBlock);
  }

  private run(known: Prepared, input: TypedArray, output: TypedArray, mayBlock: boolean): Operation | null {
    'no inline';
    const { calls, progress } = this;
    const { direct, signature } = known;
    if (!this.sequence.isClear || this.namespace.closed || progress.isPolling || calls.called === ESTABLISHED_AT)
      return null;
    if (direct === null) return this.repeat(known, input, output, mayBlock);
    const index = calls.called++;
    calls.history[index & (HISTORY - 1)] = signature;
    let rest: Continuation | null;
    try {
      // By `call`, so that V8 makes no guess at the function, which the next kind of collective would prove wrong.
      rest = direct.start.call(null, input, output, signature ^ index);
    } catch (thrown) {
      throw this.fail(known, index, thrown, input, output);
    }
    if (rest !== null) return this.carryOn(known, rest, input, output, mayBlock);
    progress.onAnswer();
    return DONE;
  }

  private startNewBarrier(mayBlock: boolean): Operation {
    this.namespace.checkOpen();
    if (this.sequence.isClear) this.preparedBarrier = this.prepare('barrier', 0, undefined, BYTE, 0);
    const short = this.preparedBarrier && this.run(this.preparedBarrier, NO_BYTES, NO_BYTES, mayBlock);
    this.progress.mayBlock = mayBlock;
    return short ?? this.start('barrier', { input: null, output: null });
  }

  /** Waits in place for as long as the policy allows, and then leaves the rest to progress. */
  private carryOn(
    known: Prepared,
    first: Continuation,
    input: TypedArray,
    output: TypedArray,
    mayBlock: boolean,
  ): Operation {
    'no inline';
    const { sequence, progress } = this;
    const { wait, decline } = known.direct!;
    const index = this.calls.called - 1;
    let rest: Continuation | null = first;
    sequence.hold();
    try {
      if (mayBlock) rest = this.waitInPlace(wait, first);
    } catch (thrown) {
      const error = this.fail(known, index, thrown, input, output);
      sequence.release();
      throw error;
    }
    progress.attend();
    if (rest !== null || (decline && wait.isDeclined)) return this.handOver(known, index, rest, input, output);
    sequence.release();
    progress.onAnswer();
    return DONE;
  }

  private waitInPlace(wait: DirectWait, first: Continuation): Continuation | null {
    'no inline';
    const { progress } = this;
    const awaited = { hasFragment: (spins: number) => wait.isReady(spins) };
    let rest: Continuation | null = first;
    while (rest !== null && (wait.isReady(progress.policy.spins) || progress.pollFor(awaited))) rest = rest.call(null);
    return rest;
  }

  private handOver(known: Prepared, index: number, rest: Continuation | null, input: TypedArray, output: TypedArray) {
    const { wait, decline } = known.direct!;
    const run = new DirectRun(this.group, wait, rest ?? (() => null), known.bytes > 0 ? [input, output] : []);
    return this.sequence.adopt(known.call, index, run, decline && this.operandsOf(known, input, output));
  }

  private fail(known: Prepared, index: number, thrown: unknown, input: TypedArray, output: TypedArray): RankwireError {
    return this.sequence.revokeFrom(index, failureOf(thrown, known.bytes > 0 ? [input, output] : []));
  }

  /** Runs an algorithm of messages. */
  private repeat(known: Prepared, data: TypedArray, target: TypedArray, mayBlock: boolean): Operation {
    'no inline';
    const { kind, root, persistent } = known;
    const { collective, input, output } = persistent ?? this.makePersistent(known);
    copyElements.call(input, data);
    this.progress.mayBlock = mayBlock;
    collective.repeat();
    if (this.hasOutput(kind, root)) collective.deliver(output, target);
    return collective;
  }

  private makePersistent(known: Prepared): NonNullable<Prepared['persistent']> {
    const { element, bytes, intoBytes, call } = known;
    const arrayOf = (length: number) => new element.View(new ArrayBuffer(length), 0, length >> element.shift);
    const [input, output] = [arrayOf(bytes), arrayOf(intoBytes)];
    const operands = this.operandsOf(known, input, output);
    const collective = new Collective(this.sequence, call, operands.input, operands.output);
    known.persistent = { collective, input, output };
    return known.persistent;
  }

  private operandsOf({ kind, root, bytes, intoBytes }: Prepared, input: TypedArray, output: TypedArray): Operands {
    const payloadOf = (array: TypedArray, size: number) =>
      new HostPayload(this.resources.memory, bytesOf('data', array)!, 0, size);
    const hasOutput = this.hasOutput(kind, root);
    const hasInput = (kind !== 'broadcast' && kind !== 'scatter') || this.group.rank === root;
    return {
      input: hasInput ? payloadOf(input, bytes) : null,
      output: hasOutput ? payloadOf(output, intoBytes) : null,
    };
  }

  private hasOutput(kind: CollectiveKind, root: unknown): boolean {
    const { rank } = this.group;
    if (kind === 'broadcast') return rank !== root;
    return kind === 'reduce' || kind === 'gather' ? rank === root : kind !== 'exscan' || rank > 0;
  }

  /** A long direct call writes some of its output before it has read all of its input. */
  private mayRunLong({ kind, call }: Prepared, input: TypedArray, output: TypedArray): boolean {
    this.progress.expectSlowCall();
    if (input.buffer !== output.buffer) return true;
    const distance = output.byteOffset - input.byteOffset;
    if (distance === 0) return kind === 'broadcast' || call.reducer !== null;
    return distance >= input.byteLength || -distance >= output.byteLength;
  }

  /** Null for what the general way must check, or is better at. */
  private prepare(
    kind: CollectiveKind,
    root: unknown,
    op: unknown,
    element: ElementType,
    bytes: number,
  ): Prepared | null {
    const { planner } = this;
    const { rank, size } = this.group;
    if (typeof root !== 'number' || root >>> 0 !== root || root >= size) return null;
    const type = element.View.name as ElementName;
    const reducer = op === undefined ? null : this.resources.reducers.get(op as ReduceOpName, type);
    const isRoot = rank === root;
    const isSplit = kind === 'alltoall' || kind === 'reduceScatter' || (kind === 'scatter' && isRoot);
    if (bytes % ((isSplit ? size : 1) * (reducer?.elementSize ?? 1 << element.shift)) !== 0) return null;
    const block = isSplit ? bytes / size : bytes;
    const call = planner.callOf(kind, kind === 'reduceScatter' ? bytes : block, { root, reducer });
    const { algorithm } = planner.select(call);
    const isJoined = kind === 'allgather' || kind === 'alltoall' || (kind === 'gather' && isRoot);
    const intoBytes = isJoined ? block * size : block;
    const direct = 'direct' in algorithm ? algorithm.direct(element) : null;
    if ('setUp' in algorithm || (direct === null && Math.max(bytes, intoBytes) > LONGEST_COPIED)) return null;
    const { signature } = call;
    const prepared = {
      kind,
      root,
      op,
      type,
      element,
      bytes,
      intoBytes,
      call,
      signature,
      direct,
      older: null,
      persistent: null,
    };
    if (this.count === 0) loosen(prepared, 'op', 'direct');
    return prepared;
  }

  private remember(kind: CollectiveKind, data: TypedArray, root: unknown, op: unknown): Prepared | null {
    'no inline';
    const element = elementTypeOf(data);
    // An array that was detached looks like an empty one.
    if (element === undefined || data.byteLength === 0 || !this.sequence.isClear) return null;
    const prepared = this.prepare(kind, root, op, element, data.byteLength);
    if (prepared === null) return null;
    if (this.count === CAPACITY) this.forgetAll();
    this.count++;
    prepared.older = this.prepared.get(prepared.bytes) ?? null;
    this.prepared.set(prepared.bytes, prepared);
    return prepared;
  }

  private forgetAll(): void {
    this.prepared.clear();
    this.count = 0;
  }
}
