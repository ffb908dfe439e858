import { RankwireError, type ErrorCode } from '../config/errors';

export { RankwireError, type ErrorCode };

export function messageOf(thrown: unknown): string {
  return String((thrown as Error | null)?.message ?? thrown);
}

/** A limit on this side was reached, which may pass. */
export function isShortage(thrown: unknown): thrown is RankwireError {
  return thrown instanceof RankwireError && thrown.code === 'RESOURCE_EXHAUSTED';
}

/** Passes our own errors through, and gives any other a code and a place. */
export function asRankwireError(thrown: unknown, code: ErrorCode, place: string): RankwireError {
  if (thrown instanceof RankwireError) return thrown;
  return new RankwireError(code, `${place}: ${messageOf(thrown)}`, { cause: thrown });
}
