import { checkInteger, invalidArgument } from '../../../framework/arguments';
import type { BoundReduction, Reducer } from '../../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName } from '../../../framework/contracts/memory';
import { messageOf, RankwireError } from '../../../framework/errors';
import { copyBytes } from '../../../framework/memory/bytes';
import type { Progress } from '../../../framework/progress/progress';
import {
  locationKernel,
  operatorsOn,
  programKernel,
  recordKernel,
  specialisedKernel,
  type Elements,
  type Kernel,
  type Operator,
  type RecordOperator,
} from './kernels';
import { signatureOf } from './signature';
import { VectorUnit, type VectorKernel } from './vector-unit';

type ElementArray = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => Elements;

/** Up to here, copying the operands costs less than making typed views of them. */
const COPY_LIMIT = 48;
/** The room for each operand in an `OperandBuffer`, and so the longest record. */
const OPERAND_BYTES = 4096;
/** From here on, vector instructions repay copying the operands to them and back. */
const VECTOR_MINIMUM = 2048;
const VECTOR_BYTES = 16 * 1024;
/** In their pages, the operands lie far from where arrays and rings do: see memory/bytes.ts for why. */
const [LEFT, RIGHT] = [1024, VECTOR_BYTES + 3072];

/** Aligned room for two operands of one type. */
class OperandBuffer {
  readonly bytes = new Uint8Array(2 * OPERAND_BYTES);
  readonly Array: ElementArray;
  readonly elementSize: number;
  readonly left: Elements;
  readonly right: Elements;

  constructor(readonly element: ElementName) {
    this.Array = ELEMENT_ARRAYS[element];
    this.elementSize = ELEMENT_ARRAYS[element].BYTES_PER_ELEMENT;
    this.left = this.view(this.bytes, 0, OPERAND_BYTES);
    this.right = this.view(this.bytes, OPERAND_BYTES, OPERAND_BYTES);
  }

  view(bytes: Uint8Array, offset: number, length: number): Elements {
    return new this.Array(bytes.buffer, bytes.byteOffset + offset, length / this.elementSize);
  }
}

class KernelReducer implements Reducer {
  readonly element: ElementName;
  readonly elementSize: number;
  readonly isCommutative: boolean;
  readonly id: number;
  /** Undefined until it is first wanted. */
  private vector: { kernel: VectorKernel; bytes: Uint8Array } | null | undefined;

  constructor(
    readonly op: Reducer['op'],
    recordLength: number,
    private readonly buffer: OperandBuffer,
    private readonly kernel: Kernel,
    private readonly vectorUnit: () => VectorUnit | null,
  ) {
    this.isCommutative = typeof op === 'string';
    this.element = buffer.element;
    this.elementSize = recordLength * buffer.elementSize;
    this.id = signatureOf(this.isCommutative ? op : 'function', this.element, recordLength);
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
      const { kernel, bytes } = this.vector!;
      for (let done = 0; done < length; done += VECTOR_BYTES) {
        const part = Math.min(length - done, VECTOR_BYTES);
        copyBytes(bytes, LEFT, left, leftOffset + done, part);
        copyBytes(bytes, RIGHT, right, rightOffset + done, part);
        kernel(LEFT, LEFT, RIGHT, part);
        copyBytes(target, targetOffset + done, bytes, LEFT, part);
      }
      return;
    }
    const { buffer } = this;
    if (length > COPY_LIMIT) {
      const starts =
        (target.byteOffset + targetOffset) | (left.byteOffset + leftOffset) | (right.byteOffset + rightOffset);
      if ((starts & (buffer.elementSize - 1)) === 0) {
        return this.kernel(
          buffer.view(target, targetOffset, length),
          buffer.view(left, leftOffset, length),
          buffer.view(right, rightOffset, length),
          length / buffer.elementSize,
        );
      }
    }
    const room = OPERAND_BYTES - (OPERAND_BYTES % this.elementSize);
    for (let done = 0; done < length; done += room) {
      const part = Math.min(length - done, room);
      copyBytes(buffer.bytes, 0, left, leftOffset + done, part);
      copyBytes(buffer.bytes, OPERAND_BYTES, right, rightOffset + done, part);
      this.kernel(buffer.left, buffer.left, buffer.right, part / buffer.elementSize);
      copyBytes(target, targetOffset + done, buffer.bytes, 0, part);
    }
  }

  bind(target: Uint8Array, mine: Uint8Array, otherIsLeft: boolean): BoundReduction | null {
    const { buffer, kernel } = this;
    const { length } = target;
    if (length >= VECTOR_MINIMUM || ((target.byteOffset | mine.byteOffset) & (buffer.elementSize - 1)) !== 0)
      return null;
    const [results, own] = [buffer.view(target, 0, length), buffer.view(mine, 0, length)];
    const [left, right] = otherIsLeft ? [buffer.left, own] : [own, buffer.left];
    const count = length / buffer.elementSize;
    return (other, offset) => {
      copyBytes(buffer.bytes, 0, other, offset, length);
      kernel(results, left, right, count);
    };
  }

  private hasVectorKernel(): boolean {
    if (this.vector === undefined) {
      const index = VectorUnit.indexOf(this);
      const unit = index < 0 ? null : this.vectorUnit();
      this.vector = unit && { kernel: unit.kernelAt(index), bytes: new Uint8Array(unit.buffer) };
    }
    return this.vector !== null;
  }
}

/** One runtime's reducers, each made when first wanted. */
export class Reducers {
  private readonly byElement = new Map<ElementName, { buffer: OperandBuffer; named: Map<unknown, Reducer> }>();
  private latest: Reducer | null = null;
  private latestRecordLength: number | undefined;
  private unit: VectorUnit | null | undefined;

  constructor(private readonly progress: Progress) {}

  get(op: Reducer['op'], element: ElementName, recordLength?: number): Reducer {
    const { latest } = this;
    if (latest?.op === op && latest?.element === element && recordLength === this.latestRecordLength) return latest;
    this.latest = this.find(op, element, recordLength);
    this.latestRecordLength = recordLength;
    return this.latest;
  }

  private find(op: Reducer['op'], element: ElementName, recordLength: number | undefined): Reducer {
    if (!this.byElement.has(element))
      this.byElement.set(element, { buffer: new OperandBuffer(element), named: new Map() });
    const { buffer, named } = this.byElement.get(element)!;
    const reducerOn = (kernel: Kernel, length = 1) => new KernelReducer(op, length, buffer, kernel, this.vectorUnit);
    if (recordLength !== undefined) {
      const length = checkInteger('recordLength', recordLength, 1, OPERAND_BYTES / buffer.elementSize);
      if (typeof op !== 'function') throw invalidArgument('op', 'a function if there is `recordLength`', op);
      return reducerOn(this.guarded(recordKernel(op as RecordOperator, element, length)), length);
    }
    if (typeof op === 'function') return reducerOn(this.guarded(programKernel(op as Operator)));
    if (!named.has(op)) {
      const isLocation = op === 'minloc' || op === 'maxloc';
      named.set(op, isLocation ? reducerOn(locationKernel(op), 2) : reducerOn(namedKernel(op, element)));
    }
    return named.get(op)!;
  }

  /** For a kernel that calls the program. */
  private guarded(kernel: Kernel): Kernel {
    return (target, left, right, count) => {
      try {
        this.progress.callProgram(() => kernel(target, left, right, count));
      } catch (cause) {
        throw new RankwireError('INVALID_ARGUMENT', `the function \`op\` failed: ${messageOf(cause)}`, { cause });
      }
    };
  }

  private readonly vectorUnit = () => {
    try {
      if (this.unit === undefined) this.unit = new VectorUnit(RIGHT + VECTOR_BYTES);
    } catch {
      // The plain kernels give the same bits.
      this.unit = null;
    }
    return this.unit;
  };
}

function namedKernel(op: string, element: ElementName): Kernel {
  const operators = operatorsOn(element);
  if (typeof op === 'string' && Object.hasOwn(operators, op)) return specialisedKernel(op + element, operators[op]);
  const names = [...Object.keys(operators), 'minloc', 'maxloc'].join(', ');
  throw invalidArgument('op', `a function or, for a ${element}, one of ${names}`, op);
}
