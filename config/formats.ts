import type { Param, ParamKind } from './param';
import { formatDuration, formatSize, parseDuration, parseSize } from './quantities';

type Declaration = Param<unknown>;

/** The syntax of one kind of value. `parse` never throws: `accepts` refuses what it could not read. */
interface Format {
  parse(text: string): unknown;
  accepts(value: unknown, declared: Declaration): boolean;
  allowed(declared: Declaration): string;
  print(value: never): string;
}

function numeric(
  noun: string,
  lowest: number,
  parse: (text: string) => number,
  print: (value: number) => string,
  isValid: (value: number, declared: Declaration) => boolean,
): Format {
  const rangeOf = ({ min = lowest, max = Infinity }: Declaration) =>
    [min, max].map((bound) => (typeof bound === 'string' ? parse(bound) : bound));
  return {
    parse,
    print,
    accepts(value, declared) {
      const [min, max] = rangeOf(declared);
      return typeof value === 'number' && isValid(value, declared) && value >= min && value <= max;
    },
    allowed(declared) {
      const [min, max] = rangeOf(declared);
      const bounds = [
        ...(declared.min === undefined ? [] : [`at least ${print(min)}`]),
        ...(max === Infinity ? [] : [`at most ${print(max)}`]),
      ];
      return bounds.length > 0 ? `${noun}, ${bounds.join(' and ')}` : noun;
    },
  };
}

const mentionsInfinity = ({ default: initial, max }: Declaration) =>
  [initial, max].some((value) => parseSize(String(value)) === Infinity);

function parseBoolean(text: string): boolean | string {
  if (/^(1|true|t|yes|y|on|enabled?)$/i.test(text)) return true;
  return /^(0|false|f|no|n|off|disabled?)$/i.test(text) ? false : text;
}

export const FORMATS: Record<ParamKind, Format> = {
  size: numeric(
    'a size in bytes (such as 4096, 64k or 1.5MiB)',
    0,
    parseSize,
    formatSize,
    (value) => Number.isSafeInteger(value) || value === Infinity,
  ),
  integer: numeric(
    'a whole number',
    -Infinity,
    parseSize,
    (value) => (value === Infinity ? 'inf' : String(value)),
    (value, declared) => Number.isSafeInteger(value) || (value === Infinity && mentionsInfinity(declared)),
  ),
  duration: numeric('a duration (such as 200us, 50ms or 5s)', 0, parseDuration, formatDuration, () => true),
  boolean: {
    parse: parseBoolean,
    accepts: (value) => typeof value === 'boolean',
    allowed: () => 'true or false (also 1/0, yes/no, on/off)',
    print: String,
  },
  enum: {
    parse: (text) => text,
    accepts: (value, { values = [] }) => values.some((candidate) => candidate === value),
    allowed: ({ values = [] }) => `one of ${values.join(', ')}`,
    print: String,
  },
  list: {
    parse: (text) => text.split(',').flatMap((item) => item.trim() || []),
    accepts: (value) => Array.isArray(value) && value.every((item) => typeof item === 'string' && !item.includes('\0')),
    allowed: () => 'a list separated by commas',
    print: (items: string[]) => items.join(','),
  },
  string: {
    parse: (text) => text,
    accepts: (value) => typeof value === 'string' && !value.includes('\0'),
    allowed: () => 'text',
    print: String,
  },
};

export const isParamKind = (kind: unknown): kind is ParamKind => Object.hasOwn(FORMATS, String(kind));

/** Brings a value from any source to text, which its format parses. What has no text becomes a list that no format accepts. */
export function spell(declared: Declaration, given: unknown): unknown {
  if (declared.kind === 'list' && Array.isArray(given) && given.every((item) => typeof item === 'string')) {
    return given.join(',');
  }
  if (!['string', 'number', 'bigint', 'boolean'].includes(typeof given)) return given === null ? null : [null];
  const text = String(given).trim();
  if (declared.default === null && /^(auto)?$/i.test(text)) return null;
  return declared.values?.find((value) => value.toLowerCase() === text.toLowerCase()) ?? text;
}

export function describeAllowed(declared: Declaration): string {
  return FORMATS[declared.kind].allowed(declared) + (declared.default === null ? ', or auto' : '');
}

/** A value as a user would type it. */
export function formatValue(kind: ParamKind, value: unknown): string {
  return value === null ? 'auto' : FORMATS[kind].print(value as never);
}
