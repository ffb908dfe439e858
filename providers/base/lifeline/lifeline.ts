import type { TransportPeer } from '../../../framework/contracts/transport';
import { isShortage, messageOf, RankwireError } from '../../../framework/errors';
import { explainSocketError } from '../socket-errors';
import { Frame, MAX_LIFELINE_MESSAGE, type Line, type LineOwner } from './line';
import type { Retries } from './retries';
import { addressOfSocket, type TcpAddress } from '../../../framework/platform/tcp';

/** Called only from `Lifelines.dispatch`, and never after the lifeline's `close`. */
export interface LifelineListener {
  /** Throwing loses the peer. */
  onMessage(message: Buffer): void;
  /**
   * Called once, after the last message. Deliver what has arrived by the transport's own path, then pass both arguments
   * to `peer.lose`.
   */
  onLost(reason: string, cause?: unknown): void;
}

/**
 * What a lifeline needs of the `Lifelines` that made it.
 * @internal
 */
export interface Exchange {
  readonly retries: Retries;
  call(address: TcpAddress, owner: LineOwner): Line;
  identify(greeting: Buffer): TransportPeer | null;
  forget(peer: TransportPeer): void;
}

const SILENCES = ['ETIMEDOUT', 'EHOSTUNREACH', 'ENETUNREACH'];

/** The out-of-band link to one peer. If both sides call at once it keeps two lines, and each side writes to one. */
export class Lifeline {
  /** Once connected, the IP address at which the peer proved itself. */
  remoteHost: string | null = null;
  /** The peer was lost because its whole host fell silent, rather than by a hang-up. */
  isCut = false;
  private readonly calling = new Map<Line, TcpAddress>();
  /** The peer's calls, which it may yet drop in favour of another. */
  private readonly answered = new Set<Line>();
  private readonly kept: Line[] = [];
  private readonly unsent: Uint8Array[] = [];
  private readonly failures: string[] = [];
  /** Calls that wait for a shortage on this side to pass. */
  private postponedCalls = 0;
  private shortage: RankwireError | undefined;
  private hasCalled = false;
  private isClosed = false;
  private readonly owner: LineOwner = {
    onFrame: (line, kind, body) => this.onFrame(line, kind, body),
    onEnd: (line, reason) => this.onEnd(line, reason),
  };

  /** @internal */
  constructor(
    private readonly exchange: Exchange,
    private readonly peer: TransportPeer,
    private readonly addresses: readonly TcpAddress[],
    private readonly listener: LifelineListener,
  ) {}

  /** For a few set-up messages: there is no flow control. They arrive whole and in order, and wait for the connection. */
  send(message: Uint8Array): void {
    if (message.length > MAX_LIFELINE_MESSAGE) {
      throw new RankwireError('INVALID_ARGUMENT', `a lifeline message is at most ${MAX_LIFELINE_MESSAGE} bytes`);
    }
    if (this.kept.length > 0) this.kept[0].write(Frame.Message, message);
    else if (!this.isClosed) this.unsent.push(new Uint8Array(message));
  }

  /** The peer sees this as our loss. */
  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    for (const line of [...this.calling.keys(), ...this.answered, ...this.kept]) line.close();
    this.exchange.forget(this.peer);
  }

  /**
   * Calls every address at once: a stranger that stays silent cannot be told from the peer while it computes.
   * @internal
   */
  call(): void {
    this.hasCalled = true;
    for (const address of this.addresses) this.callAt(address);
    if (this.calling.size === 0) this.exchange.retries.later(() => this.checkReachable());
  }

  /**
   * Takes over a line on which the peer has just proved itself.
   * @internal
   */
  answer(line: Line): void {
    line.owner = this.owner;
    this.answered.add(line);
    line.write(Frame.Greeting, Buffer.from(this.peer.greeting, 'latin1'));
  }

  /**
   * The peer's call has been turned away. One of ours may yet get through.
   * @internal
   */
  onTurnedAway(shortage: RankwireError): void {
    this.shortage = shortage;
    if (!this.hasLines) this.lose(shortage.message, shortage);
  }

  private get hasLines(): boolean {
    return this.calling.size + this.answered.size + this.kept.length > 0;
  }

  private callAt(address: TcpAddress, retriesLeft = this.exchange.retries.limit): void {
    try {
      const line = this.exchange.call(address, this.owner);
      this.calling.set(line, address);
      line.write(Frame.Greeting, Buffer.from(this.peer.greeting, 'latin1'));
    } catch (thrown) {
      if (isShortage(thrown) && retriesLeft > 0) return this.callLater(address, retriesLeft - 1);
      if (isShortage(thrown)) this.shortage = thrown;
      this.noteFailure(address, messageOf(thrown));
    }
  }

  private callLater(address: TcpAddress, retriesLeft: number): void {
    this.postponedCalls++;
    this.exchange.retries.later(() => {
      this.postponedCalls--;
      if (!this.isClosed && this.kept.length === 0) this.callAt(address, retriesLeft);
      this.checkReachable();
    });
  }

  private onFrame(line: Line, kind: number, body: Buffer): void {
    const called = this.calling.get(line);
    if (called && kind === Frame.Busy) {
      this.callAt(called);
      line.end('it was busy');
    } else if (called && kind === Frame.Exhausted) {
      line.end('it is out of descriptors or memory; see its `ulimit -n`');
    } else if (called && kind === Frame.Greeting && this.exchange.identify(body) === this.peer) {
      this.calling.delete(line);
      for (const other of this.calling.keys()) other.close();
      this.calling.clear();
      line.write(Frame.Keep);
      this.keep(line);
    } else if (kind === Frame.Keep && this.answered.delete(line)) this.keep(line);
    else if (kind === Frame.Message && this.kept.includes(line)) this.deliver(body);
    else line.end(called ? 'someone else answered' : 'it broke the protocol');
  }

  private keep(line: Line): void {
    if (this.kept.push(line) > 1) return;
    this.remoteHost = addressOfSocket(line.fd, 'remote')?.host ?? null;
    for (const message of this.unsent.splice(0)) line.write(Frame.Message, message);
  }

  private deliver(message: Buffer): void {
    try {
      this.listener.onMessage(message);
    } catch (thrown) {
      this.lose(`setting up the connection failed: ${messageOf(thrown)}`, thrown);
    }
  }

  private onEnd(line: Line, cause: string): void {
    const reason = explainSocketError(cause);
    if (this.kept.includes(line)) {
      this.isCut ||= SILENCES.includes(cause);
      // Its last messages may be on the other line.
      for (const other of [...this.answered, ...this.kept]) other.read();
      return this.lose(reason);
    }
    const called = this.calling.get(line);
    if (called) this.noteFailure(called, reason);
    this.calling.delete(line);
    this.answered.delete(line);
    this.checkReachable();
  }

  private noteFailure({ host, port }: TcpAddress, reason: string): void {
    if (this.failures.length === this.addresses.length) this.failures.shift();
    this.failures.push(`${host} port ${port}: ${reason}`);
  }

  private checkReachable(): void {
    if (this.isClosed || this.hasLines || this.postponedCalls > 0) return;
    if (this.addresses.length === 0) this.lose('its lifeline address is malformed');
    else if (this.hasCalled) this.lose(`cannot connect to it (${this.failures.join('; ')})`, this.shortage);
    else this.call();
  }

  private lose(reason: string, cause?: unknown): void {
    if (this.isClosed) return;
    this.close();
    this.listener.onLost(reason, cause);
  }
}
