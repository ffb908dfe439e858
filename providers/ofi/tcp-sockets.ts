import { readdirSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { libc } from '../../framework/platform';
import { addressOfSocket, readSocketAddress, socketAddress } from '../base/lifeline';
import { sourceAddressOf, type ProviderInfo } from './offer';

const SHUT_RDWR = 2;

/** The first address may be a container bridge's, so with several the endpoint takes all, and each peer picks one. */
export function listenEverywhere({ info, host }: ProviderInfo): void {
  socketAddress({ host: isIPv6(host!) ? '::' : '0.0.0.0', port: 0 }).copy(sourceAddressOf(info));
}

/** Completes the name of an endpoint that listens everywhere, with the address at which its owner proved itself. */
export function nameAt(name: Buffer, provenHost: string | null): Buffer {
  if (!isEverywhere(name) || !provenHost) return name;
  return socketAddress({ host: provenHost, port: readSocketAddress(name)!.port });
}

function isEverywhere(name: Buffer): boolean {
  const host = readSocketAddress(name)?.host;
  return host === '0.0.0.0' || host === '::';
}

/**
 * The tcp provider never notices a cut link, and has no call that ends one peer's operations: if the link came back,
 * they would go on using buffers that were long since returned. Shutting its sockets to the silent host fails them.
 */
export function severConnections(ownName: Buffer, peerName: Buffer): void {
  const [own, peer] = [readSocketAddress(ownName), readSocketAddress(peerName)];
  if (!own || !peer) return;
  for (const fd of readdirSync('/proc/self/fd').map(Number)) {
    const remote = addressOfSocket(fd, 'remote');
    if (remote?.host !== peer.host) continue;
    if (remote.port === peer.port || addressOfSocket(fd, 'local')?.port === own.port) libc.shutdown(fd, SHUT_RDWR);
  }
}
