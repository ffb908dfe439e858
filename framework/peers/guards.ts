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

export function oneOf<T>(values: readonly T[]): Guard<T> {
  return (value): value is T => values.includes(value as T);
}

export function arrayOf<T>(isItem: Guard<T>): Guard<readonly T[]> {
  return (value): value is T[] => Array.isArray(value) && value.every(isItem);
}

export function dictionaryOf<T>(isItem: Guard<T>): Guard<Readonly<Record<string, T>>> {
  return (value): value is Record<string, T> => isObject(value) && Object.values(value).every(isItem);
}

/** Further fields are allowed, since a later release may add some. */
export function recordOf<T>(fields: { readonly [Name in keyof T]-?: Guard<T[Name]> }): Guard<T> {
  const guards = Object.entries<Guard<unknown>>(fields);
  return (value): value is T => isObject(value) && guards.every(([name, isField]) => isField(value[name]));
}
