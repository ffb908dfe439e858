import { randomBytes } from 'node:crypto';
import type { TransportHost, TransportPeer } from '../../framework/contracts/transport';
import { isShortage, type RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { Cleanup } from '../../framework/platform/cleanup';
import { READABLE, type Epoll } from '../../framework/platform/epoll';
import { lastErrno, libc, shortageBy } from '../../framework/platform/libc';
import { closeNow, closeWithThread } from '../../framework/platform/thread-end';
import { clock } from '../../framework/progress/event-loop';
import {
  acceptFrom,
  createSocket,
  discardDescriptors,
  hasCaller,
  isSameUser,
  listenAt,
  peekDescriptors,
  type DescriptorMessage,
} from './unix-socket';

const F_DUPFD_CLOEXEC = 1030;
/** How long a connection that the other side has begun to use waits for a shortage on this side to end. */
export const SHORTAGE_TIMEOUT_MS = 5000;

/** What waits for a state that no descriptor announces. */
export interface Retrying {
  retry(): void;
}

export interface AcceptorOwner {
  readonly epoll: Epoll;
  readonly connecting: Set<Retrying>;
  readonly endpoints: ReadonlyMap<TransportPeer, Answerer>;
}

interface Answerer {
  readonly isAnswered: boolean;
  /** Takes over the socket and the descriptors, unless it throws. */
  answer(socket: number, fds: readonly number[]): void;
}

/** Listens for peers. A caller has sent messages already, so in a shortage it is left waiting, not turned away. */
export class ShmAcceptor implements Retrying {
  readonly name = `rankwire-${randomBytes(16).toString('hex')}`;
  private listener = -1;
  /** Given up to learn who is being turned away, when no descriptor is left. */
  private spare = -1;
  /** Callers that have been accepted, but not admitted. */
  private readonly strangers = new Set<number>();
  private stalledSince: number | null = null;

  constructor(
    private readonly owner: AcceptorOwner,
    private readonly host: TransportHost,
    private readonly log: Logger,
  ) {
    Cleanup.guard((cleanup) => {
      this.listener = cleanup.add(listenAt(this.name), closeNow);
      this.spare = cleanup.add(createSocket(), closeNow);
      closeWithThread(this.spare);
      this.watch(this.listener);
    });
  }

  /** False if a shortage leaves callers waiting. */
  acceptCallers(): boolean {
    try {
      for (const socket of this.strangers) this.hear(socket);
      for (let socket; (socket = this.accept()) >= 0;) this.hear(socket);
    } catch (thrown) {
      if (!isShortage(thrown)) throw thrown;
      if (this.stalledSince === null) this.stall(thrown);
      if (clock() - this.stalledSince! < SHORTAGE_TIMEOUT_MS) return false;
      this.turnAllAway(thrown);
    }
    if (this.stalledSince !== null) this.resume();
    return true;
  }

  retry(): void {
    this.acceptCallers();
  }

  close(): void {
    for (const fd of [this.listener, this.spare, ...this.strangers]) closeNow(fd);
  }

  private watch(fd: number): void {
    this.owner.epoll.watch(fd, READABLE, () => this.acceptCallers());
  }

  /** The next caller of our own user, or -1. */
  private accept(): number {
    // Without a descriptor to give, accept fails even when nobody is calling.
    while (hasCaller(this.listener)) {
      const socket = acceptFrom(this.listener);
      if (socket < 0) {
        const shortage = shortageBy(lastErrno(), 'accept');
        if (shortage) throw shortage;
        break;
      }
      if (isSameUser(socket)) {
        this.strangers.add(socket);
        closeWithThread(socket);
        if (this.stalledSince === null) this.watch(socket);
        return socket;
      }
      libc.close(socket);
    }
    return -1;
  }

  private hear(socket: number): void {
    const received = peekDescriptors(socket);
    if (received === 'not yet') return;
    if (received === 'hung up') return this.hangUp(socket);
    let isAdmitted = false;
    try {
      isAdmitted = this.admit(socket, received);
    } finally {
      if (!isAdmitted) for (const fd of received.fds) libc.close(fd);
    }
    if (!isAdmitted) return this.hangUp(socket);
    this.strangers.delete(socket);
    discardDescriptors(socket);
  }

  private admit(socket: number, { text, fds, isCutShort }: DescriptorMessage): boolean {
    if (isCutShort) throw shortageBy('EMFILE', "receiving a peer's descriptors")!;
    if (fds.length !== 2) return false;
    const peer = this.host.admit(text, (shortage) => {
      throw shortage;
    });
    const endpoint = peer && this.owner.endpoints.get(peer);
    if (!endpoint || endpoint.isAnswered) return false;
    endpoint.answer(socket, fds);
    return true;
  }

  private hangUp(socket: number): void {
    this.strangers.delete(socket);
    this.owner.epoll.forget(socket);
    closeNow(socket);
  }

  /** The sockets would stay readable, and the runtime never sleep, so they are looked at by the clock. */
  private stall(shortage: RankwireError): void {
    this.stalledSince = clock();
    this.log.warn(`a peer has to wait: ${shortage.message}`);
    for (const fd of [this.listener, ...this.strangers]) {
      this.owner.epoll.forget(fd);
      closeWithThread(fd);
    }
    this.owner.connecting.add(this);
  }

  private resume(): void {
    this.stalledSince = null;
    for (const fd of [this.listener, ...this.strangers]) this.watch(fd);
    this.owner.connecting.delete(this);
  }

  private turnAllAway(shortage: RankwireError): void {
    this.log.warn(`turned a peer away: ${shortage.message}`);
    for (const socket of this.strangers) this.turnAway(socket, shortage);
    closeNow(this.spare);
    for (let socket; (socket = acceptFrom(this.listener)) >= 0;) this.turnAway(socket, shortage);
    this.spare = libc.fcntl(this.listener, F_DUPFD_CLOEXEC, 0);
    if (this.spare >= 0) closeWithThread(this.spare);
  }

  /** What the caller has sent is lost, so it is lost on this side too. */
  private turnAway(socket: number, shortage: RankwireError): void {
    const received = peekDescriptors(socket);
    if (typeof received === 'object') {
      for (const fd of received.fds) libc.close(fd);
      if (isSameUser(socket)) this.host.admit(received.text)?.lose('it could not be admitted', shortage);
    }
    this.hangUp(socket);
  }
}
