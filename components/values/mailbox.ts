import type { Payload } from '../../framework/contracts/memory';
import type { Lane, MessageContext, Messaging } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Operation } from '../../framework/contracts/progress';
import { BYTE } from '../../framework/memory/elements';
import { settledWith } from '../../framework/progress/latch';
import type { Progress } from '../../framework/progress/progress';
import type { Encoded } from './codec';
import { Packet } from './packet';
import type { SpareBuffer } from './spare-buffer';

/** What this service needs of its runtime. */
export interface Host {
  readonly messaging: Messaging;
  readonly progress: Progress;
  readonly spare: SpareBuffer;
  payloadOf(bytes: Uint8Array): Payload;
}

const SENT = settledWith<void>(undefined);

/** One kind of traffic among a group, which no other kind's receives can match. */
export class Mailbox {
  readonly context: MessageContext;

  constructor(
    private readonly host: Host,
    group: Group,
    lane: Lane,
  ) {
    this.context = host.messaging.contextOf(group, lane);
  }

  send(to: number, tag: number, message: Encoded): Operation {
    const { context, host } = this;
    const isGathered = message instanceof Packet;
    if (isGathered && host.spare.fits(message.size))
      return host.spare.lend(message.size, (bytes) => this.send(to, tag, message.copy(bytes)));
    if (!isGathered && context.sendShort(to, tag, message, BYTE, message.length)) return SENT;
    context.collectCredit(to, isGathered ? message.size : message.length);
    host.progress.attend();
    return context.send(to, tag, isGathered ? message : host.payloadOf(message));
  }

  /** Like `send`, but done with the program's arrays when it returns. */
  sendCopy(to: number, tag: number, message: Encoded): Operation {
    const wouldStream = message instanceof Packet && !this.host.spare.fits(message.size);
    return this.send(to, tag, wouldStream ? message.copy() : message);
  }

  /** Whether such a message has come and is not yet received. */
  holds(from: number, tag: number): boolean {
    try {
      return this.context.peek(from, tag) !== null;
    } catch {
      // It has not, and the sender is gone.
      return false;
    }
  }

  /** Consumes a message, now or when it comes, without fetching or storing its bytes. */
  discard(from: number, tag: number): void {
    this.context.receiveMessage(from, tag, 0);
    this.host.progress.attend();
  }
}

/** Waits as a background task does: unlike `Progress.promise`, it neither polls nor keeps the process alive. */
export function whenSettled(operation: Operation<unknown>): Promise<void> {
  return new Promise((resolve) => {
    if (operation.settled) resolve();
    else operation.listener = { onSettled: () => resolve() };
  });
}
