import { performance } from 'node:perf_hooks';
import { ANY_SOURCE, ANY_TAG, type MessageContext } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Steps } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import { NO_BYTES } from '../../framework/memory/bytes';
import { finishPayload, HostPayload } from '../../framework/memory/host-payload';
import { Condition } from '../../framework/progress/condition';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import { Queue } from '../../framework/queue';
import { loosen } from '../../framework/shapes';
import type { Collective, CollectiveOwner } from './collective';
import { Executor, type ExecutorOwner, type Resources } from './executor';
import { Revocation } from './revocation';

const RETELL_MS = 100;

/** Runs a group's collectives in the order called, and sees that a failure ends them on every member. */
export class Sequence implements CollectiveOwner, ExecutorOwner {
  private running: Collective<unknown> | null = null;
  private readonly waiting = new Queue<Collective<unknown>>();
  private called = 0;
  private resuming = false;
  private discarding: Procedure<void> | null = null;
  private readonly executor: Executor;
  private readonly revocation: Revocation;

  constructor(
    readonly group: Group,
    private readonly context: MessageContext,
    private readonly resources: Resources,
  ) {
    this.executor = new Executor(context, resources, this);
    loosen(this);
    loosen(this.executor);
    this.revocation = Revocation.of(group.namespace, group.name);
    this.revocation.onChange = () => this.onRevoked();
  }

  get isIdle(): boolean {
    return this.running === null && this.waiting.length === 0;
  }

  submit<T>(collective: Collective<T>): Collective<T> {
    'no inline';
    collective.index = this.called++;
    if (this.isIdle) this.begin(collective);
    else this.waiting.push(collective);
    this.resume();
    return collective;
  }

  resume(): void {
    'no inline';
    // Settling a collective runs its listener, which may submit the next.
    if (this.resuming) return;
    this.resuming = true;
    while (this.running !== null && this.executor.advance(this.running)) {
      const collective = this.running;
      const { error } = this.executor;
      this.executor.reset(collective);
      this.running = null;
      if (this.waiting.length > 0) this.begin(this.waiting.shift()!);
      if (!collective.settled) this.settle(collective, error);
    }
    this.resuming = false;
    if (this.revocation.error !== null) this.discardIfDue();
  }

  onFault(error: RankwireError): void {
    this.abandon(this.running!, error);
  }

  abandon(collective: Collective<unknown>, reason: RankwireError): void {
    const { resuming } = this;
    // Nothing settles until the other ranks have been told.
    this.resuming = true;
    if (collective === this.running) this.executor.stop(reason);
    this.revokeFrom(collective.index, reason);
    if (collective !== this.running) this.settle(collective, reason);
    this.resuming = resuming;
    this.resume();
  }

  abandonNext(reason: RankwireError): void {
    this.revokeFrom(this.called++, reason);
  }

  private revokeFrom(index: number, reason: RankwireError): void {
    const { revocation } = this;
    if (index >= revocation.index) return;
    revocation.revoke(index, reason);
    if (this.tellAll()) return;
    // The others may be waiting for this rank, so they are told when its shortage ends.
    let triedAt = performance.now();
    const haveHeard = () => {
      if (performance.now() - triedAt < RETELL_MS) return false;
      triedAt = performance.now();
      return this.tellAll();
    };
    new Condition('telling of a failed collective', haveHeard, this.resources.progress);
  }

  private tellAll(): boolean {
    return this.revocation.tell(this.group, Array<void>(this.group.size).keys());
  }

  private begin(collective: Collective<unknown>): void {
    this.running = collective;
    if (collective.index < this.revocation.index) return;
    const { code, message } = this.revocation.error!;
    const inherited = code === 'TIMEOUT' ? 'ABORTED' : code;
    this.executor.stop(new RankwireError(inherited, `this communicator's collectives have failed: ${message}`));
  }

  private onRevoked(): void {
    const { index, error } = this.revocation;
    if (this.running !== null && this.running.index >= index) this.executor.stop(error!);
    this.resume();
  }

  private settle(collective: Collective<unknown>, failure: RankwireError | null): void {
    const { input, output, plan } = collective;
    // The rank that failed first tells everyone, but may die before it has.
    if (failure !== null) this.revocation.tell(this.group, new Set(plan.schedule.steps.map((step) => step.peer)));
    if (input !== null) failure = finishPayload(input, failure);
    if (output !== null && output !== input) failure = finishPayload(output, failure);
    if (failure === null) collective.succeed(collective.result);
    else collective.fail(failure);
  }

  /** Once no collective here can succeed, what arrives is thrown away: it holds credit that other groups need. */
  private discardIfDue(): void {
    if ((this.running?.index ?? this.called) < this.revocation.index) return;
    this.discarding ??= new Procedure('discarding the messages of failed collectives', this.discard());
  }

  private *discard(): Steps<void> {
    const nowhere = new HostPayload(this.resources.memory, NO_BYTES, 0, 0);
    for (;;) {
      try {
        yield* waitFor(this.context.receive(ANY_SOURCE, ANY_TAG, nowhere, null, 0));
      } catch (error) {
        if ((error as RankwireError).code !== 'TRUNCATED') return;
      }
    }
  }
}
