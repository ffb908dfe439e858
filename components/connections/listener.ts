import type { Connection, Listener } from '../../framework/api/connection';
import { showOnly } from '../../framework/api/show-only';
import type { AsyncWaitOptions } from '../../framework/contracts/progress';
import type { SocketAddress } from '../../framework/contracts/sockets';
import { RankwireError } from '../../framework/errors';
import type { Membership } from '../../framework/peers/namespace';
import { iterate } from '../../framework/progress/iterate';
import { Latch } from '../../framework/progress/latch';
import { PROGRESS, type Progress } from '../../framework/progress/progress';
import type { Registry } from '../../framework/registry/registry';
import { HandshakeServer } from './handshake-server';
import type { Trust } from './trust';

const MAX_UNACCEPTED = 1024;

export interface ListenerOwner {
  adopt(membership: Membership): Connection;
  forget(listener: Listener): void;
}

export class OpenListener implements Listener {
  private readonly handshakes: HandshakeServer;
  private readonly progress: Progress;
  private readonly unaccepted: Connection[] = [];
  private readonly acceptors = new Set<Latch<Connection>>();
  private boundPort = 0;
  private isClosed = false;

  private constructor(
    registry: Registry,
    trust: Trust,
    private readonly owner: ListenerOwner,
  ) {
    this.progress = registry.resolve(PROGRESS);
    this.handshakes = new HandshakeServer(registry, trust, {
      whyFull: () =>
        this.unaccepted.length < MAX_UNACCEPTED ? null : `${MAX_UNACCEPTED} connections are waiting to be accepted`,
      enqueue: (membership) => this.offer(owner.adopt(membership)),
    });
  }

  static async open(registry: Registry, place: SocketAddress, trust: Trust, owner: ListenerOwner): Promise<Listener> {
    const listener = new OpenListener(registry, trust, owner);
    listener.boundPort = await listener.handshakes.listen(place);
    return listener;
  }

  get port(): number {
    return this.boundPort;
  }

  accept(options?: AsyncWaitOptions): Promise<Connection> {
    return this.progress.call(options, () => this.startAccept());
  }

  [Symbol.asyncIterator](): AsyncGenerator<Connection, void> {
    return iterate(this.progress, undefined, () => this.startAccept());
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    this.owner.forget(this);
    this.handshakes.close();
    for (const acceptor of this.acceptors) acceptor.cancel(closedError());
    await Promise.all(this.unaccepted.splice(0).map((connection) => connection.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private startAccept(): Latch<Connection> {
    const acceptor: Latch<Connection> = new Latch('accept', () => this.acceptors.delete(acceptor));
    if (this.isClosed) acceptor.fail(closedError());
    else if (this.unaccepted.length > 0) acceptor.succeed(this.unaccepted.shift()!);
    else this.acceptors.add(acceptor);
    return acceptor;
  }

  private offer(connection: Connection): void {
    const [acceptor] = this.acceptors;
    if (this.isClosed) void connection.close();
    else if (this.acceptors.delete(acceptor)) acceptor.succeed(connection);
    else this.unaccepted.push(connection);
  }
}

showOnly(OpenListener, 'Listener', ['port']);

function closedError(): RankwireError {
  return new RankwireError('CLOSED', 'the listener is closed');
}
