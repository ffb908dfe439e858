import { inspect, types } from 'node:util';
import { messageOf, RankwireError } from './errors';

export function invalidArgument(name: string, expected: string, value: unknown): RankwireError {
  return new RankwireError('INVALID_ARGUMENT', `\`${name}\` must be ${expected}, but is ${show(value)}`);
}

/** Inspecting runs getters and traps, which may throw, as those of a view that is out of its buffer's bounds do. */
function show(value: unknown): string {
  if (types.isProxy(value)) return 'a Proxy';
  try {
    return inspect(value, { depth: 0, maxArrayLength: 4, maxStringLength: 40, breakLength: Infinity });
  } catch (thrown) {
    return `an object that cannot be read (${messageOf(thrown)})`;
  }
}

export function checkInteger(name: string, value: unknown, min = 0, max = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && (value as number) >= min && (value as number) <= max) return value as number;
  throw invalidArgument(name, `an integer from ${min} to ${max}`, value);
}

export function checkBoolean(name: string, value: unknown): boolean {
  if (typeof value === 'boolean') return value;
  throw invalidArgument(name, 'true or false', value);
}

const NO_OPTIONS = Object.freeze({});

export function checkOptions<T extends object>(options: T | undefined): Partial<T> {
  if (typeof options === 'object' && options !== null) return options;
  if (options === undefined) return NO_OPTIONS;
  throw invalidArgument('options', 'an object', options);
}

/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Milliseconds; Infinity when none is given. */
export function checkTimeout(timeout: unknown): number {
  if (timeout === undefined) return Infinity;
  if (typeof timeout === 'number' && timeout >= 0) return timeout;
  throw invalidArgument('timeout', 'a number of milliseconds, 0 or more', timeout);
}

export function checkSignal(signal: unknown): AbortSignal | undefined {
  if (signal === undefined || typeof (signal as AbortSignal | null)?.throwIfAborted === 'function') {
    return signal as AbortSignal | undefined;
  }
  throw invalidArgument('signal', 'an AbortSignal', signal);
}
