import type { Cleanup } from '../../framework/platform';
import { readCredentials } from './credentials';
import { attachDomain, createQueue } from './domain';
import { loadGni } from './library';
import type { UgniParams } from './params';
import { UgniRegistrar } from './registrar';
import { Transactions } from './transactions';

export type Device = ReturnType<typeof openDevice>;

/** Everything that a module's endpoints share. */
export function openDevice(params: UgniParams, cleanup: Cleanup) {
  const gni = loadGni(params.library);
  const credentials = readCredentials(process.env);
  const domain = attachDomain(gni, credentials, cleanup);
  const localQueue = createQueue(gni, domain.nic, params.localQueueSize, cleanup);
  const remoteQueue = createQueue(gni, domain.nic, params.remoteQueueSize, cleanup);
  const registrar = cleanup.add(new UgniRegistrar(gni, domain.nic), (opened) => opened.close());
  const transactions = new Transactions(registrar, localQueue, params.localQueueSize);
  return { ...domain, gni, params, credentials, localQueue, remoteQueue, registrar, transactions };
}
