import { checkInteger, invalidArgument } from '../../framework/arguments';
import type { PlaceOptions } from '../../framework/contracts/connections';
import type { SocketAddress } from '../../framework/contracts/sockets';

/** The kernel would cut a longer one short. */
const MAX_PATH_BYTES = 107;

export function checkPlace({ host, port, path }: PlaceOptions, lowestPort: number): SocketAddress {
  if (path === undefined) {
    if (host !== undefined && !isText(host)) throw invalidArgument('host', 'a host name or an address', host);
    return { host: host ?? '127.0.0.1', port: checkInteger('port', port, lowestPort, 65535) };
  }
  if (!isText(path) || Buffer.byteLength(path) > MAX_PATH_BYTES) {
    throw invalidArgument('path', `the path of a socket, of at most ${MAX_PATH_BYTES} bytes`, path);
  }
  if (host !== undefined || port !== undefined) throw invalidArgument('path', 'given without `host` and `port`', path);
  // Node takes a path made of digits for a port.
  return { path: /[/\\]/.test(path) || path.startsWith('\0') ? path : `./${path}` };
}

export function describePlace(place: SocketAddress): string {
  return 'path' in place ? place.path : `${place.host}:${place.port}`;
}

function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}
