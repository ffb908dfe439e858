import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import { chmodSync, lstatSync, rmSync } from 'node:fs';
import { BlockList, connect, type Server } from 'node:net';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { describePlace, type SocketAddress } from './address';

const BACKLOG = 4096;

/** Starts the server: beyond loopback only with a token, and on a path only for this user unless it has one. */
export async function bind(server: Server, place: SocketAddress, hasToken: boolean): Promise<void> {
  try {
    if ('path' in place) await removeIfAbandoned(place.path);
    const resolved = 'path' in place ? place : { ...place, host: await checkHost(place.host, hasToken) };
    // Cluster workers that ask for any port would all be given one, though each has its own token.
    const exclusive = 'port' in place && place.port === 0;
    await once(server.listen({ ...resolved, backlog: BACKLOG, exclusive }), 'listening');
    if ('path' in place && !hasToken && !place.path.startsWith('\0')) chmodSync(place.path, 0o600);
  } catch (thrown) {
    server.close();
    throw asRankwireError(thrown, 'UNAVAILABLE', `cannot listen at ${describePlace(place)}`);
  }
}

async function checkHost(host: string, hasToken: boolean): Promise<string> {
  const { address, family } = await lookup(host);
  const loopback = new BlockList();
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  if (hasToken || loopback.check(address, family === 6 ? 'ipv6' : 'ipv4')) return address;
  throw new RankwireError('INVALID_ARGUMENT', `\`token\` is required to listen at ${host}, which is beyond loopback`);
}

/** A killed listener leaves its socket file, which would otherwise block every later one. */
async function removeIfAbandoned(path: string): Promise<void> {
  if (path.startsWith('\0') || !lstatSync(path, { throwIfNoEntry: false })?.isSocket()) return;
  const probe = connect({ path });
  const error = await once(probe, 'connect').then(
    () => null,
    (thrown: NodeJS.ErrnoException) => thrown,
  );
  probe.destroy();
  if (error?.code === 'ECONNREFUSED') rmSync(path, { force: true });
}
