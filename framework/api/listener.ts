import { createServer, type AddressInfo } from 'node:net';
import { bind } from '../connect/bind';
import type { Place } from '../connect/place';
import { Reception } from '../connect/reception';
import type { AsyncWaitOptions } from '../contracts/progress';
import { RankwireError } from '../errors';
import { printWarning } from '../logger';
import type { Team } from '../peers/team';
import { Latch } from '../progress/latch';
import { PROGRESS, type Progress } from '../progress/progress';
import type { Registry } from '../registry/registry';
import type { Connection } from './connection';
import { showOnly } from './show-only';

const MAX_UNACCEPTED = 1024;

export interface ListenerOwner {
  adopt(team: Team): Connection;
  forget(listener: Listener): void;
}

/** Accepts connections, one by one or as an async iterator. Only a pending `accept` keeps the process alive. */
export class Listener implements AsyncIterable<Connection>, AsyncDisposable {
  private readonly server = createServer((socket) => void this.reception.receive(socket));
  private readonly reception: Reception;
  private readonly progress: Progress;
  private readonly unaccepted: Connection[] = [];
  private readonly acceptors = new Set<Latch<Connection>>();
  private boundPort = 0;
  private isClosed = false;

  private constructor(
    registry: Registry,
    token: string,
    private readonly owner: ListenerOwner,
  ) {
    this.progress = registry.resolve(PROGRESS);
    this.reception = new Reception(registry, token, {
      whyFull: () =>
        this.unaccepted.length < MAX_UNACCEPTED ? null : `${MAX_UNACCEPTED} connections are waiting to be accepted`,
      welcome: (team) => this.offer(owner.adopt(team)),
    });
  }

  /** @internal */
  static async open(registry: Registry, place: Place, token: string, owner: ListenerOwner): Promise<Listener> {
    const listener = new Listener(registry, token, owner);
    const { server } = listener;
    await bind(server, place, token !== '');
    server.on('error', (error) => printWarning(`a listener could not accept a caller: ${error.message}`));
    listener.boundPort = (server.unref().address() as AddressInfo).port ?? 0;
    return listener;
  }

  /** 0 for a Unix socket. */
  get port(): number {
    return this.boundPort;
  }

  accept(options?: AsyncWaitOptions): Promise<Connection> {
    return this.progress.call(options, () => {
      const acceptor: Latch<Connection> = new Latch('accept', () => this.acceptors.delete(acceptor));
      if (this.isClosed) acceptor.fail(closedError());
      else if (this.unaccepted.length > 0) acceptor.succeed(this.unaccepted.shift()!);
      else this.acceptors.add(acceptor);
      return acceptor;
    });
  }

  /** Ends when the listener closes. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Connection, void> {
    while (!this.isClosed) {
      const connection = await this.accept().catch(() => null);
      if (connection) yield connection;
    }
  }

  /** Connections that were accepted stay open. */
  async close(): Promise<void> {
    if (this.isClosed) return;
    this.isClosed = true;
    this.owner.forget(this);
    this.server.close();
    this.reception.close();
    for (const acceptor of this.acceptors) acceptor.cancel(closedError());
    await Promise.all(this.unaccepted.splice(0).map((connection) => connection.close()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private offer(connection: Connection): void {
    const [acceptor] = this.acceptors;
    if (this.isClosed) void connection.close();
    else if (this.acceptors.delete(acceptor)) acceptor.succeed(connection);
    else this.unaccepted.push(connection);
  }
}

showOnly(Listener, 'Listener', ['port']);

function closedError(): RankwireError {
  return new RankwireError('CLOSED', 'the listener is closed');
}
