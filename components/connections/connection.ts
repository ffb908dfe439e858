import { Communicator } from '../../framework/api/communicator';
import type { Connection } from '../../framework/api/connection';
import type { Services } from '../../framework/api/services';
import { showOnly } from '../../framework/api/show-only';
import { checkOptions } from '../../framework/arguments';
import type { Messaging } from '../../framework/contracts/messaging';
import type { WaitOptions } from '../../framework/contracts/progress';
import { CHANNELS } from '../../framework/diagnostics';
import type { RankwireError } from '../../framework/errors';
import { checkCloseTimeout, type Membership } from '../../framework/peers/namespace';
import { RESOLVED } from '../../framework/progress/event-loop';
import { Latch } from '../../framework/progress/latch';
import type { Registry } from '../../framework/registry/registry';
import { Control } from './control';

export class OpenConnection extends Communicator implements Connection {
  declare send: Connection['send'];
  declare sendSync: Connection['sendSync'];
  declare dup: Connection['dup'];
  readonly peer: number;
  private readonly control: Control;
  private readonly traffic: ReturnType<Messaging['trafficWith']>;
  private readonly ending = new Latch<RankwireError | null>('waiting for a connection to close');
  private ended: Promise<RankwireError | null> | undefined;
  private closing: Promise<void> | undefined;

  constructor(
    registry: Registry,
    services: Services,
    private readonly membership: Membership,
    onEnded: () => void,
  ) {
    super(services, membership.group);
    this.peer = 1 - this.rank;
    this.control = new Control(registry, membership);
    const peer = this.group.peerAt(this.peer);
    this.traffic = services.messaging.trafficWith(peer);
    const goodbye = this.control.receive('goodbye');
    goodbye.listener = { onSettled: () => (peer.hasClosed = goodbye.error === null) };
    if (goodbye.settled) goodbye.listener.onSettled(goodbye);
    membership.whenLost(this.peer, (error) => {
      membership.disband(error);
      onEnded();
      const isClean = this.closing !== undefined || peer.hasClosed;
      const outcome = isClean ? null : error;
      this.ending.succeed(outcome);
      void RESOLVED.then(() => CHANNELS.connectionClose.publish({ connection: this, error: outcome }));
    });
    CHANNELS.connectionOpen.publish({ connection: this });
  }

  stats(): Record<string, number> {
    const { sent, received } = this.traffic;
    return {
      messages_sent: sent.messages,
      bytes_sent: sent.bytes,
      messages_received: received.messages,
      bytes_received: received.bytes,
      ...this.groupValues?.counters(),
    };
  }

  get closed(): Promise<RankwireError | null> {
    // Made on demand, since a pending promise keeps the process alive.
    return (this.ended ??= this.progress.promise(this.ending, Infinity, undefined));
  }

  async close(options?: WaitOptions): Promise<void> {
    const timeout = checkCloseTimeout(checkOptions(options).timeout);
    if (this.closing === undefined) {
      this.control.send('goodbye');
      this.closing = this.membership.close(timeout);
    }
    await this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

showOnly(OpenConnection, 'Connection', ['rank', 'peer']);
