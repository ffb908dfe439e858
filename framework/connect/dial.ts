import { connect } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { asRankwireError, type RankwireError } from '../errors';
import type { Team } from '../peers/team';
import { Operation } from '../progress/operation';
import type { Registry } from '../registry/registry';
import { authenticateAsCaller } from './authenticate';
import { Conversation, ListenerBusy } from './conversation';
import { negotiate } from './negotiate';
import { describePlace, type Place } from './place';

const [FIRST_PAUSE_MS, LONGEST_PAUSE_MS] = [20, 1000];
/** A reset can overtake a busy listener's word. But other servers reset too, so only so many count as that word. */
const MAX_RESETS = 6;

/** The caller's side of the handshake. While the listener is busy, it calls again until it is cancelled. */
export class Dial extends Operation<Team> {
  private readonly label: string;
  private conversation: Conversation;
  private resets = 0;

  constructor(
    registry: Registry,
    private readonly place: Place,
    token: string,
  ) {
    super();
    this.label = `the listener at ${describePlace(place)}`;
    this.conversation = this.call();
    this.authenticate(token)
      .then((secret) => negotiate(registry, this.conversation, 1, secret))
      .then(
        (team) => (this.error ? team.abandon(this.error) : this.succeed(team)),
        (thrown) => this.fail(asRankwireError(thrown, 'REFUSED', this.describe())),
      )
      .finally(() => this.conversation.end());
  }

  cancel(reason: RankwireError): void {
    this.fail(reason);
    this.conversation.abort(reason);
  }

  describe(): string {
    return `connect to ${this.label}`;
  }

  private call(): Conversation {
    return new Conversation(connect(this.place), this.label);
  }

  private async authenticate(token: string): Promise<string> {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(2 * pauseMs, LONGEST_PAUSE_MS)) {
      try {
        return await authenticateAsCaller(this.conversation, token);
      } catch (thrown) {
        if (this.settled || !this.meansBusy(thrown)) throw thrown;
      }
      this.conversation.end();
      // At random, so that those who were sent away together do not come back together.
      await setTimeout(pauseMs * (0.5 + Math.random()), undefined, { ref: false });
      if (this.error) throw this.error;
      this.conversation = this.call();
    }
  }

  private meansBusy(thrown: unknown): boolean {
    const errno = ((thrown as Error).cause as NodeJS.ErrnoException | undefined)?.code;
    // EAGAIN: the backlog of a Unix socket is full.
    if (thrown instanceof ListenerBusy || errno === 'EAGAIN') return true;
    return (errno === 'ECONNRESET' || errno === 'EPIPE') && ++this.resets <= MAX_RESETS;
  }
}
