import { checkInteger, invalidArgument } from '../arguments';
import type { CollectiveKind, RecordFunction, ReduceFunction, ReduceOp, ReduceOpName } from '../contracts/collectives';
import { ELEMENT_ARRAYS, type Data, type ElementName, type TypedArray } from '../contracts/memory';
import { checkDatatype, type Datatype, type ElementKind, type Layout } from '../datatype';
import { KnownOptions } from '../known-options';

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
  /** The items of `data` that each rank gives, if they differ. In a gather, only the root needs it. */
  readonly counts?: ArrayLike<number>;
  /** Where each rank's block starts in `into`, in the same items. Without it they follow each other. */
  readonly displacements?: ArrayLike<number>;
}

export interface GatherOptions extends Partial<AllgatherOptions>, RootOptions {}

export interface ScatterOptions extends Layout, IntoLayout, RootOptions {
  readonly into: Data;
  /** The items of `into` that each rank gets, if they differ. Only the root needs it. */
  readonly counts?: ArrayLike<number>;
  /** Where each rank's block starts in `data`, in the same items. Without it they follow each other. */
  readonly displacements?: ArrayLike<number>;
}

export interface AlltoallOptions extends Layout, IntoLayout {
  readonly into: Data;
  /** The items of `data` that go to each rank, if they differ, and where they start. */
  readonly counts?: ArrayLike<number>;
  readonly displacements?: ArrayLike<number>;
  /** The items of `into` that come from each rank, and where they start. Given together with `counts`. */
  readonly intoCounts?: ArrayLike<number>;
  readonly intoDisplacements?: ArrayLike<number>;
}

/** A reduction whose function takes whole records. */
export interface RecordOptions<T = Float64Array> extends AllreduceOptions<RecordFunction<T>> {
  /** The elements in a record. */
  readonly recordLength: number;
}

type FunctionFor<T> = T extends bigint | BigInt64Array | BigUint64Array ? ReduceFunction<bigint> : ReduceFunction;
export type OptionsFor<T> =
  | (AllreduceOptions<ReduceOpName | NoInfer<FunctionFor<T>>> & { readonly recordLength?: undefined })
  | RecordOptions<NoInfer<T extends TypedArray ? T : TypedArray>>;

/** Its layout describes only `data`. */
export type ReduceScatterOptions<T = Float64Array> = OptionsFor<T> &
  IntoLayout & {
    readonly into: Data;
    /** The items of `data` in each rank's block, if they differ. The same list on every rank. */
    readonly counts?: ArrayLike<number>;
  };

export interface AlgorithmQuery {
  /** All the data of a broadcast or a reduction, and otherwise one block. 0 unless given. */
  readonly bytes?: number;
  /** 'sum' unless given. */
  readonly op?: ReduceOp;
}

export interface AnyCollectiveOptions extends Partial<AlltoallOptions>, Partial<RootOptions> {
  readonly op?: ReduceOp | RecordFunction<never>;
  readonly recordLength?: number;
}

const LAYOUT = ['type', 'count', 'base'];
const REDUCTION = ['op', 'into', 'recordLength', ...LAYOUT];
const BLOCKS = ['into', 'counts', ...LAYOUT, 'intoType', 'intoCount', 'intoBase'];
const OPTION_NAMES: Record<CollectiveKind, string[]> = {
  barrier: [],
  broadcast: ['root', ...LAYOUT],
  reduce: ['root', ...REDUCTION],
  allreduce: REDUCTION,
  scan: REDUCTION,
  exscan: REDUCTION,
  reduceScatter: ['op', 'recordLength', ...BLOCKS],
  gather: ['root', 'displacements', ...BLOCKS],
  scatter: ['root', 'displacements', ...BLOCKS],
  allgather: ['displacements', ...BLOCKS],
  alltoall: ['intoCounts', 'displacements', 'intoDisplacements', ...BLOCKS],
};

export const KNOWN_OPTIONS = Object.fromEntries(
  Object.entries(OPTION_NAMES).map(([kind, names]) => [kind, new KnownOptions(kind, names)]),
) as Record<CollectiveKind, KnownOptions>;

export function intoLayoutOf({ intoType, intoCount, intoBase }: IntoLayout): Layout {
  return {
    type: intoType === undefined ? undefined : checkDatatype('intoType', intoType),
    count: intoCount === undefined ? undefined : checkInteger('intoCount', intoCount),
    base: intoBase === undefined ? undefined : checkInteger('intoBase', intoBase, Number.MIN_SAFE_INTEGER),
  };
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
