import type { TransportHost, TransportPeer } from '../../../framework/contracts/transport';
import type { RankwireError } from '../../../framework/errors';
import { Cleanup } from '../../../framework/platform/cleanup';
import { Epoll } from '../../../framework/platform/epoll';
import { Acceptor } from './acceptor';
import { listeningHosts } from './interfaces';
import { Lifeline, type Exchange, type LifelineListener } from './lifeline';
import { Frame, Line } from './line';
import type { LifelineParams } from './params';
import { Retries } from './retries';
import { connectTo, isTcpAddress, type TcpAddress } from '../../../framework/platform/tcp';

/** Where a module's lifelines listen. It belongs in the transport's own address. */
export type LifelineAddress = readonly TcpAddress[];

/** For checking a peer's address. */
export function isLifelineAddress(value: unknown): value is LifelineAddress {
  return Array.isArray(value) && value.length > 0 && value.every(isTcpAddress);
}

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
  private readonly cleanup = new Cleanup();
  private readonly exchange: Exchange;
  private readonly lifelines = new Map<TransportPeer, Lifeline>();
  private roundsUntilDispatch = ROUNDS_PER_DISPATCH;
  private isAnswering = false;
  private isClosed = false;

  constructor(host: Pick<TransportHost, 'job' | 'admit'>, { interfaces, lossTimeout }: LifelineParams) {
    const { epoll, cleanup } = this;
    const own = <T extends { close(): void }>(part: T) => cleanup.add(part, () => part.close());
    this.fd = own(epoll).fd;
    try {
      const retries = own(new Retries(epoll, lossTimeout));
      const acceptor = own(new Acceptor(epoll, retries, (...first) => this.onFirstFrame(...first)));
      this.exchange = {
        retries,
        call: (address, owner) => new Line(connectTo(address, lossTimeout), epoll, owner),
        identify: (greeting) => host.admit(greeting.toString('latin1')),
        forget: (peer) => this.lifelines.delete(peer),
      };
      this.address = listeningHosts(host.job.singleHost, interfaces).map((ip) => acceptor.listen(ip, lossTimeout));
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** Call it from `addPeer`, which the peer's own first call also brings about, through `host.admit`. */
  connect(peer: TransportPeer, address: LifelineAddress, listener: LifelineListener): Lifeline {
    const lifeline = new Lifeline(this.exchange, peer, isLifelineAddress(address) ? address : [], listener);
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
    for (const lifeline of [...this.lifelines.values()]) lifeline.close();
    this.cleanup.run();
  }

  private onFirstFrame(line: Line, kind: number, body: Buffer, shortage: RankwireError | null): void {
    let lifeline: Lifeline | undefined;
    this.isAnswering = true;
    try {
      const peer = kind === Frame.Greeting ? this.exchange.identify(body) : null;
      if (peer) lifeline = this.lifelines.get(peer);
    } finally {
      this.isAnswering = false;
      if (shortage) line.write(Frame.Exhausted);
      if (lifeline && !shortage) lifeline.answer(line);
      else line.close();
      if (shortage) lifeline?.onTurnedAway(shortage);
    }
  }
}
