import { isIP, isIPv6 } from 'node:net';
import { constants } from 'node:os';
import { RankwireError } from '../../../framework/errors';
import { koffi } from '../../../framework/platform/koffi';
import { checked, CLOSE_ON_EXEC, libc, NON_BLOCKING, SOCK_STREAM } from '../../../framework/platform/libc';

export interface TcpAddress {
  readonly host: string;
  readonly port: number;
}

const [AF_INET, AF_INET6] = [2, 10];
const [SOL_SOCKET, SO_KEEPALIVE] = [1, 9];
const [IPPROTO_TCP, TCP_NODELAY, TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_USER_TIMEOUT] = [6, 1, 4, 5, 18];
const PORT_OFFSET = 2;
/** The kernel lowers it to net.core.somaxconn. Peers wait in this queue for as long as we compute. */
const BACKLOG = 65535;

const LONGEST_SOCKET_ADDRESS = 128;

export function isTcpAddress(value: unknown): value is TcpAddress {
  const { host, port } = Object(value) as TcpAddress;
  return typeof host === 'string' && isIP(host) !== 0 && Number.isInteger(port) && port > 0 && port <= 0xffff;
}

/** Makes a `struct sockaddr`. */
export function socketAddress({ host, port }: TcpAddress): Buffer {
  const [family, length, hostOffset] = isIPv6(host) ? [AF_INET6, 28, 8] : [AF_INET, 16, 4];
  const address = Buffer.alloc(length);
  address.writeUInt16LE(family);
  address.writeUInt16BE(port, PORT_OFFSET);
  if (typeof host !== 'string' || libc.inetPton(family, host, address.subarray(hostOffset)) !== 1) {
    throw new RankwireError('INVALID_ARGUMENT', `${host} is not an IP address`);
  }
  return address;
}

/** Reads a `struct sockaddr`; null if it is not an IP address. */
export function readSocketAddress(address: Buffer): TcpAddress | null {
  const family = address.length < PORT_OFFSET ? 0 : address.readUInt16LE();
  const [hostOffset, hostEnd] = family === AF_INET ? [4, 8] : [8, 24];
  if ((family !== AF_INET && family !== AF_INET6) || address.length < hostEnd) return null;
  const text = Buffer.alloc(64);
  const host = libc.inetNtop(family, address.subarray(hostOffset), text, text.length);
  return { host, port: address.readUInt16BE(PORT_OFFSET) };
}

/** One end of an IP socket; null for any other descriptor. */
export function addressOfSocket(fd: number, end: 'local' | 'remote'): TcpAddress | null {
  const address = Buffer.alloc(LONGEST_SOCKET_ADDRESS);
  const result = libc[end === 'local' ? 'getsockname' : 'getpeername'](fd, address, Int32Array.of(address.length));
  return result === 0 ? readSocketAddress(address) : null;
}

/** Opens a socket that the kernel fails once the other host has been silent for `lossTimeout` ms, and hands it to `use`. */
function withSocket<T>(address: Buffer, lossTimeout: number, use: (fd: number) => T): T {
  const fd = checked(libc.socket(address.readUInt16LE(), SOCK_STREAM | NON_BLOCKING | CLOSE_ON_EXEC, 0), 'socket');
  const set = (level: number, name: number, value: number) =>
    checked(libc.setsockopt(fd, level, name, Int32Array.of(Math.max(1, value)), 4), 'setsockopt');
  try {
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_NODELAY, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, lossTimeout / 2000);
    set(IPPROTO_TCP, TCP_KEEPINTVL, lossTimeout / 10_000);
    set(IPPROTO_TCP, TCP_USER_TIMEOUT, lossTimeout);
    return use(fd);
  } catch (error) {
    libc.close(fd);
    throw error;
  }
}

/** Listens on a free port. Accepted sockets inherit the options. */
export function listenOn(host: string, lossTimeout: number): { fd: number; address: TcpAddress } {
  const address = socketAddress({ host, port: 0 });
  return withSocket(address, lossTimeout, (fd) => {
    checked(libc.bind(fd, address, address.length), `bind to ${host}`);
    checked(libc.listen(fd, BACKLOG), 'listen');
    return { fd, address: addressOfSocket(fd, 'local')! };
  });
}

/** Starts to connect. Most failures show later, on the first read or write. */
export function connectTo(target: TcpAddress, lossTimeout: number): number {
  const address = socketAddress(target);
  return withSocket(address, lossTimeout, (fd) => {
    const result = libc.connect(fd, address, address.length);
    if (koffi.errno() !== constants.errno.EINPROGRESS) checked(result, 'connect');
    return fd;
  });
}
