import { formatDuration, param } from '../../../config';
import { RankwireError } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import { nameRanks } from '../../../framework/rank-list';

const WARN_AFTER_MS = 10_000;
/** Where every waiting rank has to speak, a job that is merely slow to start should not be buried in warnings. */
const ALL_WARN_AFTER_MS = 3 * WARN_AFTER_MS;

export const FENCE_PARAMS = {
  timeout: param.duration({ default: 'inf', help: 'How long init() waits for the other ranks to call it.' }),
};

export interface FenceOptions {
  /** The bootstrap's. */
  readonly name: string;
  readonly rank: number;
  readonly timeout: number;
  readonly log: Logger;
  /** The ranks that have not come to the fence, where the launcher can say. */
  readonly findAbsent?: () => Promise<readonly number[]>;
}

/** Waits for a fence, keeping the event loop alive. A slow rank is not a dead one, so by default it only warns. */
export async function awaitFence<T>(fence: Promise<T>, options: FenceOptions): Promise<T> {
  const { name, timeout } = options;
  const endsWithin = (ms: number) =>
    new Promise<boolean>((resolve) => {
      const timer = setTimeout(resolve, ms, false);
      const onEnd = () => {
        clearTimeout(timer);
        resolve(true);
      };
      fence.then(onEnd, onEnd);
    });
  for (let waited = 0; waited < timeout; waited += WARN_AFTER_MS) {
    if (waited === (options.findAbsent ? WARN_AFTER_MS : ALL_WARN_AFTER_MS)) await warnOfAbsent(options);
    if (await endsWithin(Math.min(timeout - waited, WARN_AFTER_MS))) return fence;
  }
  const absent = await options.findAbsent?.();
  if (absent?.length === 0) return fence;
  const who = absent ? `${nameRanks(absent)} did not join` : 'not all ranks joined';
  const advice = `see that every rank calls init(), or raise bootstrap_${name}_timeout`;
  throw new RankwireError('TIMEOUT', `bootstrap ${name}: ${who} in ${formatDuration(timeout)}; ${advice}`);
}

async function warnOfAbsent({ rank, log, findAbsent }: FenceOptions): Promise<void> {
  const absent = await findAbsent?.();
  if (!absent) {
    log.warn(`rank ${rank} is waiting in init(), for the ranks that print no such line`);
  } else if (absent.length > 0 && absent.filter((other) => other < rank).length === rank) {
    // The lowest of the waiting ranks speaks for all.
    log.warn(`init() is still waiting for ${nameRanks(absent)}`);
  }
}

export function endedBeforeJoining(name: string, who: string): RankwireError {
  return new RankwireError(
    'PEER_LOST',
    `bootstrap ${name}: ${who} ended before it had joined the job; every rank must call init(), so see that rank's output`,
  );
}

export function missingValue(name: string, rank: number, key: string): RankwireError {
  return new RankwireError(
    'MISMATCH',
    `bootstrap ${name}: rank ${rank} published no "${key}"; every rank must run the same version of rankwire`,
  );
}
