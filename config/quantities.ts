const NUMBER_AND_UNIT = /^([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)\s*(\D*)$/;
const INFINITE = /^(inf|infinity|unlimited)$/;
const SIZE_UNIT = /^(?:([kmgt])i?)?b?$/;
const SIZE_PREFIXES = 'kmgt';
const MICROSECONDS = new Map([
  ['ns', 1e-3],
  ['us', 1],
  ['µs', 1],
  ['', 1e3],
  ['ms', 1e3],
  ['s', 1e6],
  ['min', 60e6],
  ['h', 3600e6],
]);

function parseQuantity(text: string, scale: (amount: number, unit: string) => number): number {
  const lowerCase = text.trim().toLowerCase();
  if (INFINITE.test(lowerCase)) return Infinity;
  if (/^0x[0-9a-f]+$/.test(lowerCase)) return Number(lowerCase);
  const match = NUMBER_AND_UNIT.exec(lowerCase);
  const value = match ? scale(Number(match[1]), match[2]) : NaN;
  return Number.isFinite(value) ? value : NaN;
}

/** Bytes, or NaN. Every suffix is a power of 1024: `k`, `kB` and `KiB` are the same. */
export function parseSize(text: string): number {
  return parseQuantity(text, (amount, unit) => {
    const match = SIZE_UNIT.exec(unit);
    if (!match) return NaN;
    return match[1] ? amount * 1024 ** (SIZE_PREFIXES.indexOf(match[1]) + 1) : amount;
  });
}

/** Milliseconds, or NaN. */
export function parseDuration(text: string): number {
  return parseQuantity(text, (amount, unit) => (amount * (MICROSECONDS.get(unit) ?? NaN)) / 1e3);
}

export function formatSize(bytes: number): string {
  if (bytes === Infinity) return 'inf';
  for (let power = SIZE_PREFIXES.length; power > 0 && bytes > 0; power--) {
    if (bytes % 1024 ** power === 0) return `${bytes / 1024 ** power}${SIZE_PREFIXES[power - 1].toUpperCase()}iB`;
  }
  return String(bytes);
}

export function formatDuration(ms: number): string {
  if (ms === Infinity) return 'inf';
  if (ms === 0) return '0';
  if (ms < 1) return `${Number((ms * 1e3).toPrecision(12))}us`;
  return ms % 1000 === 0 ? `${ms / 1000}s` : `${ms}ms`;
}

/** A `JSON.stringify` replacer: JSON has no Infinity, and `"inf"` reads back as a parameter. */
export const infinityAsText = (_key: string, value: unknown): unknown => (value === Infinity ? 'inf' : value);
