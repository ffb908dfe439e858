import { checkInteger, invalidArgument } from '../arguments';
import type { ReduceOp } from '../contracts/collectives';
import { ELEMENT_ARRAYS, type ElementName, type Data, type Payload } from '../contracts/memory';
import { checkDatatype, type Datatype, type ElementKind, type Layout } from '../datatype';
import { RankwireError } from '../errors';

export interface RootOptions {
  readonly root: number;
}

export interface BroadcastOptions extends RootOptions, Layout {}

/** The layout describes both buffers. */
export interface AllreduceOptions<Op = ReduceOp> extends Layout {
  readonly op: Op;
  /** Without it, the result replaces the data. */
  readonly into?: Data;
}

export interface ReduceOptions<Op = ReduceOp> extends AllreduceOptions<Op>, RootOptions {}

/** `type`, `count` and `base` describe `data`; these three describe `into`. */
export interface IntoLayout {
  readonly intoType?: Datatype;
  readonly intoCount?: number;
  readonly intoBase?: number;
}

export interface AllgatherOptions extends Layout, IntoLayout {
  readonly into: Data;
  /** The items of `data` that each rank gives, if they differ. The same list on every rank. */
  readonly counts?: ArrayLike<number>;
}

export interface GatherOptions extends Partial<AllgatherOptions>, RootOptions {}

export interface ScatterOptions extends Layout, IntoLayout, RootOptions {
  readonly into: Data;
  /** The items of `into` that each rank gets, if they differ. The same list on every rank. */
  readonly counts?: ArrayLike<number>;
}

export interface AlltoallOptions extends Layout, IntoLayout {
  readonly into: Data;
  /** The items of `data` that go to each rank, if they differ. */
  readonly counts?: ArrayLike<number>;
  /** The items of `into` that come from each rank. Given together with `counts`. */
  readonly intoCounts?: ArrayLike<number>;
}

export function intoLayoutOf({ intoType, intoCount, intoBase }: IntoLayout): Layout {
  return {
    type: intoType === undefined ? undefined : checkDatatype('intoType', intoType),
    count: intoCount === undefined ? undefined : checkInteger('intoCount', intoCount),
    base: intoBase === undefined ? undefined : checkInteger('intoBase', intoBase, Number.MIN_SAFE_INTEGER),
  };
}

/** Whether `into` is a plain row of equal blocks. */
export function hasEqualBlocks({
  counts,
  intoCounts,
  intoType,
  intoCount,
  intoBase,
}: Partial<AlltoallOptions>): boolean {
  const isPlain = intoType === undefined && intoCount === undefined && intoBase === undefined;
  return isPlain && counts === undefined && intoCounts === undefined;
}

export function elementSizeOf(data: unknown): number {
  return (data as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
}

/** Turns a count for each rank into bytes. An item is one of `type`, or else an element of `data`. */
export function blockSizesOf(name: string, counts: unknown, ranks: number, data: unknown, type?: Datatype): number[] {
  const isList = Array.isArray(counts) || ArrayBuffer.isView(counts);
  if (!isList || (counts as unknown[]).length !== ranks)
    throw invalidArgument(name, `a list of ${ranks} counts`, counts);
  const itemSize = type?.size ?? elementSizeOf(data);
  return Array.from(counts as unknown[], (count, rank) => checkInteger(`${name}[${rank}]`, count) * itemSize);
}

export function totalOf(sizes: readonly number[]): number {
  return sizes.reduce((sum, size) => sum + size);
}

export function checkSize(name: string, payload: Payload, expected: number, why: string): Payload {
  if (payload.size === expected) return payload;
  throw new RankwireError('INVALID_ARGUMENT', `\`${name}\` has ${payload.size} bytes, but needs ${expected}: ${why}`);
}

const ELEMENT_OF_KIND: Record<ElementKind, ElementName> = {
  byte: 'Uint8Array',
  int8: 'Int8Array',
  uint8: 'Uint8Array',
  int16: 'Int16Array',
  uint16: 'Uint16Array',
  int32: 'Int32Array',
  uint32: 'Uint32Array',
  int64: 'BigInt64Array',
  uint64: 'BigUint64Array',
  float32: 'Float32Array',
  float64: 'Float64Array',
};

/** What kind of typed array `data` is, if it is one. */
export function arrayTypeOf(data: Data): ElementName | undefined {
  const name = (data as Uint8Array)[Symbol.toStringTag];
  return name in ELEMENT_ARRAYS ? name : undefined;
}

export function elementNameOf(data: Data, type: Datatype | undefined): ElementName {
  const element = type === undefined ? arrayTypeOf(data) : type.element && ELEMENT_OF_KIND[type.element];
  if (element) return element;
  const expected = type ? 'made of one basic type to be reduced' : 'given to reduce memory that is no typed array';
  throw invalidArgument('type', expected, type);
}
