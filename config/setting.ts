import { inspect } from 'node:util';

/** Where values come from, strongest first. */
export type Source =
  'override' | 'command-line' | 'environment' | 'program' | 'param-file' | 'user-file' | 'system-file' | 'default';

export interface Origin {
  readonly source: Source;
  readonly file?: string;
  readonly line?: number;
  /** The environment variable, as it was spelt. */
  readonly variable?: string;
}

/** One `name = value` from any source, before it meets a declaration. */
export interface Setting {
  readonly name: string;
  readonly value: unknown;
  readonly origin: Origin;
}

const SOURCE_NAMES: Partial<Record<Source, string>> = {
  'command-line': 'the command line (--mca)',
  program: 'init({ params })',
  default: 'the default',
};

/** A phrase that can follow "from". */
export function describeOrigin({ source, file, line, variable }: Origin): string {
  if (file !== undefined) return line === undefined ? file : `${file}:${line}`;
  return variable === undefined ? (SOURCE_NAMES[source] ?? source) : `the environment (${variable})`;
}

export const snakeCase = (key: string): string => key.replace(/([a-z0-9])([A-Z])/g, '$1_$2').toLowerCase();

/** Names are compared by their letters and digits alone, so `eagerLimit`, `eager-limit` and `EAGER_LIMIT` are one. */
export const nameKey = (name: string): string => name.replace(/[\s._-]/g, '').toLowerCase();

/** The name of `key` in a table or nested object called `prefix`. */
export function childName(prefix: string, key: string): string {
  if (prefix === '') return key;
  return key.toLowerCase() === 'select' ? prefix : `${prefix}_${key}`;
}

/** Quotes what a user gave, briefly. */
export const show = (value: unknown): string =>
  inspect(value, { maxStringLength: 80, maxArrayLength: 8, breakLength: Infinity });

export const MAX_NESTING = 8;
