import type { Logger } from '../../framework/logger';
import type { Cleanup } from '../../framework/platform';
import { needsForkProtection } from '../base/fork';
import { registerBuffers } from './buffer-budget';
import { CompletionQueue } from './completion-queue';
import { bindDataPath, checkPointer, checkStatus, loadVerbs } from './library';
import type { VerbsParams } from './params';
import { openPort } from './port';
import { QueuePair } from './queue-pair';
import { ReceiveQueue } from './receive-queue';
import { VerbsRegistrar } from './registrar';
import { WorkRequest } from './work-request';

/** Peers from `listen` and `connect` that fit before the completion queue has to grow. */
const EXTRA_PEERS = 8;

export type Device = ReturnType<typeof openDevice>;

/** Everything that a module's endpoints share. */
export function openDevice(params: VerbsParams, jobSize: number, log: Logger, cleanup: Cleanup) {
  const verbs = loadVerbs(params.library);
  const isForkProtected = needsForkProtection(verbs);
  if (isForkProtected) {
    checkStatus(verbs.forkInit(), 'ibv_fork_init');
    log.info('this kernel does not copy pinned pages at a fork, so only `runtime.alloc` memory is sent without a copy');
  }
  const port = cleanup.add(openPort(verbs, params), ({ context }) => verbs.closeDevice(context));
  const dataPath = bindDataPath(port.context);
  const pd = cleanup.add(checkPointer(verbs.allocPd(port.context), 'ibv_alloc_pd'), verbs.deallocPd);
  const registrar = cleanup.add(new VerbsRegistrar(verbs, pd, isForkProtected), (opened) => opened.close());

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
