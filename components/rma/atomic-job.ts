import type { RmaRequest } from '../../framework/contracts/rma';
import type { AtomicOperation, AtomicRequest, RemoteRegion } from '../../framework/contracts/transport';
import { asRankwireError, type RankwireError } from '../../framework/errors';
import type { Job, Outcome, WorkQueue } from './work-queue';

export class AtomicJob implements Job, AtomicRequest {
  readonly remote: RemoteRegion;
  readonly remoteOffset: number;
  readonly operation: AtomicOperation;
  readonly width: 4 | 8;
  readonly operand: bigint;
  readonly expected: bigint;
  previous = 0n;

  constructor(
    private readonly queue: WorkQueue,
    private readonly request: AtomicRequest & Pick<RmaRequest, 'start'>,
  ) {
    ({ remote: this.remote, remoteOffset: this.remoteOffset, operation: this.operation } = request);
    ({ width: this.width, operand: this.operand, expected: this.expected } = request);
  }

  advance(): Outcome {
    const { endpoint, transport } = this.queue.peer;
    try {
      if (this.request.start() && !endpoint.atomic!(this)) return 'full';
    } catch (thrown) {
      this.abort(asRankwireError(thrown, 'TRANSFER_FAILED', `transport ${transport.name} failed to ${this.operation}`));
    }
    return 'posted';
  }

  abort(error: RankwireError): void {
    this.complete(error);
  }

  complete(error: RankwireError | null): void {
    this.request.previous = this.previous;
    this.queue.depth++;
    this.request.complete(error && (this.queue.peer.lost ?? error));
    this.queue.depth--;
  }
}
