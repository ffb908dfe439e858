import { RankwireError } from '../../framework/errors';

/** A string that matches, an integer within inclusive bounds, or whatever passes a test. */
type Rule = RegExp | readonly [min: number, max: number] | ((value: unknown) => boolean);

/** What each field of a peer's JSON record must be. */
export type RecordShape<T> = { readonly [Field in keyof T]-?: Rule };

export const UINT32 = [0, 2 ** 32 - 1] as const;

function obeys(value: unknown, rule: Rule): boolean {
  if (typeof rule === 'function') return rule(value);
  if (rule instanceof RegExp) return typeof value === 'string' && rule.test(value);
  return Number.isInteger(value) && rule[0] <= (value as number) && (value as number) <= rule[1];
}

/** Null if `record` has the shape. `name` says what it is, as in "address". */
export function whyMalformed<T>(record: unknown, shape: RecordShape<T>, name: string): string | null {
  const fields = Object(record) as Record<string, unknown>;
  const broken = Object.entries<Rule>(shape).find(([field, rule]) => !obeys(fields[field], rule));
  return broken ? `its ${name} is malformed (no valid "${broken[0]}")` : null;
}

export function checkRecord<T>(record: unknown, shape: RecordShape<T>, name: string): T {
  const problem = whyMalformed(record, shape, name);
  if (problem !== null) throw new RankwireError('INVALID_ARGUMENT', problem);
  return record as T;
}
