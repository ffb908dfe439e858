import { invalidArgument } from '../../framework/arguments';
import type { BoundReduction, ReduceOp, ReduceOpName, Reducer } from '../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName } from '../../framework/contracts/memory';
import { messageOf, RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import type { Progress } from '../../framework/progress/progress';
import { genericKernel, operatorsOn, specialisedKernel, type Elements, type Kernel, type Operator } from './kernels';
import { signatureOf } from './signature';
import { VECTOR_BYTES, VectorUnit, type VectorKernel } from './vector-unit';

type ElementArray = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => Elements;

/** Up to here, copying the operands costs less than making typed views of them. */
const COPY_LIMIT = 48;
const BENCH_BYTES = 4096;
/** From here on, vector instructions repay their copies. */
const VECTOR_MINIMUM = 2048;

/** Aligned room for two operands of one type. */
class Workbench {
  readonly bytes = new Uint8Array(2 * BENCH_BYTES);
  readonly Array: ElementArray;
  readonly elementSize: number;
  readonly left: Elements;
  readonly right: Elements;

  constructor(readonly element: ElementName) {
    this.Array = ELEMENT_ARRAYS[element];
    this.elementSize = ELEMENT_ARRAYS[element].BYTES_PER_ELEMENT;
    this.left = this.view(this.bytes, 0, BENCH_BYTES);
    this.right = this.view(this.bytes, BENCH_BYTES, BENCH_BYTES);
  }

  view(bytes: Uint8Array, offset: number, length: number): Elements {
    return new this.Array(bytes.buffer, bytes.byteOffset + offset, length / this.elementSize);
  }
}

class KernelReducer implements Reducer {
  readonly element: ElementName;
  readonly elementSize: number;
  readonly id: number;
  /** Undefined until it is first wanted. */
  private vectorKernel: VectorKernel | null | undefined;

  constructor(
    readonly op: ReduceOp,
    private readonly bench: Workbench,
    private readonly kernel: Kernel,
    private readonly vectorUnit: () => VectorUnit | null,
  ) {
    this.vectorKernel = typeof op === 'string' ? undefined : null;
    ({ element: this.element, elementSize: this.elementSize } = bench);
    this.id = signatureOf(typeof op === 'string' ? op : 'function', this.element);
  }

  combine(
    target: Uint8Array,
    targetOffset: number,
    left: Uint8Array,
    leftOffset: number,
    right: Uint8Array,
    rightOffset: number,
    length: number,
  ): void {
    'no inline';
    if (length >= VECTOR_MINIMUM && this.hasVectorKernel()) {
      const unit = this.vectorUnit()!;
      for (let done = 0; done < length; done += VECTOR_BYTES) {
        const part = Math.min(length - done, VECTOR_BYTES);
        unit.load(left, leftOffset + done, right, rightOffset + done, part);
        this.vectorKernel!(part);
        unit.store(target, targetOffset + done, part);
      }
      return;
    }
    const { bench, elementSize } = this;
    if (length > COPY_LIMIT) {
      const starts =
        (target.byteOffset + targetOffset) | (left.byteOffset + leftOffset) | (right.byteOffset + rightOffset);
      if ((starts & (elementSize - 1)) === 0) {
        return this.kernel(
          bench.view(target, targetOffset, length),
          bench.view(left, leftOffset, length),
          bench.view(right, rightOffset, length),
          length / elementSize,
        );
      }
    }
    for (let done = 0; done < length; done += BENCH_BYTES) {
      const part = Math.min(length - done, BENCH_BYTES);
      copyBytes(bench.bytes, 0, left, leftOffset + done, part);
      copyBytes(bench.bytes, BENCH_BYTES, right, rightOffset + done, part);
      this.kernel(bench.left, bench.left, bench.right, part / elementSize);
      copyBytes(target, targetOffset + done, bench.bytes, 0, part);
    }
  }

  bind(target: Uint8Array, mine: Uint8Array, otherIsLeft: boolean): BoundReduction | null {
    const { bench, kernel, elementSize } = this;
    const { length } = target;
    if (length >= VECTOR_MINIMUM || ((target.byteOffset | mine.byteOffset) & (elementSize - 1)) !== 0) return null;
    const [results, own] = [bench.view(target, 0, length), bench.view(mine, 0, length)];
    const [left, right] = otherIsLeft ? [bench.left, own] : [own, bench.left];
    const count = length / elementSize;
    return (other, offset) => {
      copyBytes(bench.bytes, 0, other, offset, length);
      kernel(results, left, right, count);
    };
  }

  private hasVectorKernel(): boolean {
    if (this.vectorKernel === undefined)
      this.vectorKernel = this.vectorUnit()?.compile(this.op as ReduceOpName, this.element) ?? null;
    return this.vectorKernel !== null;
  }
}

/** One runtime's reducers, each made when first wanted. */
export class Reducers {
  private readonly byElement = new Map<ElementName, { bench: Workbench; named: Map<string, Reducer> }>();
  private latest: Reducer | null = null;
  private unit: VectorUnit | null | undefined;
  private readonly vectorUnit = () => (this.unit === undefined ? (this.unit = VectorUnit.open()) : this.unit);

  constructor(private readonly progress: Progress) {}

  get(op: ReduceOp, element: ElementName): Reducer {
    const { latest } = this;
    if (latest !== null && latest.op === op && latest.element === element) return latest;
    this.latest = this.find(op, element);
    return this.latest;
  }

  private find(op: ReduceOp, element: ElementName): Reducer {
    let known = this.byElement.get(element);
    if (!known) {
      known = { bench: new Workbench(element), named: new Map() };
      this.byElement.set(element, known);
    }
    const { bench, named } = known;
    const reducerOn = (kernel: Kernel) => new KernelReducer(op, bench, kernel, this.vectorUnit);
    if (typeof op === 'function') return reducerOn(programKernel(op as Operator, this.progress));
    if (!named.has(op)) named.set(op, reducerOn(namedKernel(op, element)));
    return named.get(op)!;
  }
}

function namedKernel(op: string, element: ElementName): Kernel {
  const operators = operatorsOn(element);
  if (typeof op === 'string' && Object.hasOwn(operators, op)) return specialisedKernel(op + element, operators[op]);
  throw invalidArgument('op', `a function or, for a ${element}, one of ${Object.keys(operators).join(', ')}`, op);
}

function programKernel(operator: Operator, progress: Progress): Kernel {
  const kernel = genericKernel((left, right) => {
    const value = operator(left, right);
    if (typeof value !== typeof left) throw new TypeError(`it returned a ${typeof value} for two ${typeof left}s`);
    return value;
  });
  return (target, left, right, count) => {
    try {
      progress.callProgram(() => kernel(target, left, right, count));
    } catch (cause) {
      throw new RankwireError('INVALID_ARGUMENT', `the function \`op\` failed: ${messageOf(cause)}`, { cause });
    }
  };
}
