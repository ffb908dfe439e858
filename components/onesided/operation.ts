import type { Payload } from '../../framework/contracts/memory';
import type { Peer } from '../../framework/contracts/peers';
import type { Operation } from '../../framework/contracts/progress';
import type { Direction } from '../../framework/contracts/rma';
import type { RankwireError } from '../../framework/errors';
import { finishPayload } from '../../framework/memory/host-payload';
import { settledWith } from '../../framework/progress/latch';
import { BaseOperation } from '../../framework/progress/operation';
import type { Epoch } from './epoch';

export type DataCall = Direction | 'accumulate';

/** A put, get, accumulate or atomic. It can be cancelled until the first of its bytes is handed over. */
export abstract class WindowOperation<T> extends BaseOperation<T> {
  readonly sequence: number;
  private started = false;

  constructor(
    private readonly epoch: Epoch,
    readonly rank: number,
    protected readonly peer: Peer,
  ) {
    super();
    this.sequence = epoch.enter(rank);
    peer.underWay++;
  }

  start(): boolean {
    this.started = true;
    return !this.settled;
  }

  cancel(reason: RankwireError): void {
    if (!this.started) this.end(reason, undefined as T);
  }

  protected end(error: RankwireError | null, result: T): void {
    if (this.settled) return;
    this.peer.underWay--;
    if (error === null) this.succeed(result);
    else this.fail(error);
    this.epoch.leave(this);
  }
}

/** A put, get or accumulate. It finishes its payload as it ends. */
export abstract class DataOperation extends WindowOperation<void> {
  constructor(
    epoch: Epoch,
    rank: number,
    peer: Peer,
    private readonly call: DataCall,
    readonly payload: Payload,
  ) {
    super(epoch, rank, peer);
  }

  describe(): string {
    return `${this.call} of ${this.payload.size} bytes ${this.call === 'get' ? 'from' : 'to'} ${this.peer.label}`;
  }

  protected override end(error: RankwireError | null): void {
    if (!this.settled) super.end(finishPayload(this.payload, error), undefined);
  }
}

/** `start` gives null if it has done all the work. A pending operation finishes the payload itself. */
export function finishingUnlessPending(payload: Payload, start: () => Operation | null): Operation {
  let pending: Operation | null = null;
  try {
    pending = start();
    return pending ?? settledWith(undefined);
  } finally {
    if (pending === null) payload.finish();
  }
}
