import type { AccumulateOp, TargetLayout } from '../contracts/onesided';
import type { AsyncWaitOptions } from '../contracts/progress';
import type { Layout } from '../contracts/typerep';
import { KnownOptions } from '../known-options';

export interface WindowOptions {
  /** This member's part allows only `get`. */
  readonly readOnly?: boolean;
}

export interface PutOptions extends Layout, TargetLayout {
  readonly to: number;
}

export interface GetOptions extends Layout, TargetLayout {
  readonly from: number;
}

export interface AccumulateOptions extends PutOptions {
  readonly op: AccumulateOp;
}

export interface AtomicOptions {
  readonly at: number;
  /** In bytes, and a multiple of the width; 0 unless given. */
  readonly offset?: number;
}

export interface FlushOptions {
  /** All ranks unless given. */
  readonly to?: number;
}

/** On a connection's window, a missing `to`, `from` or `at` is the other side. */
export type PeerOptional<Options> = Omit<Options, 'to' | 'from' | 'at'> & Partial<Options>;

export type TransferOptions = Layout & TargetLayout & AsyncWaitOptions;

const LAYOUTS = ['type', 'count', 'base', 'offset', 'targetType', 'targetCount', 'ranges'];
export const PUT_OPTIONS = new KnownOptions('put', ['to', ...LAYOUTS]);
export const GET_OPTIONS = new KnownOptions('get', ['from', ...LAYOUTS]);
export const ACCUMULATE_OPTIONS = new KnownOptions('accumulate', ['to', 'op', ...LAYOUTS]);
export const ATOMIC_OPTIONS = new KnownOptions('an atomic', ['at', 'offset']);
export const FLUSH_OPTIONS = new KnownOptions('flush', ['to']);

export function isIndex(value: unknown): value is number {
  return typeof value === 'number' && value >>> 0 === value;
}

/** Signed or unsigned. */
export function isWord(value: unknown): boolean {
  if (typeof value === 'bigint') return BigInt.asIntN(64, value) === value || BigInt.asUintN(64, value) === value;
  return typeof value === 'number' && ((value | 0) === value || value >>> 0 === value);
}

export function hasNoLimits(options: AsyncWaitOptions): boolean {
  return (
    typeof options === 'object' && options !== null && options.timeout === undefined && options.signal === undefined
  );
}

export function isSimple(options: TransferOptions): boolean {
  return (
    hasNoLimits(options) &&
    options.type === undefined &&
    options.count === undefined &&
    options.base === undefined &&
    options.targetType === undefined &&
    options.targetCount === undefined &&
    options.ranges === undefined
  );
}
