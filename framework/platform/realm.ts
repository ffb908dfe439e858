import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import { asRankwireError, isShortage } from '../errors';

export type Realm = Readonly<Record<string, string>>;

/** Equal for two processes that share a loopback interface. Containers can share any one part and still be apart. */
export function describeNetworkRealm(): Realm {
  return {
    'host name': hostname(),
    'boot id': orUnknown(() => readFileSync('/proc/sys/kernel/random/boot_id', 'latin1')),
    'network namespace': orUnknown(() => readlinkSync('/proc/self/ns/net')),
  };
}

/** The same as one string. */
export const networkRealmId = (): string => JSON.stringify(describeNetworkRealm());

/** Equal for two processes that also run as one user. */
export function describeUserRealm(): Realm {
  return {
    ...describeNetworkRealm(),
    'user namespace': orUnknown(() => readlinkSync('/proc/self/ns/user')),
    user: String(process.geteuid!()),
  };
}

function orUnknown(read: () => string): string {
  try {
    return read().trim();
  } catch (thrown) {
    // Guessing would make a neighbour look like another host.
    const error = asRankwireError(thrown, 'UNAVAILABLE', 'cannot identify this host');
    if (isShortage(error)) throw error;
    return 'unknown';
  }
}
