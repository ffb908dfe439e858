import { randomBytes } from 'node:crypto';
import type { Logger } from '../../framework/logger';
import { READABLE, type Epoll } from '../../framework/native/epoll';
import { lastErrno, libc } from '../../framework/native/libc';
import { acceptFrom, createSocket, isSameUser, listenAt, receiveParcel, type Parcel } from './unix-socket';

const F_DUPFD_CLOEXEC = 1030;
const OUT_OF_DESCRIPTORS =
  'the limit on open descriptors is reached; raise `ulimit -n` (shm needs three for each peer)';

/** Listens for peers. `admit` takes over a caller's socket and descriptors, or returns false. */
export class Doorway {
  readonly name = `rankwire-${randomBytes(16).toString('hex')}`;
  private readonly listener = listenAt(this.name);
  /** Callers that have not yet said who they are. */
  private readonly strangers = new Set<number>();
  /** Given up to turn a caller away when no descriptor is left; the listener would otherwise stay readable for ever. */
  private spare = createSocket();

  constructor(
    private readonly epoll: Epoll,
    private readonly log: Logger,
    private readonly admit: (socket: number, parcel: Parcel) => boolean,
  ) {
    epoll.watch(this.listener, READABLE, () => this.acceptCallers());
  }

  acceptCallers(): void {
    for (const socket of this.strangers) this.hear(socket);
    for (let socket; (socket = this.accept()) >= 0;) {
      if (isSameUser(socket)) {
        this.strangers.add(socket);
        this.epoll.watch(socket, READABLE, () => this.hear(socket));
        this.hear(socket);
      } else libc.close(socket);
    }
  }

  close(): void {
    for (const fd of [this.listener, this.spare, ...this.strangers]) libc.close(fd);
  }

  private accept(): number {
    const socket = acceptFrom(this.listener);
    if (socket >= 0 || !['EMFILE', 'ENFILE'].includes(lastErrno())) return socket;
    libc.close(this.spare);
    const refused = acceptFrom(this.listener);
    if (refused >= 0) {
      this.log.warn(`turned a peer away: ${OUT_OF_DESCRIPTORS}`);
      libc.close(refused);
    }
    this.spare = libc.fcntl(this.listener, F_DUPFD_CLOEXEC, 0);
    return -1;
  }

  private hear(socket: number): void {
    const parcel = receiveParcel(socket);
    if (parcel === 'not yet') return;
    this.strangers.delete(socket);
    this.epoll.forget(socket);
    const fds = parcel === 'hung up' ? [] : parcel.fds;
    if (parcel !== 'hung up' && fds.length === 2 && this.admit(socket, parcel)) return;
    if (parcel !== 'hung up' && fds.length < 2) this.log.warn(`turned a peer away: ${OUT_OF_DESCRIPTORS}`);
    for (const fd of [socket, ...fds]) libc.close(fd);
  }
}
