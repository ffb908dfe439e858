import { checkInteger, invalidArgument } from '../../framework/arguments';
import type { PlaceOptions } from '../../framework/contracts/connections';
import { RankwireError } from '../../framework/errors';

export type SocketAddress = { readonly path: string } | { readonly host: string; readonly port: number };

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
  return { path: path.includes('/') || path.startsWith('\0') ? path : `./${path}` };
}

/** The empty string stands for no token. The value is a secret, so no error shows it. */
export function checkToken(token: unknown): string {
  if (token === undefined || isText(token)) return token ?? '';
  const given = token === '' ? 'empty' : `of type ${typeof token}`;
  throw new RankwireError('INVALID_ARGUMENT', `\`token\` must be a string that is not empty, but is ${given}`);
}

export function describePlace(place: SocketAddress): string {
  return 'path' in place ? place.path : `${place.host}:${place.port}`;
}

function isText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}
