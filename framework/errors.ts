import { ERROR_CODES, RankwireError, type ErrorCode } from '../config/errors';

export { ERROR_CODES, RankwireError, type ErrorCode };

export function messageOf(thrown: unknown): string {
  return String((thrown as Error | null)?.message ?? thrown);
}

export function peerClosedError(message: string): RankwireError {
  return Object.assign(new RankwireError('PEER_LOST', message), { peerClosed: true });
}

export function freedError(): RankwireError {
  return new RankwireError('CLOSED', 'the communicator was freed');
}

/**
 * A copy of `error` whose stack is the present one. The original was made within progress, far from the call that it
 * fails, and may fail many.
 */
export function withPresentStack<E>(error: E): E {
  // A module that is loaded late has its own copy of the class. A subclass cannot be copied.
  if (!(error instanceof RankwireError) || Object.getPrototypeOf(error.constructor) !== Error) return error;
  const { code, message, cause } = error;
  const copy = new RankwireError(code, message, cause === undefined ? undefined : { cause });
  Error.captureStackTrace(copy, withPresentStack);
  return Object.assign(copy, error);
}

/** A limit on this side was reached, which may pass. */
export function isShortage(thrown: unknown): thrown is RankwireError {
  return thrown instanceof RankwireError && thrown.code === 'RESOURCE_EXHAUSTED';
}

const LIMITS = new Map([
  ['EMFILE', 'the limit on open descriptors is reached; raise `ulimit -n`'],
  ['ENFILE', "the system's limit on open files is reached; raise fs.file-max"],
  ['ENOMEM', 'memory or address space is used up; check `ulimit -v`, vm.max_map_count and the cgroup limit'],
  ['ENOSPC', 'memory is used up; check the cgroup limit'],
  ['EFBIG', 'the limit on file size is reached; raise `ulimit -f`'],
]);

/** The error for a `problem` whose errno, such as "EMFILE", says that a limit was reached. Null for any other errno. */
export function shortageOf(errno: string, problem: string, cause?: unknown): RankwireError | null {
  const limit = LIMITS.get(errno);
  if (limit === undefined) return null;
  return new RankwireError('RESOURCE_EXHAUSTED', `${problem}: ${limit}`, cause === undefined ? undefined : { cause });
}

/** Passes our own errors through, and gives any other a place and a code: `code`, unless a limit was reached. */
export function asRankwireError(thrown: unknown, code: ErrorCode, place: string): RankwireError {
  if (thrown instanceof RankwireError) return thrown;
  const problem = `${place}: ${messageOf(thrown)}`;
  const errno = (thrown as NodeJS.ErrnoException | null)?.code ?? '';
  // From Node, ENOSPC means a full disk.
  const shortage = errno === 'ENOSPC' ? null : shortageOf(errno, problem, thrown);
  return shortage ?? new RankwireError(code, problem, { cause: thrown });
}
