import { CONNECTIONS, type Connection, type Listener } from '../../framework/api/connection';
import { API_SERVICES, type Services } from '../../framework/api/services';
import { checkOptions } from '../../framework/arguments';
import { defineService } from '../../framework/contracts/component';
import type { Connections, PlaceOptions } from '../../framework/contracts/connections';
import type { AsyncWaitOptions } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import type { Membership } from '../../framework/peers/namespace';
import { REGISTRY, type Registry } from '../../framework/registry/registry';
import { checkPlace } from './address';
import { Connect } from './connect';
import { OpenConnection } from './connection';
import { OpenListener, type ListenerOwner } from './listener';
import { checkTrust } from './trust';

const DEFAULT_CONNECT_TIMEOUT_MS = 30_000;

/** A runtime's listeners, connections and calls under way, so that they all end with it. */
class ConnectionService implements Connections<Connection>, ListenerOwner {
  private readonly listeners = new Set<Listener>();
  private readonly open = new Set<Connection>();
  private readonly attempts = new Set<Connect>();
  private closedError: RankwireError | null = null;

  constructor(
    private readonly registry: Registry,
    private readonly services: Services,
  ) {}

  async listen(given: PlaceOptions): Promise<Listener> {
    const options = checkOptions(given);
    const listener = await OpenListener.open(
      this.registry,
      checkPlace(options, 0),
      checkTrust(options, 'listener'),
      this,
    );
    this.listeners.add(listener);
    if (this.closedError === null) return listener;
    await listener.close();
    throw this.closedError;
  }

  async connect(given: PlaceOptions & AsyncWaitOptions): Promise<Connection> {
    const { timeout = DEFAULT_CONNECT_TIMEOUT_MS, signal, ...options } = checkOptions(given);
    let attempt: Connect | undefined;
    try {
      const membership = await this.services.progress.call({ timeout, signal }, () => {
        attempt = new Connect(this.registry, checkPlace(options, 1), checkTrust(options, 'caller'));
        this.attempts.add(attempt);
        return attempt;
      });
      if (this.closedError === null) return this.adopt(membership);
      membership.abandon(this.closedError);
      throw this.closedError;
    } finally {
      this.attempts.delete(attempt!);
    }
  }

  adopt(membership: Membership): Connection {
    let connection: Connection | null = null;
    connection = new OpenConnection(this.registry, this.services, membership, () => this.open.delete(connection!));
    if (membership.endedBy === null) this.open.add(connection);
    return connection;
  }

  forget(listener: Listener): void {
    this.listeners.delete(listener);
  }

  async closeAll(timeout: number): Promise<void> {
    this.closedError = new RankwireError('CLOSED', 'the runtime was closed');
    for (const attempt of this.attempts) attempt.cancel(this.closedError);
    await Promise.all([
      ...[...this.open].map((each) => each.close({ timeout })),
      ...[...this.listeners].map((each) => each.close()),
    ]);
  }
}

export const connectionsService = defineService({
  token: CONNECTIONS,
  needs: { registry: REGISTRY, services: API_SERVICES },
  create: ({ registry, services }) => new ConnectionService(registry, services),
});
