import { checkOptions } from '../arguments';
import { Dial } from '../connect/dial';
import { checkPlace, checkToken, type PlaceOptions } from '../connect/place';
import type { AsyncWaitOptions } from '../contracts/progress';
import { RankwireError } from '../errors';
import type { Team } from '../peers/team';
import type { Registry } from '../registry/registry';
import { Connection } from './connection';
import { Listener, type ListenerOwner } from './listener';
import type { Services } from './services';

const DEFAULT_CONNECT_TIMEOUT_MS = 30_000;

/** A runtime's listeners, connections and calls under way, so that they all end with it. */
export class Connections implements ListenerOwner {
  private readonly listeners = new Set<Listener>();
  private readonly open = new Set<Connection>();
  private readonly dials = new Set<Dial>();
  private closedError: RankwireError | null = null;

  constructor(
    private readonly registry: Registry,
    private readonly services: Services,
  ) {}

  async listen(given: PlaceOptions): Promise<Listener> {
    const options = checkOptions(given);
    const listener = await Listener.open(this.registry, checkPlace(options, 0), checkToken(options.token), this);
    this.listeners.add(listener);
    if (this.closedError === null) return listener;
    await listener.close();
    throw this.closedError;
  }

  async connect(given: PlaceOptions & AsyncWaitOptions): Promise<Connection> {
    const { timeout = DEFAULT_CONNECT_TIMEOUT_MS, signal, ...options } = checkOptions(given);
    let dial: Dial | undefined;
    try {
      const team = await this.services.progress.call({ timeout, signal }, () => {
        this.dials.add((dial = new Dial(this.registry, checkPlace(options, 1), checkToken(options.token))));
        return dial;
      });
      if (this.closedError === null) return this.adopt(team);
      team.abandon(this.closedError);
      throw this.closedError;
    } finally {
      this.dials.delete(dial!);
    }
  }

  adopt(team: Team): Connection {
    let connection: Connection | null = null;
    connection = new Connection(this.registry, this.services, team, () => this.open.delete(connection!));
    if (!team.isDisbanded) this.open.add(connection);
    return connection;
  }

  forget(listener: Listener): void {
    this.listeners.delete(listener);
  }

  async close(timeout: number): Promise<void> {
    this.closedError = new RankwireError('CLOSED', 'the runtime was closed');
    for (const dial of this.dials) dial.cancel(this.closedError);
    await Promise.all([
      ...[...this.open].map((each) => each.close({ timeout })),
      ...[...this.listeners].map((each) => each.close()),
    ]);
  }
}
