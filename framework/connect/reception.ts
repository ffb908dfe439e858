import type { Socket } from 'node:net';
import { asRankwireError, RankwireError } from '../errors';
import type { Team } from '../peers/team';
import type { Registry } from '../registry/registry';
import { authenticateAsListener } from './authenticate';
import { Conversation, refused } from './conversation';
import { negotiate } from './negotiate';

const PROOF_TIMEOUT_MS = 10_000;
const HANDSHAKE_TIMEOUT_MS = 60_000;
const MAX_STRANGERS = 512;

export interface Guests {
  /** Why no more can be taken now, or null. */
  whyFull(): string | null;
  welcome(team: Team): void;
}

/** Takes a listener's callers through the handshake, and keeps what strangers can cost within bounds. */
export class Reception {
  /** Callers that have not proved the token, oldest first: those that have said nothing, and those that have said hello. */
  private readonly silent = new Set<Conversation>();
  private readonly unproven = new Set<Conversation>();
  private readonly proven = new Set<Conversation>();

  constructor(
    private readonly registry: Registry,
    private readonly token: string,
    private readonly guests: Guests,
  ) {}

  async receive(socket: Socket): Promise<void> {
    const label = socket.remoteAddress ? `the client at ${socket.remoteAddress}:${socket.remotePort}` : 'the client';
    const conversation = new Conversation(socket.unref(), label);
    let deadline = setTimeout(() => postpone(conversation, 'it took too long'), PROOF_TIMEOUT_MS).unref();
    try {
      this.move(conversation, this.silent);
      const secret = await authenticateAsListener(conversation, this.token, () =>
        this.move(conversation, this.unproven),
      );
      this.move(conversation, this.proven);
      clearTimeout(deadline);
      deadline = setTimeout(() => conversation.abort(refused('it took too long')), HANDSHAKE_TIMEOUT_MS).unref();
      const refusal = this.guests.whyFull();
      if (refusal !== null) throw refused(refusal);
      this.guests.welcome(await negotiate(this.registry, conversation, 0, secret));
    } catch (thrown) {
      // The failure is the caller's to hear of; the listener's program goes on undisturbed.
      if (this.proven.has(conversation))
        conversation.say({ refusal: asRankwireError(thrown, 'REFUSED', 'listener').message });
    } finally {
      this.move(conversation, null);
      clearTimeout(deadline);
      conversation.end();
    }
  }

  close(): void {
    const error = new RankwireError('CLOSED', 'the listener was closed');
    for (const conversation of [...this.silent, ...this.unproven, ...this.proven]) conversation.abort(error);
  }

  private move(conversation: Conversation, stage: Set<Conversation> | null): void {
    for (const other of [this.silent, this.unproven, this.proven]) other.delete(conversation);
    stage?.add(conversation);
    if (stage === null || stage === this.proven || stage.size <= MAX_STRANGERS) return;
    const [oldest] = stage;
    stage.delete(oldest);
    postpone(oldest, 'too many callers are waiting');
  }
}

/** A slow caller cannot be told from an idle stranger. So it waits on its own side, where it costs this one nothing. */
function postpone(conversation: Conversation, reason: string): void {
  conversation.say({ refusal: reason, busy: true });
  conversation.abort(refused(reason));
}
