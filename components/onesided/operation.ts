import type { Payload } from '../../framework/contracts/memory';
import type { Peer } from '../../framework/contracts/peers';
import type { Direction } from '../../framework/contracts/rma';
import type { RankwireError } from '../../framework/errors';
import { finishPayload } from '../../framework/memory/host-payload';
import { BaseOperation } from '../../framework/progress/operation';
import type { Epoch } from './epoch';

/** A put, get or atomic. It can be cancelled until the first of its bytes is handed over. */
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

/** A put or get. It finishes its payload as it ends. */
export abstract class DataOperation extends WindowOperation<void> {
  constructor(
    epoch: Epoch,
    rank: number,
    peer: Peer,
    readonly direction: Direction,
    readonly payload: Payload,
  ) {
    super(epoch, rank, peer);
  }

  describe(): string {
    return `${this.direction} of ${this.payload.size} bytes ${this.direction === 'put' ? 'to' : 'from'} ${this.peer.label}`;
  }

  protected override end(error: RankwireError | null): void {
    if (!this.settled) super.end(finishPayload(this.payload, error), undefined);
  }
}
