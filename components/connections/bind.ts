import { once } from 'node:events';
import { chmodSync, lstatSync, rmSync } from 'node:fs';
import { connect } from 'node:net';
import type { AcceptHandler, SocketAddress, Sockets, StreamListener } from '../../framework/contracts/sockets';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { resolveHost } from '../../framework/handshake/loopback';
import { describePlace } from './address';

/** Listens beyond loopback only if callers must prove themselves, and otherwise at a path only for this user. */
export async function bind(
  sockets: Sockets,
  place: SocketAddress,
  checksCallers: boolean,
  onAccept: AcceptHandler,
): Promise<StreamListener> {
  const file = 'path' in place && !place.path.startsWith('\0') && process.platform !== 'win32' ? place.path : null;
  let listener: StreamListener | undefined;
  try {
    if (file !== null) await removeIfAbandoned(file);
    const resolved = 'path' in place ? place : { ...place, host: await checkHost(place.host, checksCallers) };
    listener = await sockets.listen(resolved, onAccept);
    if (file !== null && !checksCallers) chmodSync(file, 0o600);
    return listener;
  } catch (thrown) {
    listener?.close();
    throw asRankwireError(thrown, 'UNAVAILABLE', `cannot listen at ${describePlace(place)}`);
  }
}

async function checkHost(host: string, checksCallers: boolean): Promise<string> {
  const { address, isLoopback } = await resolveHost(host);
  if (checksCallers || isLoopback) return address;
  throw new RankwireError('INVALID_ARGUMENT', `\`token\` is required to listen at ${host}, which is beyond loopback`);
}

/** A killed listener leaves its socket file, which would otherwise block every later one. */
async function removeIfAbandoned(path: string): Promise<void> {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSocket()) return;
  const probe = connect({ path });
  const error = await once(probe, 'connect').then(
    () => null,
    (thrown: NodeJS.ErrnoException) => thrown,
  );
  probe.destroy();
  if (error?.code === 'ECONNREFUSED') rmSync(path, { force: true });
}
