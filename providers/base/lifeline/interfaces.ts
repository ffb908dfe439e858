import { networkInterfaces } from 'node:os';
import { RankwireError } from '../../../framework/errors';
import { errnoName, shortageBy } from '../../../framework/platform/libc';

const LOOPBACK = '127.0.0.1';

function listInterfaces(): ReturnType<typeof networkInterfaces> {
  try {
    return networkInterfaces();
  } catch (thrown) {
    const { errno = 0 } = thrown as NodeJS.ErrnoException;
    throw shortageBy(errnoName(Math.abs(errno)), 'getifaddrs') ?? thrown;
  }
}

/** The IP addresses to listen on, the preferred first. `wanted` holds interface names or addresses; empty means all. */
export function listeningHosts(singleHost: boolean, wanted: readonly string[]): string[] {
  if (singleHost) return [LOOPBACK];
  // A link-local IPv6 address means nothing without a scope, which differs from host to host.
  const all = Object.entries(listInterfaces()).flatMap(([name, addresses = []]) =>
    addresses.filter(({ scopeid }) => !scopeid).map((address) => ({ name, ...address })),
  );
  const preferringIPv4 = (found: typeof all) => {
    const family = found.some((entry) => entry.family === 'IPv4') ? 'IPv4' : 'IPv6';
    return found.filter((entry) => entry.family === family).map(({ address }) => address);
  };
  if (wanted.length === 0) {
    const outside = preferringIPv4(all.filter(({ internal }) => !internal));
    return outside.length > 0 ? outside : [LOOPBACK];
  }
  const chosen = wanted.flatMap((item) =>
    preferringIPv4(all.filter(({ name, address }) => item === name || item === address)),
  );
  if (chosen.length > 0) return [...new Set(chosen)];
  const present = [...new Set(all.map(({ name }) => name))].join(', ');
  throw new RankwireError(
    'UNAVAILABLE',
    `none of the interfaces ${wanted.join(', ')} is up with an address; set the transport's \`interfaces\` parameter to some of: ${present}`,
  );
}
