import { ANY_TAG, Spin, type MessageContext, type Status } from '../../framework/contracts/messaging';
import type { Operation, OperationListener } from '../../framework/contracts/progress';
import type { Counter } from '../../framework/counters';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { BYTE } from '../../framework/memory/elements';
import { HostPayload } from '../../framework/memory/host-payload';
import type { Memory } from '../../framework/memory/memory';
import type { Progress } from '../../framework/progress/progress';
import type { Collective } from './collective';
import type { Plan } from './planner';
import { copyPart, SLICE_BYTES, SlicedCopy } from './sliced-copy';
import { Workspace, type Move, type Spare } from './workspace';

/** What the executors of one runtime share. */
export interface Resources {
  readonly memory: Memory;
  readonly progress: Progress;
  readonly spare: Spare;
  /** Where a short message lies on its way into part of an array, or into a reduction. */
  readonly inbox: Uint8Array;
  readonly messagesSent: Counter;
  readonly bytesSent: Counter;
}

export interface ExecutorOwner {
  /** The running collective cannot go on. Its transfers may be still under way. */
  onFault(error: RankwireError): void;
  /** A transfer has settled, so `advance` may get further. */
  resume(): void;
}

/**
 * Runs one group's schedules, one at a time. Messages between two ranks arrive in order, so a receive takes any tag,
 * and the tag is free to say which call the sender is in.
 */
export class Executor implements OperationListener {
  /** Why the running collective will fail. */
  error: RankwireError | null = null;
  private plan!: Plan;
  private nextMove = 0;
  /** The transfers under way, each beside its move. */
  private readonly transfers: Operation<unknown>[] = [];
  private readonly transferMoves: Move[] = [];
  /** The one among the transfers that no later move may overtake. */
  private slicedCopy: SlicedCopy | null = null;
  /** What this call of `advance` has copied. */
  private copiedBytes = 0;
  private readonly workspace: Workspace;

  constructor(
    private readonly context: MessageContext,
    private readonly resources: Resources,
    private readonly owner: ExecutorOwner,
  ) {
    this.workspace = new Workspace(resources.memory, resources.spare);
  }

  /** Runs as far as it can. True when the collective is over, and no transfer touches its data any more. */
  advance(collective: Collective<unknown>): boolean {
    'no inline';
    this.copiedBytes = 0;
    try {
      while (this.error === null) {
        this.plan = collective.plan;
        const moves = (collective.moves ??= this.workspace.open(collective));
        while (this.nextMove < moves.length && this.error === null) {
          if (this.transfers.length > 0 && (moves[this.nextMove].waits || this.slicedCopy !== null)) return false;
          const move = moves[this.nextMove++];
          this.perform(move, this.nextMove === moves.length || moves[this.nextMove].waits);
        }
        if (this.transfers.length > 0 || this.error !== null) break;
        if (!collective.proceed()) break;
        this.reset(collective);
      }
    } catch (thrown) {
      this.owner.onFault(asRankwireError(thrown, 'COMPONENT_FAILED', `collectives: ${collective.describe()}`));
    }
    return this.transfers.length === 0;
  }

  /** Starts nothing more, and cancels what can be. */
  stop(error: RankwireError): void {
    if (this.error !== null) return;
    this.error = error;
    for (const transfer of [...this.transfers]) transfer.cancel(error);
  }

  reset(collective: Collective<unknown>): void {
    this.workspace.close(collective);
    this.nextMove = 0;
    this.error = null;
  }

  onSettled(transfer: Operation<unknown>): void {
    const { transfers, transferMoves } = this;
    const last = transfers.length - 1;
    const slot = transfers[last] === transfer ? last : transfers.indexOf(transfer);
    const move = transferMoves[slot];
    transfers[slot] = transfers[last];
    transferMoves[slot] = transferMoves[last];
    transfers.pop();
    transferMoves.pop();
    if (transfer === this.slicedCopy) this.slicedCopy = null;
    this.check(transfer, move);
    this.owner.resume();
  }

  private perform(move: Move, endsRound: boolean): void {
    'no inline';
    const { action, peer, memory, operand, array } = move;
    memory.checkIntact();
    if (action === 'send' || action === 'sendCopy') this.send(move);
    else if (action === 'copy' || action === 'unstage') this.copy(move);
    else if (!endsRound || !this.receiveShort(move))
      this.track(this.context.receive(peer, ANY_TAG, array ?? operand, array && BYTE, memory.size), move);
  }

  /** With nothing else left to start, a short message is waited for in place. */
  private receiveShort(move: Move): boolean {
    'no inline';
    const { peer, memory, operand, array } = move;
    const { inbox, progress } = this.resources;
    const spin = progress.mayBlock ? Spin.Full : Spin.Brief;
    if (this.transfers.length > 0 || memory.size > (array ?? inbox).length) return false;
    const status = this.context.receiveShort(peer | 0, ANY_TAG, array ?? inbox, BYTE, memory.size | 0, spin);
    if (status === null) return false;
    if (!this.matches(status, move)) this.owner.onFault(this.mismatch(move));
    else if (array === null && memory.size > 0) {
      operand.write(0, inbox, 0, memory.size);
      operand.finish();
    }
    return true;
  }

  private copy(move: Move): void {
    const { size } = move.memory;
    if (size <= SLICE_BYTES - this.copiedBytes) {
      this.copiedBytes += size;
      copyPart(move, 0, size);
    } else {
      this.slicedCopy = new SlicedCopy(move, this.resources.progress);
      this.track(this.slicedCopy, move);
    }
  }

  private send(move: Move): void {
    'no inline';
    const { context, resources } = this;
    const { signature } = this.plan;
    const { action, peer, memory, array } = move;
    const { bytes, offset, size } = memory;
    resources.messagesSent.value++;
    resources.bytesSent.value += size;
    if (array !== null && context.sendShort(peer | 0, signature, array, BYTE, size | 0)) return;
    if (context.sendNow(peer, signature, bytes, offset, size)) return;
    const copy = action === 'sendCopy' && new Uint8Array(bytes.subarray(offset, offset + size));
    this.track(context.send(peer, signature, copy ? new HostPayload(resources.memory, copy, 0, size) : memory), move);
  }

  private track(transfer: Operation<unknown>, move: Move): void {
    if (transfer.settled) return this.check(transfer, move);
    transfer.listener = this;
    this.transfers.push(transfer);
    this.transferMoves.push(move);
    if (this.error !== null) transfer.cancel(this.error);
  }

  private check(transfer: Operation<unknown>, move: Move): void {
    const { error, result } = transfer;
    if (this.error !== null) return;
    if (error !== null) return this.owner.onFault(error.code === 'TRUNCATED' ? this.mismatch(move) : error);
    if (move.action !== 'receive' && move.action !== 'combine') return;
    if (!this.matches(result as Status, move)) this.owner.onFault(this.mismatch(move));
  }

  private matches({ tag, bytes }: Status, move: Move): boolean {
    return tag === this.plan.signature && bytes === move.memory.size;
  }

  private mismatch({ peer }: Move): RankwireError {
    const { kind, schedule } = this.plan;
    return new RankwireError(
      'MISMATCH',
      `collectives: rank ${peer}'s call does not match rank ${schedule.rank}'s ${kind}; every rank must make the same ` +
        'calls in the same order, with the same sizes, root, op, element type and collectives_* parameters',
    );
  }
}
