import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { isShortage } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { memlockLimit } from '../../framework/platform';
import { bufferBytes, BufferPool, SEND_BUFFERS_PER_SLAB } from './buffers';
import type { VerbsRegistrar } from './registrar';

const FEWEST_RECEIVES = 16;

interface BufferSizes {
  readonly receives: number;
  readonly maxFragment: number;
}

/** The largest buffers, up to those wanted, that lock no more than `budget` bytes; or the smallest that can work. */
export function fitBuffers({ receives, maxFragment }: BufferSizes, budget: number): BufferSizes {
  while ((receives + SEND_BUFFERS_PER_SLAB) * bufferBytes(maxFragment) > budget) {
    if (receives >= 2 * FEWEST_RECEIVES) receives >>= 1;
    else if (maxFragment >= 2 * MIN_FRAGMENT) maxFragment >>= 1;
    else break;
  }
  return { receives, maxFragment };
}

/** Tries the wanted sizes first, since a privileged process may lock more than its limit says. */
export function registerBuffers(registrar: VerbsRegistrar, wanted: BufferSizes, log: Logger) {
  const attempt = ({ receives, maxFragment }: BufferSizes) => {
    return { receives, pool: new BufferPool(registrar, maxFragment, receives + SEND_BUFFERS_PER_SLAB) };
  };
  try {
    return attempt(wanted);
  } catch (error) {
    if (!isShortage(error)) throw error;
    // The other half is for queues and the program's own buffers.
    const smaller = fitBuffers(wanted, memlockLimit() / 2);
    const registered = attempt(smaller);
    log.warn(`using only ${smaller.receives} receive buffers of ${smaller.maxFragment} bytes (${error.message})`);
    return registered;
  }
}
