import type { DeviceOperator } from '../../../framework/contracts/accelerator';
import { ELEMENT_SIZES, type ElementKind } from '../../../framework/datatype/datatype';
import type { KernelDefinition, KernelWriter, Value } from './kernel-writer';

/** A kernel is told its operator by the place in this list, so one compilation serves them all. */
export const OPERATORS: readonly DeviceOperator[] = ['sum', 'product', 'min', 'max', 'and', 'or', 'xor'];

const FLOAT_OPERATORS = OPERATORS.slice(0, 4);
const ARITHMETIC = { sum: 'add', product: 'mul' } as const;
const SIGN = -(2n ** 63n);

/** Bit patterns. The NaN is the one that the host's reductions store. */
const FLOATS: Record<number, { magnitude: bigint; infinity: bigint; nan: bigint }> = {
  4: { magnitude: 0x7fffffffn, infinity: 0x7f800000n, nan: 0x7fc00000n },
  8: { magnitude: 0x7fffffffffffffffn, infinity: 0x7ff0000000000000n, nan: 0x7ff8000000000000n },
};

export function reductionKernel(element: ElementKind): KernelDefinition {
  const bytes = ELEMENT_SIZES[element];
  const isFloat = element.startsWith('float');
  return {
    name: `reduce_${element}`,
    pointers: 3,
    integers: 2,
    write(k, [target, left, right, count, chosen]) {
      const index = k.threadIndex();
      k.if([index, 'lt', count], () => {
        const offset = k.compute(index, 'mul', bytes);
        const signed = isFloat || element.startsWith('int');
        const [x, y] = [left, right].map((start) => k.load(k.compute(start, 'add', offset), bytes, signed));
        (isFloat ? FLOAT_OPERATORS : OPERATORS).forEach((operator, place) => {
          k.if([chosen, 'eq', place], () => {
            const result = isFloat ? onFloats(k, x, operator, y, bytes) : onIntegers(k, x, operator, y, element);
            k.store(k.compute(target, 'add', offset), bytes, result);
          });
        });
      });
    },
  };
}

/** Storing the result wraps it to the element's width. */
function onIntegers(k: KernelWriter, x: Value, operator: DeviceOperator, y: Value, element: ElementKind): Value {
  if (operator === 'sum' || operator === 'product') return k.compute(x, ARITHMETIC[operator], y);
  if (element !== 'uint64' || (operator !== 'min' && operator !== 'max')) return k.compute(x, operator, y);
  const flip = (value: Value) => k.compute(value, 'xor', SIGN);
  return flip(k.compute(flip(x), operator, flip(y)));
}

/** As `Math.min` and `Math.max`, and unlike a GPU's own: a NaN wins, and -0 is below 0. */
function onFloats(k: KernelWriter, x: Value, operator: DeviceOperator, y: Value, bytes: number): Value {
  const { magnitude, infinity, nan } = FLOATS[bytes];
  // With the magnitudes of the negative ones inverted, floats are ordered as integers are.
  const reorder = (bits: Value) => {
    const ordered = k.variable(bits);
    k.if([bits, 'lt', 0], () => k.assign(ordered, k.compute(bits, 'xor', magnitude)));
    return ordered;
  };
  const isArithmetic = operator === 'sum' || operator === 'product';
  const result = k.variable(
    isArithmetic
      ? k.computeFloat(x, ARITHMETIC[operator], y, bytes)
      : reorder(k.compute(reorder(x), operator, reorder(y))),
  );
  for (const bits of isArithmetic ? [result] : [x, y]) {
    k.if([k.compute(bits, 'and', magnitude), 'gt', infinity], () => k.assign(result, nan));
  }
  return result;
}
