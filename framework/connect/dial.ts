import { connect } from 'node:net';
import { asRankwireError, type RankwireError } from '../errors';
import type { Team } from '../peers/team';
import { Operation } from '../progress/operation';
import type { Registry } from '../registry/registry';
import { authenticateAsCaller } from './authenticate';
import { Conversation } from './conversation';
import { negotiate } from './negotiate';
import { describePlace, type Place } from './place';

/** The caller's side of the handshake. */
export class Dial extends Operation<Team> {
  private readonly conversation: Conversation;

  constructor(registry: Registry, place: Place, token: string) {
    super();
    this.conversation = new Conversation(connect(place), `the listener at ${describePlace(place)}`);
    authenticateAsCaller(this.conversation, token)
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
    return `connect to ${this.conversation.label}`;
  }
}
