import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import type { Membership } from '../../framework/peers/namespace';
import { BaseOperation } from '../../framework/progress/operation';
import type { Registry } from '../../framework/registry/registry';
import { describePlace, type SocketAddress } from './address';
import { authenticateAsCaller } from './authenticate';
import { HandshakeSocket, ListenerBusy } from './handshake-socket';
import { negotiate } from './negotiate';

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 1000];
/** A reset can overtake a busy listener's word. But other servers reset too, so only so many count as that word. */
const MAX_RESETS = 6;

/** The caller's side of the handshake. While the listener is busy, it calls again until it is cancelled. */
export class Connect extends BaseOperation<Membership> {
  private readonly label: string;
  private handshake: HandshakeSocket;
  private resets = 0;

  constructor(
    registry: Registry,
    private readonly place: SocketAddress,
    token: string,
  ) {
    super();
    this.label = `the listener at ${describePlace(place)}`;
    this.handshake = this.call();
    this.authenticate(token)
      .then((secret) => negotiate(registry, this.handshake, 1, secret))
      .then(
        (membership) => (this.error ? membership.abandon(this.error) : this.succeed(membership)),
        (thrown) => this.fail(asRankwireError(thrown, 'REFUSED', this.describe())),
      )
      .finally(() => this.handshake.end());
  }

  cancel(reason: RankwireError): void {
    this.fail(reason);
    this.handshake.abort(reason);
  }

  describe(): string {
    return `connect to ${this.label}`;
  }

  private call(): HandshakeSocket {
    return new HandshakeSocket(connect(this.place), this.label);
  }

  private async authenticate(token: string): Promise<string> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await authenticateAsCaller(this.handshake, token);
      } catch (thrown) {
        if (this.settled || !this.meansBusy(thrown)) throw thrown;
      }
      this.handshake.end();
      // At random, so that those who were sent away together do not come back together.
      await setTimeout(pauseMs * (0.5 + Math.random()), undefined, { ref: false });
      if (this.error) throw this.error;
      this.handshake = this.call();
    }
  }

  private meansBusy(thrown: unknown): boolean {
    const errno = ((thrown as Error).cause as NodeJS.ErrnoException | undefined)?.code;
    // EAGAIN: the backlog of a Unix socket is full.
    if (thrown instanceof ListenerBusy || errno === 'EAGAIN') return true;
    return (errno === 'ECONNRESET' || errno === 'EPIPE') && ++this.resets <= MAX_RESETS;
  }
}
