import assert from 'node:assert/strict';
import type { TransportAttributes } from '../../component';
import { RankwireError, type ErrorCode } from '../../index';

export const KiB = 1024;
export const MiB = 1024 * KiB;

// A prime, so that a piece put in the wrong place never looks right at any power of two.
const PERIOD = 8191;

export const range = (length: number): number[] => Array.from({ length }, (_, index) => index);

/** A seeded generator of whole numbers below its argument: the same on every rank. */
export function seededRandom(seed: number): (below: number) => number {
  let state = seed;
  return (below) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

export function shuffled<T>(items: readonly T[], seed: number): T[] {
  const random = seededRandom(seed);
  return items
    .map((item) => ({ item, place: random(2 ** 30) }))
    .sort((a, b) => a.place - b.place)
    .map(({ item }) => item);
}

/** Fills `bytes` with a pattern that depends on `seed` and holds no zero. */
export function fill<T extends Uint8Array>(bytes: T, seed: number): T {
  const random = seededRandom(Math.imul(seed + 1, 0x9e3779b1));
  for (let index = 0; index < Math.min(PERIOD, bytes.length); index++) bytes[index] = 1 + random(255);
  for (let filled = PERIOD; filled < bytes.length; filled *= 2) bytes.copyWithin(filled, 0, filled);
  return bytes;
}

export const pattern = (length: number, seed: number): Uint8Array<ArrayBuffer> => fill(new Uint8Array(length), seed);

export function assertBytes(actual: Uint8Array, expected: Uint8Array, what = 'the data'): void {
  assert.equal(actual.length, expected.length, `${what} has ${actual.length} bytes, not ${expected.length}`);
  if (Buffer.compare(actual, expected) === 0) return;
  const at = actual.findIndex((byte, index) => byte !== expected[index]);
  assert.fail(`${what} is wrong from byte ${at} of ${actual.length}: ${actual[at]}, not ${expected[at]}`);
}

export const assertPattern = (actual: Uint8Array, seed: number, what?: string): void =>
  assertBytes(actual, pattern(actual.length, seed), what);

export const assertUntouched = (actual: Uint8Array, what = 'memory that should be untouched'): void =>
  assertBytes(actual, new Uint8Array(actual.length), what);

/** Each finite limit up to `most`, with the sizes just below and above it. */
export function sizesAround(limits: readonly number[], most = 16 * MiB): number[] {
  const sizes = limits.filter((limit) => limit <= most).flatMap((limit) => [limit - 1, limit, limit + 1]);
  return [...new Set(sizes)].filter((size) => size >= 0).sort((a, b) => a - b);
}

/** A size that waits for its receive, takes many fragments, and goes by RDMA if the transport has it. */
export function largeSize({ maxFragment, rdmaMinimum }: TransportAttributes): number {
  return Math.max(Math.min(4 * maxFragment, 4 * MiB), maxFragment, rdmaMinimum <= 16 * MiB ? rdmaMinimum : 0) + 3;
}

/** One size for each protocol: eager, just past eager, and large. */
export const protocolSizes = (attributes: TransportAttributes): number[] => [
  Math.min(24, attributes.eagerLimit),
  attributes.eagerLimit + 1,
  largeSize(attributes),
];

/** Gives `'ok'` or the error's code. It handles the rejection at once, so the result may be awaited later. */
export function outcomeOf(operation: Promise<unknown>): Promise<ErrorCode | 'ok'> {
  return operation.then(
    () => 'ok',
    (error) => (error instanceof RankwireError ? error.code : Promise.reject(error)),
  );
}

export const rejectsWith = (code: ErrorCode, operation: Promise<unknown>): Promise<void> =>
  assert.rejects(operation, { name: 'RankwireError', code });

export const throwsWith = (code: ErrorCode, call: () => unknown): void =>
  assert.throws(call, { name: 'RankwireError', code });

/** Ends this rank as a crash would. List it in the scenario's `departing`. */
export function die(): never {
  for (;;) process.kill(process.pid, 'SIGKILL');
}

/** Keeps the thread busy, as a computation would. */
export function block(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

export function collectGarbage(): void {
  globalThis.gc!();
}
