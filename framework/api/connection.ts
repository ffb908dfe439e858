import { checkOptions } from '../arguments';
import { controlContextOf } from '../connect/negotiate';
import type { MessageContext } from '../contracts/messaging';
import type { WaitOptions } from '../contracts/progress';
import type { RankwireError } from '../errors';
import { NO_BYTES } from '../memory/bytes';
import { HostPayload } from '../memory/host-payload';
import { checkCloseTimeout, type Team } from '../peers/team';
import { Latch } from '../progress/latch';
import type { Registry } from '../registry/registry';
import { Communicator } from './communicator';
import type { Services } from './services';

const GOODBYE = 1;

/** A communicator of two runtimes that no launcher joined. The listener is rank 0. */
export class Connection extends Communicator implements AsyncDisposable {
  /** The other side's rank. */
  readonly peer: number;
  private readonly control: MessageContext;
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
    this.control = controlContextOf(registry, team);
    const goodbye = this.control.receive(this.peer, GOODBYE, this.nothing());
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
      this.control.send(this.peer, GOODBYE, this.nothing());
      this.closing = this.team.close(timeout);
    }
    await this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private nothing(): HostPayload {
    return new HostPayload(this.services.memory, NO_BYTES, 0, 0);
  }
}
