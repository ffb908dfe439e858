import type { BootstrapModule } from './contracts/bootstrap';
import { describeNetworkRealm } from './platform/realm';

/** A rank's place among those of its host. */
export interface LocalPlace {
  readonly rank: number;
  readonly size: number;
}

/** Call it before the job's first fence. */
export function publishHost(bootstrap: BootstrapModule): void {
  if (!bootstrap.singleHost) bootstrap.put('host', Object.values(describeNetworkRealm()).join(' '));
}

/** Across hosts it asks the bootstrap about every rank, so it waits until a program wants to know. */
export function findLocalPlace(bootstrap: BootstrapModule): LocalPlace {
  const { rank, size, singleHost } = bootstrap;
  if (singleHost) return { rank, size };
  const host = bootstrap.get(rank, 'host');
  const local = [...Array(size).keys()].filter((other) => bootstrap.get(other, 'host') === host);
  return { rank: local.indexOf(rank), size: local.length };
}
