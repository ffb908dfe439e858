export type ParamKind = 'size' | 'integer' | 'duration' | 'boolean' | 'enum' | 'list' | 'string';

/** Who a parameter is for: anyone running a program, someone tuning it, or someone working on a component. */
export const PARAM_LEVELS = ['user', 'tuner', 'developer'] as const;
export type ParamLevel = (typeof PARAM_LEVELS)[number];

export interface ParamOptions<Default> {
  /** The value itself, or the text that a user would type for it: `'64k'`, `'inf'`. */
  readonly default: Default;
  readonly help: string;
  /** `user` unless given. */
  readonly level?: ParamLevel;
  /** Other full names that set this parameter. */
  readonly synonyms?: readonly string[];
  /** What to use instead; whoever sets the parameter is warned with it. */
  readonly deprecated?: string | boolean;
  /** Keeps a value that has been set out of `rankwire info` and other reports, which people pass around. */
  readonly secret?: boolean;
}

/** Inclusive bounds, written like values. Sizes and durations are never negative. */
export interface ParamRange {
  readonly min?: number | string;
  readonly max?: number | string;
}

/** A declaration. It is plain data, so one made by another installed copy of rankwire works as well. */
export interface Param<T> extends ParamOptions<unknown>, ParamRange {
  readonly kind: ParamKind;
  readonly values?: readonly string[];
  /** Never present: it carries the value's type to `ParamValues`. */
  readonly valueType?: T;
}

export type ParamTable = Record<string, Param<unknown>>;
export type ParamValues<P extends ParamTable> = { readonly [K in keyof P]: P[K] extends Param<infer T> ? T : never };

/** A default of `null` means "auto", which users may also write. */
type OrAuto<T, Default> = null extends Default ? T | null : T;

const numeric =
  (kind: ParamKind) =>
  <Default extends number | string | null>(
    options: ParamOptions<Default> & ParamRange,
  ): Param<OrAuto<number, Default>> => ({ kind, ...options });

export const param = {
  /** Bytes: `4096`, `64k`, `1.5MiB`, `0x1000`, `inf`. */
  size: numeric('size'),
  /** A whole number: `100`, `1e6`, `0x10`, `4k`; `inf` only where the default or `max` is `inf`. */
  integer: numeric('integer'),
  /** Milliseconds: `250`, `200us`, `5s`, `inf`. */
  duration: numeric('duration'),
  boolean: (options: ParamOptions<boolean | string>): Param<boolean> => ({ kind: 'boolean', ...options }),
  enum: <const Value extends string>(
    options: ParamOptions<NoInfer<Value>> & { readonly values: readonly Value[] },
  ): Param<Value> => ({ kind: 'enum', ...options }),
  /** Items separated by commas. */
  list: (options: ParamOptions<string | readonly string[]>): Param<readonly string[]> => ({ kind: 'list', ...options }),
  string: <Default extends string | null>(options: ParamOptions<Default>): Param<OrAuto<string, Default>> => ({
    kind: 'string',
    ...options,
  }),
};
