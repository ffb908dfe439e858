import { formatDuration, param } from '../../../config';
import { RankwireError } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';

const WARN_AFTER_MS = 60_000;

export const FENCE_PARAMS = {
  timeout: param.duration({ default: 'inf', help: 'How long init() waits for the other ranks to call it.' }),
};

/** Waits for a fence, keeping the event loop alive. A slow rank is not a dead one, so by default it only warns. */
export async function awaitFence<T>(fence: Promise<T>, name: string, timeout: number, log: Logger): Promise<T> {
  const start = performance.now();
  let warned = false;
  let timer: NodeJS.Timeout | undefined;
  const expiry = new Promise<never>((_resolve, reject) => {
    const check = () => {
      const waited = performance.now() - start;
      if (waited >= timeout) {
        const advice = `see that every rank calls init(), or raise bootstrap_${name}_timeout`;
        reject(
          new RankwireError(
            'TIMEOUT',
            `bootstrap ${name}: not all ranks joined in ${formatDuration(timeout)}; ${advice}`,
          ),
        );
        return;
      }
      if (waited >= WARN_AFTER_MS && !warned) {
        warned = true;
        log.warn('still waiting for the other ranks to call init()');
      }
      timer = setTimeout(check, Math.min(timeout - waited, WARN_AFTER_MS));
    };
    check();
  });
  try {
    return await Promise.race([fence, expiry]);
  } finally {
    clearTimeout(timer);
  }
}

export function missingValue(name: string, rank: number, key: string): RankwireError {
  return new RankwireError(
    'MISMATCH',
    `bootstrap ${name}: rank ${rank} published no "${key}"; every rank must run the same version of rankwire`,
  );
}
