import type { TransportHost, TransportPeer } from '../contracts/transport';
import { Epoll, READABLE } from '../native/epoll';
import { checked, CLOSE_ON_EXEC, lastErrno, libc, NON_BLOCKING } from '../native/libc';
import { listeningHosts } from './interfaces';
import { Lifeline, type Exchange, type LifelineListener } from './lifeline';
import { Frame, Line, type LineOwner } from './line';
import type { LifelineParams } from './params';
import { connectTo, listenOn, type TcpAddress } from './tcp';

/** Where a module's lifelines listen. It belongs in the transport's own address. */
export type LifelineAddress = readonly TcpAddress[];

/** Connections that have not proved themselves yet. One more displaces the oldest, which is told to call again. */
const MAX_STRANGERS = 64;
const ACCEPTS_PER_DISPATCH = 32;
const RETRY_NANOSECONDS = 50_000_000n;
const CLOCK_MONOTONIC = 1;
const ROUNDS_PER_DISPATCH = 1024;

/**
 * A network transport's out-of-band TCP links, one to each peer in use. They tell a peer that it is wanted, prove both
 * identities, carry set-up messages, and report loss on the kernel's word alone. Nothing blocks or needs the event
 * loop: list `fd` among the module's `descriptors`, call `dispatch` from its `onReadable`, and `progress` from its own.
 */
export class Lifelines {
  readonly address: LifelineAddress;
  readonly fd: number;
  private readonly epoll = new Epoll();
  /** The listeners and the timer. */
  private readonly descriptors: number[] = [];
  private readonly timer: number;
  private readonly postponed: (() => void)[] = [];
  private readonly lifelines = new Map<TransportPeer, Lifeline>();
  private readonly strangers = new Set<Line>();
  private roundsUntilDispatch = ROUNDS_PER_DISPATCH;
  private isAnswering = false;
  private isClosed = false;

  private readonly reception: LineOwner = {
    onFrame: (line, kind, body) => this.onFirstFrame(line, kind, body),
    onEnd: (line) => this.strangers.delete(line),
  };

  private readonly exchange: Exchange = {
    call: (address, owner) => new Line(connectTo(address, this.params.lossTimeout), this.epoll, owner),
    identify: (greeting) => this.host.admit(greeting.toString('latin1')),
    later: (action) => this.later(action),
    forget: (peer) => this.lifelines.delete(peer),
  };

  constructor(
    private readonly host: Pick<TransportHost, 'job' | 'admit'>,
    private readonly params: LifelineParams,
  ) {
    this.fd = this.epoll.fd;
    try {
      this.timer = checked(libc.timerfdCreate(CLOCK_MONOTONIC, NON_BLOCKING | CLOSE_ON_EXEC), 'timerfd_create');
      this.descriptors.push(this.timer);
      this.epoll.watch(this.timer, READABLE, () => this.runPostponed());
      this.address = listeningHosts(host.job.singleHost, params.interfaces).map((ip) => {
        const { fd, address } = listenOn(ip, params.lossTimeout);
        this.descriptors.push(fd);
        this.watchListener(fd);
        return address;
      });
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Call it from `addPeer`, which the peer's own first call also brings about, through `host.admit`. */
  connect(peer: TransportPeer, address: LifelineAddress, listener: LifelineListener): Lifeline {
    const lifeline = new Lifeline(this.exchange, peer, address, listener);
    this.lifelines.set(peer, lifeline);
    if (!this.isAnswering) lifeline.call();
    return lifeline;
  }

  /** Handles what is ready, at the cost of a system call, and returns how many events that was. */
  dispatch(): number {
    this.roundsUntilDispatch = ROUNDS_PER_DISPATCH;
    return this.isClosed ? 0 : this.epoll.dispatch();
  }

  /** Dispatches now and then: a runtime that is never idle never looks at `fd`, yet must hear of new and lost peers. */
  progress(): number {
    return --this.roundsUntilDispatch > 0 ? 0 : this.dispatch();
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const open of [...this.lifelines.values(), ...this.strangers]) open.close();
    for (const fd of this.descriptors) {
      this.epoll.forget(fd);
      libc.close(fd);
    }
    this.epoll.close();
  }

  private watchListener(listener: number): void {
    this.epoll.watch(listener, READABLE, () => this.accept(listener));
  }

  private accept(listener: number): void {
    for (let i = 0; i < ACCEPTS_PER_DISPATCH && !this.isClosed; i++) {
      const fd = libc.accept(listener, null, null, NON_BLOCKING | CLOSE_ON_EXEC);
      if (fd >= 0) {
        const line = new Line(fd, this.epoll, this.reception);
        this.strangers.add(line);
        line.read();
        if (this.strangers.size > MAX_STRANGERS) this.displaceStranger();
      } else if (lastErrno() === 'EAGAIN') return;
      else {
        // Out of descriptors, most likely. The listener stays readable, so watching it would spin.
        this.displaceStranger();
        this.epoll.forget(listener);
        return this.later(() => this.watchListener(listener));
      }
    }
  }

  private displaceStranger(): void {
    const [oldest] = this.strangers;
    oldest?.write(Frame.Busy);
    oldest?.end('displaced');
  }

  private onFirstFrame(line: Line, kind: number, body: Buffer): void {
    this.strangers.delete(line);
    let lifeline: Lifeline | undefined;
    this.isAnswering = true;
    try {
      const peer = kind === Frame.Greeting ? this.exchange.identify(body) : null;
      if (peer) lifeline = this.lifelines.get(peer);
    } finally {
      this.isAnswering = false;
      if (lifeline) lifeline.answer(line);
      else line.close();
    }
  }

  private later(action: () => void): void {
    if (this.postponed.push(action) === 1) this.setTimer(RETRY_NANOSECONDS);
  }

  private runPostponed(): void {
    this.setTimer(0n);
    for (const action of this.postponed.splice(0)) if (!this.isClosed) action();
  }

  /** Setting it also clears its readiness; 0 stops it. */
  private setTimer(nanoseconds: bigint): void {
    libc.timerfdSet(this.timer, 0, BigInt64Array.of(0n, 0n, 0n, nanoseconds), null);
  }
}
