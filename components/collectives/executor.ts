import { ANY_TAG, type MessageContext, type Status } from '../../framework/contracts/messaging';
import type { Counter } from '../../framework/counters';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { copyBytes } from '../../framework/memory/bytes';
import { HostPayload } from '../../framework/memory/host-payload';
import type { Memory } from '../../framework/memory/memory';
import type { Operation, OperationListener } from '../../framework/progress/operation';
import type { Collective } from './collective';
import { ReducingPayload } from './reducing-payload';
import type { Step } from './schedule';
import { Workspace, type Spare } from './workspace';

/** What the executors of one runtime share. */
export interface Resources {
  readonly memory: Memory;
  readonly spare: Spare;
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
  private collective!: Collective<unknown>;
  private nextStep = 0;
  /** The transfers under way, each beside its step. */
  private readonly transfers: Operation<unknown>[] = [];
  private readonly transferSteps: Step[] = [];
  private readonly workspace: Workspace;

  constructor(
    private readonly context: MessageContext,
    private readonly resources: Resources,
    private readonly owner: ExecutorOwner,
  ) {
    this.workspace = new Workspace(resources.spare);
  }

  /** Runs as far as it can. True when the collective is over, and no transfer touches its data any more. */
  advance(collective: Collective<unknown>): boolean {
    try {
      while (this.error === null) {
        const { steps } = collective.plan.schedule;
        if (this.nextStep === 0) this.workspace.open((this.collective = collective));
        while (this.nextStep < steps.length && this.error === null) {
          if (steps[this.nextStep].waits && this.transfers.length > 0) return false;
          this.perform(steps[this.nextStep++]);
        }
        if (this.transfers.length > 0 || this.error !== null) break;
        this.workspace.deliver(collective.output);
        if (!collective.proceed()) break;
        this.reset();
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

  reset(): void {
    this.workspace.close();
    this.nextStep = 0;
    this.error = null;
  }

  onSettled(transfer: Operation<unknown>): void {
    const { transfers, transferSteps } = this;
    const last = transfers.length - 1;
    const slot = transfers[last] === transfer ? last : transfers.indexOf(transfer);
    const step = transferSteps[slot];
    transfers[slot] = transfers[last];
    transferSteps[slot] = transferSteps[last];
    transfers.pop();
    transferSteps.pop();
    this.check(transfer, step);
    this.owner.resume();
  }

  private perform(step: Step): void {
    const { workspace, context, resources } = this;
    const { action, peer, span, source } = step;
    const { plan, reducer } = this.collective;
    const { length } = span;
    const bytes = workspace.bytesOf(span);
    const offset = workspace.offsetOf(span);
    if (action === 'send' || action === 'sendCopy') {
      resources.messagesSent.value++;
      resources.bytesSent.value += length;
      if (context.sendNow(peer, plan.signature, bytes, offset, length)) return;
      const payload =
        action === 'send'
          ? new HostPayload(resources.memory, bytes, offset, length)
          : new HostPayload(resources.memory, new Uint8Array(bytes.subarray(offset, offset + length)), 0, length);
      this.track(context.send(peer, plan.signature, payload), step);
    } else if (action === 'receive') {
      this.track(context.receive(peer, ANY_TAG, new HostPayload(resources.memory, bytes, offset, length)), step);
    } else if (action === 'combine') {
      const mine = workspace.bytesOf(source);
      const onLeft = peer < plan.schedule.rank;
      const payload = new ReducingPayload(reducer!, onLeft, bytes, offset, mine, workspace.offsetOf(source), length);
      this.track(context.receive(peer, ANY_TAG, payload), step);
    } else {
      copyBytes(bytes, offset, workspace.bytesOf(source), workspace.offsetOf(source), length);
    }
  }

  private track(transfer: Operation<unknown>, step: Step): void {
    if (transfer.settled) return this.check(transfer, step);
    transfer.listener = this;
    this.transfers.push(transfer);
    this.transferSteps.push(step);
    if (this.error !== null) transfer.cancel(this.error);
  }

  private check({ error, result }: Operation<unknown>, step: Step): void {
    if (this.error !== null) return;
    if (error !== null) return this.owner.onFault(error.code === 'TRUNCATED' ? this.mismatch(step) : error);
    if (step.action !== 'receive' && step.action !== 'combine') return;
    const { tag, bytes } = result as Status;
    if (tag !== this.collective.plan.signature || bytes !== step.span.length) this.owner.onFault(this.mismatch(step));
  }

  private mismatch({ peer }: Step): RankwireError {
    const { kind, schedule } = this.collective.plan;
    return new RankwireError(
      'MISMATCH',
      `collectives: rank ${peer}'s call does not match rank ${schedule.rank}'s ${kind}; every rank must make the same ` +
        'calls in the same order, with the same sizes, root, op, element type and collectives_* parameters',
    );
  }
}
