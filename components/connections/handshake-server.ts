import type { Socket } from 'node:net';
import { asRankwireError, RankwireError } from '../../framework/errors';
import type { Membership } from '../../framework/peers/namespace';
import type { Registry } from '../../framework/registry/registry';
import { authenticateAsListener } from './authenticate';
import { HandshakeSocket, refused } from './handshake-socket';
import { negotiate } from './negotiate';

const PROOF_TIMEOUT_MS = 10_000;
const HANDSHAKE_TIMEOUT_MS = 60_000;
const MAX_STRANGERS = 512;

export interface AcceptQueue {
  /** Why no more can be taken now, or null. */
  whyFull(): string | null;
  enqueue(membership: Membership): void;
}

/** Takes a listener's callers through the handshake, and keeps what strangers can cost within bounds. */
export class HandshakeServer {
  /** Callers that have not proved the token, oldest first: those that have said nothing, and those that have said hello. */
  private readonly silent = new Set<HandshakeSocket>();
  private readonly unproven = new Set<HandshakeSocket>();
  private readonly proven = new Set<HandshakeSocket>();

  constructor(
    private readonly registry: Registry,
    private readonly token: string,
    private readonly queue: AcceptQueue,
  ) {}

  async receive(socket: Socket): Promise<void> {
    const label = socket.remoteAddress ? `the client at ${socket.remoteAddress}:${socket.remotePort}` : 'the client';
    const handshake = new HandshakeSocket(socket.unref(), label);
    let deadline = setTimeout(() => postpone(handshake, 'it took too long'), PROOF_TIMEOUT_MS).unref();
    try {
      this.move(handshake, this.silent);
      const secret = await authenticateAsListener(handshake, this.token, () => this.move(handshake, this.unproven));
      this.move(handshake, this.proven);
      clearTimeout(deadline);
      deadline = setTimeout(() => handshake.abort(refused('it took too long')), HANDSHAKE_TIMEOUT_MS).unref();
      const refusal = this.queue.whyFull();
      if (refusal !== null) throw refused(refusal);
      this.queue.enqueue(await negotiate(this.registry, handshake, 0, secret));
    } catch (thrown) {
      // The failure is the caller's to hear of; the listener's program goes on undisturbed.
      if (this.proven.has(handshake))
        handshake.send({ refusal: asRankwireError(thrown, 'REFUSED', 'listener').message });
    } finally {
      this.move(handshake, null);
      clearTimeout(deadline);
      handshake.end();
    }
  }

  close(): void {
    const error = new RankwireError('CLOSED', 'the listener was closed');
    for (const handshake of [...this.silent, ...this.unproven, ...this.proven]) handshake.abort(error);
  }

  private move(handshake: HandshakeSocket, stage: Set<HandshakeSocket> | null): void {
    for (const other of [this.silent, this.unproven, this.proven]) other.delete(handshake);
    stage?.add(handshake);
    if (stage === null || stage === this.proven || stage.size <= MAX_STRANGERS) return;
    const [oldest] = stage;
    stage.delete(oldest);
    postpone(oldest, 'too many callers are waiting');
  }
}

/** A slow caller cannot be told from an idle stranger. So it waits on its own side, where it costs this one nothing. */
function postpone(handshake: HandshakeSocket, reason: string): void {
  handshake.send({ refusal: reason, busy: true });
  handshake.abort(refused(reason));
}
