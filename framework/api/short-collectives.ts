import type { GroupCollectives, Repeatable } from '../contracts/collectives';
import type { ElementType, TypedArray } from '../contracts/memory';
import { copyElements, elementTypeOf } from '../memory/elements';

export type ShortKind = 'broadcast' | 'reduce' | 'allreduce' | 'allgather' | 'alltoall';

/** Checks a call and starts it, on the arrays given. `into` is undefined for one that works in place. */
export type Starter = (
  kind: ShortKind,
  data: TypedArray,
  into: TypedArray | undefined,
  root: number,
  op: string,
) => Repeatable;

/** A collective that is prepared on arrays of its own. */
interface Prepared {
  readonly kind: ShortKind;
  readonly root: number;
  readonly op: string;
  readonly element: ElementType;
  readonly bytes: number;
  /** -1 in place. */
  readonly intoBytes: number;
  readonly input: TypedArray;
  readonly output: TypedArray;
  readonly operation: Repeatable;
}

const CAPACITY = 16;
/** Beyond this, the two copies cost more than preparing does. */
const LARGEST_ARRAY = 4096;

/**
 * A communicator's latest small collectives. Checking and preparing one takes longer than its messages do, and a loop
 * makes the same few again and again: this is MPI's persistent collective, without the program having to ask. The data
 * is copied in and out, so a call may bring new arrays each time, and none is kept alive.
 */
export class ShortCollectives {
  private readonly prepared: Prepared[] = [];
  private nextSlot = 0;

  constructor(
    private readonly collectives: GroupCollectives,
    private readonly rank: number,
    private readonly prepare: Starter,
  ) {}

  /** Null, with nothing done, unless the call is on small typed arrays of one type. `root` may be -1, and `op` empty. */
  start(kind: ShortKind, data: unknown, into: unknown, root: number, op: string): Repeatable | null {
    'no inline';
    const element = elementTypeOf(data);
    const target = (into === undefined ? data : into) as TypedArray;
    // A collective that is still pending may be about to write this one's data.
    if (element === undefined || elementTypeOf(target) !== element || !this.collectives.isIdle) return null;
    const bytes = (data as TypedArray).byteLength;
    const targetBytes = target.byteLength;
    if (bytes === 0 || targetBytes === 0 || bytes > LARGEST_ARRAY || targetBytes > LARGEST_ARRAY) return null;
    const intoBytes = into === undefined ? -1 : targetBytes;
    const known = this.find(kind, root, op, element, bytes, intoBytes);
    const input = known === null ? arrayOf(element, bytes) : known.input;
    copyElements.call(input, data as TypedArray);
    const { operation, output } = known ?? this.add({ kind, root, op, element, bytes, intoBytes, input });
    if (known !== null) operation.repeat();
    const isRoot = root === this.rank;
    if (kind === 'broadcast' ? !isRoot : isRoot || root < 0) operation.deliver(output, target);
    return operation;
  }

  private find(kind: ShortKind, root: number, op: string, element: ElementType, bytes: number, intoBytes: number) {
    const { prepared } = this;
    for (let slot = 0; slot < prepared.length; slot++) {
      const each = prepared[slot];
      const isSameCall = each.kind === kind && each.root === root && each.op === op;
      const isSameData = each.element === element && each.bytes === bytes && each.intoBytes === intoBytes;
      if (isSameCall && isSameData) return each.operation.canRepeat ? each : null;
    }
    return null;
  }

  private add(call: Omit<Prepared, 'output' | 'operation'>): Prepared {
    const { kind, root, op, element, bytes, intoBytes, input } = call;
    const into = intoBytes < 0 ? undefined : arrayOf(element, intoBytes);
    const operation = this.prepare(kind, input, into, root, op);
    const prepared = { kind, root, op, element, bytes, intoBytes, input, output: into ?? input, operation };
    this.prepared[this.nextSlot] = prepared;
    this.nextSlot = (this.nextSlot + 1) % CAPACITY;
    return prepared;
  }
}

function arrayOf(element: ElementType, bytes: number): TypedArray {
  return new element.View(new ArrayBuffer(bytes), 0, bytes >> element.shift);
}
