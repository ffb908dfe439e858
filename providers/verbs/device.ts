import { MIN_FRAGMENT } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import type { Cleanup } from '../../framework/native/cleanup';
import { memlockLimit } from '../../framework/native/libc';
import { bufferBytes, BufferPool, SEND_BUFFERS_PER_SLAB } from './buffers';
import { CompletionQueue } from './completion-queue';
import { bindDataPath, checkPointer, loadVerbs } from './library';
import type { VerbsParams } from './params';
import { openPort } from './port';
import { QueuePair } from './queue-pair';
import { ReceiveQueue } from './receive-queue';
import { VerbsRegistrar } from './registrar';
import { WorkRequest } from './work-request';

/** Peers from `listen` and `connect` that fit before the completion queue has to grow. */
const EXTRA_PEERS = 8;
const FEWEST_RECEIVES = 16;

export type Device = ReturnType<typeof openDevice>;

interface BufferSizes {
  readonly receives: number;
  readonly maxFragment: number;
}

/** Everything that a module's endpoints share. */
export function openDevice(params: VerbsParams, jobSize: number, log: Logger, cleanup: Cleanup) {
  const verbs = loadVerbs(params.library);
  const port = cleanup.add(openPort(verbs, params), ({ context }) => verbs.closeDevice(context));
  const dataPath = bindDataPath(port.context);
  const pd = cleanup.add(checkPointer(verbs.allocPd(port.context), 'ibv_alloc_pd'), verbs.deallocPd);
  const registrar = cleanup.add(new VerbsRegistrar(verbs, pd), (opened) => opened.close());

  const wanted = { receives: Math.min(params.receiveBuffers, port.limits.receives), maxFragment: params.maxFragment };
  const { pool, receives } = registerBuffers(registrar, wanted, log);

  const depth = Math.min(params.sendQueueDepth, port.limits.sends);
  const completions = new CompletionQueue(verbs, dataPath, port, receives + (jobSize + EXTRA_PEERS) * depth, cleanup);
  completions.reserve(receives);
  const receiveQueue = new ReceiveQueue(verbs, dataPath, pd, pool, receives, cleanup);
  const template = { verbs, params, port, pd, cq: completions.cq, srq: receiveQueue.srq, depth };
  const inline = QueuePair.probeInline(template);
  const credits = Math.min(params.credits, receives >> 1);
  const request = new WorkRequest(dataPath, inline.granted);
  log.info(
    `${port.deviceName} port ${port.number}, ${port.address.link}, GID ${port.gidIndex}, inline ${inline.granted}`,
  );
  return { ...template, registrar, pool, completions, receiveQueue, inline, credits, request };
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
function registerBuffers(registrar: VerbsRegistrar, wanted: BufferSizes, log: Logger) {
  const attempt = ({ receives, maxFragment }: BufferSizes) => {
    return { receives, pool: new BufferPool(registrar, maxFragment, receives + SEND_BUFFERS_PER_SLAB) };
  };
  try {
    return attempt(wanted);
  } catch (error) {
    if (!(error instanceof RankwireError) || error.code !== 'RESOURCE_EXHAUSTED') throw error;
    // The other half is for queues and the program's own buffers.
    const smaller = fitBuffers(wanted, memlockLimit() / 2);
    const registered = attempt(smaller);
    log.warn(`using only ${smaller.receives} receive buffers of ${smaller.maxFragment} bytes (${error.message})`);
    return registered;
  }
}
