import { isIP, isIPv6 } from 'node:net';
import { constants } from 'node:os';
import { RankwireError } from '../errors';
import { koffi } from './koffi';
import { checked, CLOSE_ON_EXEC, libc, NON_BLOCKING, SOCK_STREAM } from './libc';

export interface TcpAddress {
  readonly host: string;
  readonly port: number;
}

const [AF_INET, AF_INET6] = [2, 10];
const [SOL_SOCKET, SO_KEEPALIVE] = [1, 9];
const [IPPROTO_TCP, TCP_NODELAY, TCP_INFO, TCP_USER_TIMEOUT] = [6, 1, 11, 18];
const [TCP_KEEPIDLE, TCP_KEEPINTVL, TCP_KEEPCNT] = [4, 5, 6];
/** Offsets in `struct tcp_info`. */
const [TCPI_RETRANSMITS, TCPI_PROBES, TCPI_LAST_ACK_RECV] = [2, 3, 56];
const SIOCOUTQ = 0x5411;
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

function setOption(fd: number, level: number, name: number, value: number): number {
  return libc.setsockopt(fd, level, name, Int32Array.of(value), 4);
}

/**
 * Has the kernel fail an idle socket once the other host has been silent for `lossTimeout` ms. It lifts
 * TCP_USER_TIMEOUT, which would also end a live peer that only stops reading. False if the socket is not TCP's.
 */
export function keepAlive(fd: number, lossTimeout: number): boolean {
  const idleSeconds = Math.floor(lossTimeout / 2000);
  const intervalSeconds = Math.ceil(lossTimeout / 10_000);
  if (setOption(fd, IPPROTO_TCP, TCP_KEEPIDLE, idleSeconds) !== 0) return false;
  setOption(fd, IPPROTO_TCP, TCP_KEEPINTVL, intervalSeconds);
  setOption(fd, IPPROTO_TCP, TCP_KEEPCNT, Math.ceil(idleSeconds / intervalSeconds));
  setOption(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 0);
  setOption(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  return true;
}

export function unacknowledgedBytes(fd: number): number {
  const count = new Int32Array(1);
  libc.ioctl(fd, SIOCOUTQ, count);
  return count[0];
}

/** Whether the other host has acknowledged nothing for `ms`, although data or probes of its full window were repeated. */
export function isHostSilent(fd: number, ms: number): boolean {
  const info = Buffer.alloc(TCPI_LAST_ACK_RECV + 4);
  libc.getsockopt(fd, IPPROTO_TCP, TCP_INFO, info, Int32Array.of(info.length));
  return (info[TCPI_RETRANSMITS] > 0 || info[TCPI_PROBES] > 1) && info.readUInt32LE(TCPI_LAST_ACK_RECV) >= ms;
}

/** Opens a socket that the kernel fails once the other host has been silent for `lossTimeout` ms, and hands it to `use`. */
function withSocket<T>(address: Buffer, lossTimeout: number, use: (fd: number) => T): T {
  const fd = checked(libc.socket(address.readUInt16LE(), SOCK_STREAM | NON_BLOCKING | CLOSE_ON_EXEC, 0), 'socket');
  try {
    keepAlive(fd, lossTimeout);
    checked(setOption(fd, IPPROTO_TCP, TCP_NODELAY, 1), 'setsockopt');
    checked(setOption(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, lossTimeout), 'setsockopt');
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
