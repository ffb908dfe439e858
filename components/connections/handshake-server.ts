import { SOCKETS, type ByteStream, type SocketAddress, type StreamListener } from '../../framework/contracts/sockets';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { authenticateAsListener } from '../../framework/handshake/authenticate';
import { HandshakeSocket, refused, TlsFailure } from '../../framework/handshake/handshake-socket';
import { RefusalLog } from '../../framework/handshake/refusal-log';
import { printWarning } from '../../framework/logger';
import type { Membership } from '../../framework/peers/namespace';
import { WrongWireVersion } from '../../framework/peers/wire-version';
import type { Registry } from '../../framework/registry/registry';
import { bind } from './bind';
import { negotiate, NoTransport } from './negotiate';
import type { Trust } from './trust';

const PROOF_TIMEOUT_MS = 10_000;
const HANDSHAKE_TIMEOUT_MS = 60_000;
const MAX_STRANGERS = 512;
const TOKEN_ADVICE = 'pass the `token` that was given to listen()';
/** These may be this side's fault. */
const WORTH_A_WARNING = [TlsFailure, NoTransport, WrongWireVersion];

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
  private readonly refusals = new RefusalLog((message) => printWarning(`a listener ${message}`));
  private listener: StreamListener | undefined;

  constructor(
    private readonly registry: Registry,
    private readonly trust: Trust,
    private readonly queue: AcceptQueue,
  ) {}

  /** Gives the port. */
  async listen(place: SocketAddress): Promise<number> {
    const onAccept = (stream: ByteStream, from: string) => void this.receive(stream, from);
    this.listener = await bind(this.registry.resolve(SOCKETS), place, this.trust.checksCallers, onAccept);
    return this.listener.port;
  }

  close(): void {
    this.listener?.close();
    const error = new RankwireError('CLOSED', 'the listener was closed');
    for (const handshake of [...this.silent, ...this.unproven, ...this.proven]) handshake.abort(error);
  }

  private async receive(stream: ByteStream, from: string): Promise<void> {
    const { token, encrypt } = this.trust;
    const handshake = new HandshakeSocket(encrypt?.(stream) ?? stream, from ? `the client at ${from}` : 'the client');
    let deadline = setTimeout(() => postpone(handshake, 'it took too long'), PROOF_TIMEOUT_MS).unref();
    try {
      this.move(handshake, this.silent);
      const onHello = () => this.move(handshake, this.unproven);
      const secret = await authenticateAsListener(handshake, token, TOKEN_ADVICE, onHello);
      this.move(handshake, this.proven);
      clearTimeout(deadline);
      deadline = setTimeout(() => handshake.abort(refused('it took too long')), HANDSHAKE_TIMEOUT_MS).unref();
      const refusal = this.queue.whyFull();
      if (refusal !== null) throw refused(refusal);
      this.queue.enqueue(await negotiate(this.registry, handshake, { rank: 0, secret, isEncrypted: encrypt !== null }));
    } catch (thrown) {
      // The failure is the caller's to hear of; the listener's program goes on undisturbed.
      const { message } = asRankwireError(thrown, 'REFUSED', 'listener');
      if (this.proven.has(handshake) || thrown instanceof TlsFailure) handshake.send({ refusal: message });
      if (WORTH_A_WARNING.some((kind) => thrown instanceof kind)) this.refusals.add(message, handshake.label);
    } finally {
      this.move(handshake, null);
      clearTimeout(deadline);
      handshake.end();
    }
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
