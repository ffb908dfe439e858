import { RankwireError } from '../errors';

/* Type guards for what a peer sends as JSON. No field is used before its whole record has passed. */

export type Guard<T> = (value: unknown) => value is T;

/** Undefined if the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const isString = (value: unknown): value is string => typeof value === 'string';
export const isBoolean = (value: unknown): value is boolean => typeof value === 'boolean';
export const isFiniteNumber = (value: unknown): value is number => Number.isFinite(value);

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function integerIn(min: number, max = Number.MAX_SAFE_INTEGER): Guard<number> {
  return (value): value is number => Number.isInteger(value) && (value as number) >= min && (value as number) <= max;
}

export function matching(pattern: RegExp): Guard<string> {
  return (value): value is string => isString(value) && pattern.test(value);
}

export function oneOf<T>(values: readonly T[]): Guard<T> {
  return (value): value is T => values.includes(value as T);
}

export function optional<T>(isPresent: Guard<T>): Guard<T | undefined> {
  return (value): value is T | undefined => value === undefined || isPresent(value);
}

export function arrayOf<T>(isItem: Guard<T>): Guard<readonly T[]> {
  return (value): value is T[] => Array.isArray(value) && value.every(isItem);
}

export function dictionaryOf<T>(isItem: Guard<T>): Guard<Readonly<Record<string, T>>> {
  return (value): value is Record<string, T> => isObject(value) && Object.values(value).every(isItem);
}

/** A guard for each field of a record. Further fields are allowed, since a later release may add some. */
export type FieldGuards<T> = { readonly [Name in keyof Required<T>]: Guard<T[Name]> };

export function recordOf<T>(fields: FieldGuards<T>): Guard<T> {
  const guards: Record<string, Guard<unknown>> = fields;
  const names = Object.keys(guards);
  return (value): value is T => isObject(value) && names.every((name) => guards[name](value[name]));
}

/** Names the first field that fails, or gives null. `name` says what the record is, as in "address". */
export function whyMalformed<T>(record: unknown, fields: FieldGuards<T>, name: string): string | null {
  const broken = Object.entries<Guard<unknown>>(fields).find(([field, isValid]) => !isValid(Object(record)[field]));
  return broken ? `its ${name} is malformed (no valid "${broken[0]}")` : null;
}

export function checkRecord<T>(record: unknown, fields: FieldGuards<T>, name: string): T {
  const problem = whyMalformed(record, fields, name);
  if (problem !== null) throw new RankwireError('INVALID_ARGUMENT', problem);
  return record as T;
}
