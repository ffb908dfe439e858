import { setTimeout } from 'node:timers/promises';
import { SOCKETS, type SocketAddress } from '../../framework/contracts/sockets';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import { authenticateAsCaller } from '../../framework/handshake/authenticate';
import { HandshakeSocket, ListenerBusy } from '../../framework/handshake/handshake-socket';
import type { Membership } from '../../framework/peers/namespace';
import { BaseOperation } from '../../framework/progress/operation';
import type { Registry } from '../../framework/registry/registry';
import { describePlace } from './address';
import { negotiate } from './negotiate';
import type { Trust } from './trust';

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 1000];
/** A reset can overtake a busy listener's word. But other servers reset too, so only so many count as that word. */
const MAX_RESETS = 6;

/** The caller's side of the handshake. While the listener is busy, it calls again until it is cancelled. */
export class Connect extends BaseOperation<Membership> {
  private readonly label: string;
  private readonly cancellation = new AbortController();
  private handshake: HandshakeSocket | undefined;
  private resets = 0;

  constructor(
    private readonly registry: Registry,
    private readonly place: SocketAddress,
    private readonly trust: Trust,
  ) {
    super();
    this.label = `the listener at ${describePlace(place)}`;
    this.authenticate()
      .then((secret) => negotiate(registry, this.handshake!, { rank: 1, secret, isEncrypted: trust.encrypt !== null }))
      .then(
        (membership) => (this.error ? membership.abandon(this.error) : this.succeed(membership)),
        (thrown) => this.fail(asRankwireError(thrown, 'REFUSED', this.describe())),
      )
      .finally(() => this.handshake?.end());
  }

  cancel(reason: RankwireError): void {
    this.fail(reason);
    this.cancellation.abort();
    this.handshake?.abort(reason);
  }

  describe(): string {
    return `connect to ${this.label}`;
  }

  private async call(): Promise<HandshakeSocket> {
    const connecting = this.registry.resolve(SOCKETS).connect(this.place, this.cancellation.signal);
    const stream = await connecting.catch((thrown) => {
      throw asRankwireError(thrown, 'UNREACHABLE', `cannot reach ${this.label}`);
    });
    this.handshake = new HandshakeSocket(this.trust.encrypt?.(stream) ?? stream, this.label);
    if (this.error) throw this.error;
    return this.handshake;
  }

  private async authenticate(): Promise<string> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await authenticateAsCaller(await this.call(), this.trust.token);
      } catch (thrown) {
        if (this.settled || !this.meansBusy(thrown)) throw thrown;
      }
      this.handshake?.end();
      // At random, so that those who were sent away together do not come back together.
      await setTimeout(pauseMs * (0.5 + Math.random()), undefined, { ref: false });
      if (this.error) throw this.error;
    }
  }

  private meansBusy(thrown: unknown): boolean {
    const errno = ((thrown as Error).cause as NodeJS.ErrnoException | undefined)?.code;
    // EAGAIN: the backlog of a Unix socket is full.
    if (thrown instanceof ListenerBusy || errno === 'EAGAIN') return true;
    return (errno === 'ECONNRESET' || errno === 'EPIPE') && ++this.resets <= MAX_RESETS;
  }
}
