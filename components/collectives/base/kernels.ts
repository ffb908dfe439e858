import type { ReduceFunction, ReduceOpName } from '../../../framework/contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName } from '../../../framework/contracts/memory';

type Element = number | bigint;
export type Elements = Record<number, Element>;
export type Operator = ReduceFunction<Element>;
export type RecordOperator = (left: Elements, right: Elements) => ArrayLike<Element>;
export type Kernel = (target: Elements, left: Elements, right: Elements, count: number) => void;
type Operators<T> = Partial<Record<ReduceOpName, ReduceFunction<T>>>;

// Three tables, so that V8 sees one kind of operand in each function. Storing a result wraps it to the element's width.
const ON_FLOATS: Operators<number> = {
  sum: (a, b) => a + b,
  product: (a, b) => a * b,
  min: Math.min,
  max: Math.max,
};

const ON_INTEGERS: Operators<number> = {
  sum: (a, b) => a + b,
  product: Math.imul,
  min: Math.min,
  max: Math.max,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
};

const ON_BIGINTS: Operators<bigint> = {
  sum: (a, b) => a + b,
  product: (a, b) => a * b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a > b ? a : b),
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
};

export function operatorsOn(element: ElementName): Readonly<Record<string, Operator>> {
  const table = element.startsWith('Big') ? ON_BIGINTS : element.startsWith('Float') ? ON_FLOATS : ON_INTEGERS;
  return table as Record<string, Operator>;
}

/** Every NaN becomes the same one: which of two NaNs a sum keeps depends on how each rank happened to compile it. */
function genericKernel(operator: Operator): Kernel {
  return (target, left, right, count) => {
    for (let i = 0; i < count; i++) {
      const value = (target[i] = operator(left[i], right[i]));
      if (value !== value) target[i] = NaN;
    }
  };
}

export function programKernel(operator: Operator): Kernel {
  return genericKernel((left, right) => {
    const value = operator(left, right);
    if (typeof value !== typeof left) throw new TypeError(`it returned a ${typeof value} for two ${typeof left}s`);
    return value;
  });
}

/** The operator gets copies, which it may change. */
export function recordKernel(operator: RecordOperator, element: ElementName, length: number): Kernel {
  const [first, second]: Elements[] = [new ELEMENT_ARRAYS[element](length), new ELEMENT_ARRAYS[element](length)];
  return (target, left, right, count) => {
    for (let start = 0; start < count; start += length) {
      for (let i = 0; i < length; i++) {
        first[i] = left[start + i];
        second[i] = right[start + i];
      }
      const record = operator(first, second);
      if (record?.length !== length) throw new TypeError(`it returned no record of ${length} elements`);
      for (let i = 0; i < length; i++) target[start + i] = record[i] === record[i] ? record[i] : NaN;
    }
  };
}

/** On pairs of a value and an index. NaN wins, as in `min` and `max`, and of equal values the lower index does. */
export function locationKernel(op: 'minloc' | 'maxloc'): Kernel {
  const beats = (a: Element, b: Element) => (a !== a ? b === b : op === 'minloc' ? a < b : a > b);
  return (target, left, right, count) => {
    for (let i = 0; i < count; i += 2) {
      const isTie = !beats(left[i], right[i]) && !beats(right[i], left[i]);
      const winner = (isTie ? right[i + 1] < left[i + 1] : beats(right[i], left[i])) ? right : left;
      target[i] = winner[i] === winner[i] ? winner[i] : NaN;
      target[i + 1] = winner[i + 1];
    }
  };
}

const UNROLLED = 8;

/** The generic kernel, unrolled, as a function of its own: V8 specialises code for the arrays that it has seen. */
export function specialisedKernel(name: string, operator: Operator): Kernel {
  const one = (i: string) =>
    `value = target[${i}] = operator(left[${i}], right[${i}]); if (value !== value) target[${i}] = NaN;`;
  const source = `return function ${name}(target, left, right, count) {
    let i = 0, value;
    for (; i <= count - ${UNROLLED}; i += ${UNROLLED}) {
      ${Array.from({ length: UNROLLED }, (_, lane) => one(`i + ${lane} | 0`)).join('\n')}
    }
    for (; i < count; i++) { ${one('i')} }
  }`;
  try {
    return new Function('operator', source)(operator) as Kernel;
  } catch {
    // This process forbids code generation.
    return genericKernel(operator);
  }
}
