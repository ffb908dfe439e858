import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import type { ProgressSource } from '../contracts/progress';
import type { AcceptHandler, ByteStream, SocketAddress, Sockets, StreamListener } from '../contracts/sockets';
import { messageOf } from '../errors';
import { printWarning } from '../logger';
import { Epoll, READABLE } from '../platform/epoll';
import { checked, CLOSE_ON_EXEC, lastErrno, libc, NON_BLOCKING, shortageBy } from '../platform/libc';
import { connectTo, listenOn } from '../platform/tcp';
import { clock } from '../progress/event-loop';
import type { Progress } from '../progress/progress';
import { loosen } from '../shapes';
import { DescriptorStream, type StreamOwner } from './descriptor-stream';
import { listenByNode } from './node-server';
import { Revisits } from './revisits';

/** After this many polls with no event, only one in `POLLS_PER_LOOK` costs a system call, which shm would feel. */
const POLLS_UNTIL_COLD = 1024;
const POLLS_PER_LOOK = 64;
const LOOKS_PER_CLOCK = 64;
const CHECK_INTERVAL_MS = 500;
const F_DUPFD_CLOEXEC = 1030;

/** Non-blocking descriptors behind one epoll. */
export class NativeSockets implements Sockets, ProgressSource, StreamOwner {
  readonly epoll = new Epoll();
  readonly descriptors = [this.epoll.fd];
  readonly revisits: Revisits;
  readonly streams = new Set<DescriptorStream>();
  events = 0;
  private checks: (() => void)[] = [];
  private checksDueAt = Infinity;
  private idlePolls = POLLS_UNTIL_COLD;
  private looks = 0;
  private isClosed = false;

  constructor(private readonly driver: Progress) {
    this.revisits = new Revisits(driver);
    loosen(this);
    driver.add(this);
  }

  listen(address: SocketAddress, onAccept: AcceptHandler): Promise<StreamListener> {
    return listenByNode(address, (socket, from) => {
      try {
        onAccept(this.takeOver(socket), from);
      } catch (thrown) {
        printWarning(`a listener could not accept a caller: ${messageOf(thrown)}`);
      }
    });
  }

  async connect(address: SocketAddress, signal: AbortSignal): Promise<ByteStream> {
    const socket = connect({ ...address, noDelay: true }).pause();
    try {
      await once(socket, 'connect', { signal });
      return this.takeOver(socket);
    } finally {
      socket.destroy();
    }
  }

  async listenForPeers(ip: string, lossTimeout: number, onAccept: AcceptHandler): Promise<StreamListener> {
    const { fd, address } = listenOn(ip, lossTimeout);
    let isOpen = true;
    let hasWarned = false;
    const watch = () => isOpen && this.epoll.watch(fd, READABLE, accept);
    const accept = () => {
      const accepted = libc.accept(fd, null, null, NON_BLOCKING | CLOSE_ON_EXEC);
      const shortage = accepted < 0 && shortageBy(lastErrno(), 'accept');
      if (accepted >= 0) {
        this.events++;
        onAccept(new DescriptorStream(accepted, this), '');
      } else if (shortage) {
        if (!hasWarned) printWarning(`a peer has to wait, since ${shortage.message}`);
        hasWarned = true;
        // The listener stays readable, so watching it would spin.
        this.epoll.forget(fd);
        this.checkLater(watch);
      }
    };
    watch();
    const close = () => {
      isOpen = false;
      this.epoll.forget(fd);
      libc.close(fd);
    };
    return { port: address.port, close };
  }

  connectToPeer(ip: string, port: number, lossTimeout: number): ByteStream {
    return new DescriptorStream(connectTo({ host: ip, port }, lossTimeout), this);
  }

  checkLater(check: () => void): void {
    if (this.checks.push(check) === 1) this.checksDueAt = clock() + CHECK_INTERVAL_MS;
  }

  progress(): number {
    const revisited = this.revisits.run();
    if (revisited > 0) return revisited;
    const idlePolls = this.idlePolls + 1;
    const isLookDue = idlePolls === POLLS_UNTIL_COLD + POLLS_PER_LOOK;
    this.idlePolls = isLookDue ? POLLS_UNTIL_COLD : idlePolls;
    return idlePolls <= POLLS_UNTIL_COLD || isLookDue ? this.look() : 0;
  }

  onReadable(): void {
    this.idlePolls = 0;
  }

  prepareToSleep(): number {
    const untilChecks = this.runChecks();
    return this.revisits.isEmpty ? untilChecks : 0;
  }

  close(): void {
    this.isClosed = true;
    this.driver.remove(this);
    for (const stream of this.streams) stream.close();
    this.epoll.close();
  }

  private look(): number {
    this.looks = (this.looks + 1) % LOOKS_PER_CLOCK;
    if (this.looks === 0) this.runChecks();
    this.events = 0;
    if (this.epoll.dispatch() > 0) this.idlePolls = 0;
    return this.events;
  }

  /** Returns the time until the next are due. */
  private runChecks(): number {
    const now = clock();
    if (now >= this.checksDueAt) {
      this.checksDueAt = Infinity;
      for (const check of this.checks.splice(0)) check();
    }
    return this.checksDueAt - now;
  }

  /** Node has no way to give a socket away, so its descriptor is duplicated and its own closed. */
  private takeOver(socket: Socket): ByteStream {
    try {
      if (this.isClosed) throw new Error('the runtime is closed');
      const { fd } = (socket as unknown as { _handle: { fd: number } })._handle;
      return new DescriptorStream(checked(libc.fcntl(fd, F_DUPFD_CLOEXEC, 0), 'fcntl'), this);
    } finally {
      socket.destroy();
    }
  }
}
