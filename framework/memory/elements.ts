import { ELEMENT_ARRAYS, type ElementType, type TypedArray } from '../contracts/memory';

/*
 * A typed array is copied as what it is, from or to a view of the same type. Asking it for its buffer instead would
 * cost a fresh, small array, such as `Float64Array.of(x)`, more than its whole message does.
 */
const ARRAYS = Object.values(ELEMENT_ARRAYS);

const ELEMENT_TYPES = new Map<string | undefined, ElementType>(
  ARRAYS.map((View, index) => [View.name, { index, shift: 31 - Math.clz32(View.BYTES_PER_ELEMENT), View }]),
);

export const BYTE = ELEMENT_TYPES.get('Uint8Array')!;

// Called as functions, these serve arrays of every type and realm alike, and no proxy or subclass can deceive them.
const typedArray = Object.getPrototypeOf(Uint8Array.prototype);
/** `typeNameOf.call(data)` is undefined for anything but a typed array. */
export const typeNameOf = Object.getOwnPropertyDescriptor(typedArray, Symbol.toStringTag)!.get as () =>
  string | undefined;
/** `copyElements.call(to, from, index)` keeps every bit between arrays of one type, and throws if either is gone. */
export const copyElements: (from: TypedArray, index?: number) => void = typedArray.set;

/** Undefined for anything but a typed array. */
export function elementTypeOf(data: unknown): ElementType | undefined {
  return ELEMENT_TYPES.get(typeNameOf.call(data));
}

/** A buffer as each type of element, by the type's index. Its length must be a multiple of 8. */
export function viewsOf(buffer: ArrayBuffer): TypedArray[] {
  return ARRAYS.map((View) => new View(buffer));
}
