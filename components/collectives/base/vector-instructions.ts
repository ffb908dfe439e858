import type { ElementName } from '../../../framework/contracts/memory';

export interface VectorInstruction {
  readonly element: ElementName;
  readonly op: string;
  readonly instruction: string;
}

const BITWISE = { and: 'v128.and', or: 'v128.or', xor: 'v128.xor' };
const wrapping = (lanes: string) => ({ ...BITWISE, sum: `${lanes}.add`, product: `${lanes}.mul` });
const ordered = (lanes: string, sign: string) => ({ min: `${lanes}.min_${sign}`, max: `${lanes}.max_${sign}` });
const floats = (lanes: string) => ({
  sum: `${lanes}.add`,
  product: `${lanes}.mul`,
  min: `${lanes}.min`,
  max: `${lanes}.max`,
});

const BY_ELEMENT: Record<ElementName, Record<string, string>> = {
  Int8Array: { ...BITWISE, sum: 'i8x16.add', ...ordered('i8x16', 's') },
  Uint8Array: { ...BITWISE, sum: 'i8x16.add', ...ordered('i8x16', 'u') },
  Uint8ClampedArray: { ...BITWISE, sum: 'i8x16.add_sat_u', ...ordered('i8x16', 'u') },
  Int16Array: { ...wrapping('i16x8'), ...ordered('i16x8', 's') },
  Uint16Array: { ...wrapping('i16x8'), ...ordered('i16x8', 'u') },
  Int32Array: { ...wrapping('i32x4'), ...ordered('i32x4', 's') },
  Uint32Array: { ...wrapping('i32x4'), ...ordered('i32x4', 'u') },
  BigInt64Array: wrapping('i64x2'),
  BigUint64Array: wrapping('i64x2'),
  Float32Array: floats('f32x4'),
  Float64Array: floats('f64x2'),
};

/** WebAssembly's 128-bit instructions that give just what the plain kernels do, in the order of the table of kernels. */
export function vectorInstructions(): VectorInstruction[] {
  return Object.entries(BY_ELEMENT).flatMap(([element, instructions]) =>
    Object.entries(instructions).map(([op, instruction]) => ({ element: element as ElementName, op, instruction })),
  );
}
