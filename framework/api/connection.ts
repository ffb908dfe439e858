import { checkOptions } from '../arguments';
import { Control } from '../connect/control';
import type { WaitOptions } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { checkCloseTimeout, type Team } from '../peers/team';
import { Latch } from '../progress/latch';
import type { Registry } from '../registry/registry';
import { Communicator } from './communicator';
import type { Services } from './services';
import { showOnly } from './show-only';

/** A communicator of two runtimes that no launcher joined. The listener is rank 0. */
export class Connection extends Communicator implements AsyncDisposable {
  /** The other side's rank. */
  readonly peer: number;
  private readonly control: Control;
  private readonly ending = new Latch<RankwireError | null>('waiting for a connection to close');
  private ended: Promise<RankwireError | null> | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    registry: Registry,
    services: Services,
    private readonly team: Team,
    onEnded: () => void,
  ) {
    super(services, team.group);
    this.peer = 1 - this.rank;
    this.control = new Control(registry, team);
    const goodbye = this.control.hear('goodbye');
    team.whenLost(this.peer, (error) => {
      team.disband(error);
      onEnded();
      const orderly = this.closing !== undefined || (goodbye.settled && goodbye.error === null);
      this.ending.succeed(orderly ? null : error);
    });
  }

  /**
   * Resolves when the connection has ended: with null if either side closed it, and otherwise with the `PEER_LOST`
   * error. Messages that had arrived from a peer that is gone can still be received.
   */
  get closed(): Promise<RankwireError | null> {
    // Made on demand, since a pending promise keeps the process alive.
    return (this.ended ??= this.progress.promise(this.ending, Infinity, undefined));
  }

  /** Delivers what was sent, for up to `timeout` (10 s), and rejects what is pending with `CLOSED`. */
  async close(options?: WaitOptions): Promise<void> {
    const timeout = checkCloseTimeout(checkOptions(options).timeout);
    if (this.closing === undefined) {
      this.control.say('goodbye');
      this.closing = this.team.close(timeout);
    }
    await this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

showOnly(Connection, 'Connection', ['rank', 'peer']);
