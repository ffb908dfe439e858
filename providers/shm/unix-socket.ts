import { Block } from '../../framework/platform/block';
import { AF_UNIX, checked, CLOSE_ON_EXEC, lastErrno, libc, NON_BLOCKING } from '../../framework/platform/libc';

/* Sockets in the abstract namespace, which has no files to leave behind. They carry descriptors and wake-ups. */
const SOCK_SEQPACKET = 5;
const [SOL_SOCKET, SO_PEERCRED, SCM_RIGHTS] = [1, 17, 1];
const [MSG_PEEK, MSG_CTRUNC, MSG_NOSIGNAL, MSG_CMSG_CLOEXEC] = [0x2, 0x8, 0x4000, 0x40000000];
const POLLIN = 1;
const BACKLOG = 4096;
const MAX_TEXT = 256;
const MAX_FDS = 2;

/** One block holds a struct msghdr, its iovec, a control message with descriptors, and the text. */
const [IOV, IOV_COUNT, CONTROL, CONTROL_LENGTH, FLAGS] = [16, 24, 32, 40, 48];
const [IOVEC_AT, CMSG_AT, FDS_AT, TEXT_AT] = [56, 72, 88, 96];

const BELL = new Uint8Array(1);

export interface DescriptorMessage {
  readonly text: string;
  readonly fds: readonly number[];
  /** Some descriptors are missing, as when this process has no room for them. */
  readonly isCutShort?: boolean;
}

export function createSocket(): number {
  return checked(libc.socket(AF_UNIX, SOCK_SEQPACKET | NON_BLOCKING | CLOSE_ON_EXEC, 0), 'socket');
}

function addressOf(name: string): Buffer {
  const address = Buffer.from(`\0\0\0${name}`, 'latin1');
  address.writeUInt16LE(AF_UNIX);
  return address;
}

export function listenAt(name: string): number {
  const [fd, address] = [createSocket(), addressOf(name)];
  try {
    checked(libc.bind(fd, address, address.length), 'bind');
    checked(libc.listen(fd, BACKLOG), 'listen');
    return fd;
  } catch (error) {
    libc.close(fd);
    throw error;
  }
}

/** Null on success, else the errno's name. It needs nothing of the listener, which may be busy. */
export function connectTo(fd: number, name: string): string | null {
  const address = addressOf(name);
  return libc.connect(fd, address, address.length) === 0 ? null : lastErrno();
}

export function acceptFrom(listener: number): number {
  return libc.accept(listener, null, null, NON_BLOCKING | CLOSE_ON_EXEC);
}

/** Abstract sockets have no permissions, so both ends ask the kernel who the other is. */
export function isSameUser(fd: number): boolean {
  return peerCredentials(fd)?.[1] === process.geteuid!();
}

/** 0 if the other end is outside this PID namespace. */
export function peerPid(fd: number): number {
  return peerCredentials(fd)?.[0] ?? 0;
}

/** A struct ucred: pid, uid and gid. */
function peerCredentials(fd: number): Uint32Array | null {
  const credentials = new Uint32Array(3);
  const length = Uint32Array.of(credentials.byteLength);
  return libc.getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, length) === 0 ? credentials : null;
}

const pollFd = new Int32Array(2);

/** Asks for no events, so that only a hang-up or an error counts. */
export function hasHungUp(fd: number): boolean {
  pollFd[0] = fd;
  pollFd[1] = 0;
  return libc.poll(pollFd, 1, 0) > 0;
}

export function hasCaller(listener: number): boolean {
  pollFd[0] = listener;
  pollFd[1] = POLLIN;
  return libc.poll(pollFd, 1, 0) !== 0;
}

function newMessage(textBytes: number): Block {
  const message = Block.allocate(TEXT_AT + MAX_TEXT);
  message.setSize(IOV, message.address + IOVEC_AT);
  message.setSize(IOV_COUNT, 1);
  message.setSize(CONTROL, message.address + CMSG_AT);
  message.setSize(CONTROL_LENGTH, TEXT_AT - CMSG_AT);
  message.setSize(IOVEC_AT, message.address + TEXT_AT);
  message.setSize(IOVEC_AT + 8, textBytes);
  return message;
}

/** Null on success, else the errno's name. */
export function sendDescriptors(fd: number, { text, fds }: DescriptorMessage): string | null {
  const message = newMessage(text.length);
  message.bytes.set(Buffer.from(text, 'latin1'), TEXT_AT);
  message.setSize(CMSG_AT, FDS_AT - CMSG_AT + 4 * fds.length);
  message.view.setInt32(CMSG_AT + 8, SOL_SOCKET, true);
  message.view.setInt32(CMSG_AT + 12, SCM_RIGHTS, true);
  fds.forEach((passed, index) => message.view.setInt32(FDS_AT + 4 * index, passed, true));
  return libc.sendmsg(fd, message.address, MSG_NOSIGNAL) >= 0 ? null : lastErrno();
}

/** Gives new descriptors each time, and leaves the received in the socket until `discardDescriptors`. */
export function peekDescriptors(fd: number): DescriptorMessage | 'not yet' | 'hung up' {
  const message = newMessage(MAX_TEXT);
  const length = libc.recvmsg(fd, message.address, MSG_PEEK | MSG_CMSG_CLOEXEC);
  if (length < 0) return lastErrno() === 'EAGAIN' ? 'not yet' : 'hung up';
  const count = message.getSize(CONTROL_LENGTH) > 0 ? (message.getSize(CMSG_AT) - (FDS_AT - CMSG_AT)) / 4 : 0;
  const fds = Array.from({ length: Math.min(count, MAX_FDS) }, (_, i) => message.view.getInt32(FDS_AT + 4 * i, true));
  if (length === 0 && fds.length === 0) return 'hung up';
  const text = Buffer.from(message.bytes.subarray(TEXT_AT, TEXT_AT + length)).toString('latin1');
  return { text, fds, isCutShort: fds.length < MAX_FDS && (message.view.getInt32(FLAGS, true) & MSG_CTRUNC) !== 0 };
}

export function discardDescriptors(fd: number): void {
  libc.recv(fd, BELL, 1, 0);
}

/** A full socket already holds a wake-up, and a closed one is noticed by its hang-up, so failure does not matter. */
export function ringDoorbell(fd: number): void {
  libc.send(fd, BELL, 1, MSG_NOSIGNAL);
}

/** Takes one wake-up. False if the other end has hung up. */
export function clearDoorbell(fd: number): boolean {
  const length = libc.recv(fd, BELL, 1, 0);
  return length > 0 || (length < 0 && lastErrno() === 'EAGAIN');
}
