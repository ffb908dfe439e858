import type { Operands } from '../../../framework/contracts/collectives';
import { ANY_SOURCE, ANY_TAG, type MessageContext } from '../../../framework/contracts/messaging';
import type { Group } from '../../../framework/contracts/peers';
import type { Steps } from '../../../framework/contracts/progress';
import { RankwireError } from '../../../framework/errors';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { finishPayload, HostPayload } from '../../../framework/memory/host-payload';
import { Procedure, waitFor } from '../../../framework/progress/procedure';
import { Queue } from '../../../framework/queue';
import { loosen } from '../../../framework/shapes';
import { Collective, type CollectiveOwner } from './collective';
import type { DirectRun } from './direct-run';
import { Executor, type ExecutorOwner } from './executor';
import { MatchCheck, type MatchCheckOwner } from './match-check';
import { ESTABLISHED_AT, type Call, type Planner } from './planner';
import type { Resources } from './resources';
import { Revocation } from './revocation';
import { RunAhead } from './run-ahead';
import { mismatch } from './signature';
import type { Watched } from './watch';

/** A collective that has waited this long checks that the other ranks are in the same one. */
const MATCH_CHECK_AFTER_MS = 100;

/** Runs a group's collectives in the order called, and sees that a failure ends them on every member. */
export class Sequence implements CollectiveOwner, ExecutorOwner, MatchCheckOwner, Watched {
  /** Nothing is pending, has failed or is to be checked, so a call may take the short way. */
  isClear = false;
  readonly calls: MatchCheck;
  private running: Collective<unknown> | null = null;
  private readonly waiting = new Queue<Collective<unknown>>();
  private resuming = false;
  private isHeld = false;
  private isWatched = false;
  /** The collective that was running at the last review, and when its match is to be checked. */
  private reviewed = -1;
  private checkAt = Infinity;
  private ahead: RunAhead | null = null;
  private discarding: Procedure<void> | null = null;
  private readonly context: MessageContext;
  private readonly executor: Executor;
  private readonly revocation: Revocation;

  constructor(
    readonly group: Group,
    private readonly planner: Planner,
    private readonly resources: Resources,
  ) {
    this.context = resources.messaging.contextOf(group, 'internal');
    this.executor = new Executor(group, this.context, planner, resources, this);
    this.calls = MatchCheck.of(group.namespace, group.name);
    this.revocation = Revocation.of(group.namespace, group.name);
    loosen(this);
    loosen(this.executor);
    this.calls.owner = this;
    this.revocation.onChange = () => this.onRevoked();
    this.resume();
  }

  submit<T>(collective: Collective<T>): Collective<T> {
    'no inline';
    collective.index = this.calls.record(collective.call.signature);
    if (this.running === null && this.waiting.length === 0 && !this.isHeld) this.begin(collective);
    else this.waiting.push(collective);
    // Those before it have all run ahead, so this one may too.
    if (this.ahead?.count === this.waiting.length && this.revocation.error === null) this.ahead.take(collective, false);
    if (this.calls.queries.length > 0) this.onQuery();
    this.resume();
    return collective;
  }

  /** While the short way polls for its call, any that is started meanwhile must wait. `release` or `adopt` follows. */
  hold(): void {
    this.isHeld = true;
    this.isClear = false;
  }

  release(): void {
    this.isHeld = false;
    if (this.waiting.length > 0) this.begin(this.waiting.shift()!);
    this.resume();
  }

  /** Takes over a call that the short way has begun. Its operands are wanted only if it can be declined. */
  adopt(call: Call, index: number, run: DirectRun, operands?: Operands): Collective {
    const collective = new Collective(this, call, operands?.input ?? null, operands?.output ?? null);
    collective.index = index;
    collective.moves = [];
    this.isHeld = false;
    this.begin(collective);
    this.executor.follow(run);
    this.resume();
    return collective;
  }

  resume(): void {
    'no inline';
    // Settling a collective runs its listener, which may submit the next.
    if (this.resuming) return;
    this.resuming = true;
    this.isClear = false;
    while (this.running !== null && this.executor.advance(this.running)) {
      const collective = this.running;
      const { error } = this.executor;
      this.executor.reset(collective);
      this.running = null;
      if (this.ahead?.retire(collective)) this.ahead = null;
      if (this.waiting.length > 0) this.begin(this.waiting.shift()!);
      if (!collective.settled) this.settle(collective, error);
    }
    this.resuming = false;
    if (this.running !== null && !this.isWatched) this.startWatching();
    if (this.revocation.error !== null) this.discardIfDue();
    else this.isClear = this.running === null && !this.isHeld && this.calls.queries.length === 0;
  }

  poll(): boolean {
    return this.executor.direct !== null && this.executor.direct.poll();
  }

  review(now: number, beforeSleep: boolean): number | null {
    const { running } = this;
    this.isWatched = running !== null;
    if (running === null) return null;
    if (running.index !== this.reviewed) {
      this.reviewed = running.index;
      this.checkAt = now + MATCH_CHECK_AFTER_MS;
    } else if (now >= this.checkAt) {
      this.checkAt = Infinity;
      this.calls.ask(running.index);
      if (this.startRunningAhead(running)) return 0;
    }
    return Math.min(this.checkAt - now, (beforeSleep ? this.executor.direct?.prepareToSleep() : null) ?? Infinity);
  }

  onQuery(): void {
    // The rank that failed first may have died before it had told the one that is still waiting.
    if (this.revocation.error !== null) this.revocation.tellAll(this.group, this.resources.progress);
    this.calls.answer((index, rank) => this.revokeFrom(index, mismatch(rank, this.group.rank)));
    this.resume();
  }

  onFault(error: RankwireError): void {
    this.abandon(this.running!, error);
  }

  abandon(collective: Collective<unknown>, reason: RankwireError): void {
    const { resuming } = this;
    this.resuming = true;
    if (collective === this.running) this.executor.stop(reason);
    this.revokeFrom(collective.index, reason);
    if (collective !== this.running) this.settle(collective, reason);
    this.resuming = resuming;
    this.resume();
  }

  abandonNext(reason: RankwireError): void {
    this.revokeFrom(this.calls.record(0), reason);
  }

  /** Fails the collective of that index and all later ones, on every member. Returns `reason`. */
  revokeFrom(index: number, reason: RankwireError): RankwireError {
    const { revocation, resuming } = this;
    if (index >= revocation.index) return reason;
    // Nothing settles until the other ranks have been told.
    this.resuming = true;
    revocation.revoke(index, reason);
    revocation.tellAll(this.group, this.resources.progress);
    this.resuming = resuming;
    this.resume();
    return reason;
  }

  /** The other members hear of it only if that fails a collective that they may be in. */
  close(reason: RankwireError): void {
    if (this.running !== null) this.abandon(this.running, reason);
    else this.revocation.revoke(this.calls.called, reason);
  }

  private startRunningAhead(running: Collective<unknown>): boolean {
    const { group, executor } = this;
    const wait = executor.direct?.wait;
    if (this.ahead !== null || !wait?.hasTakenInput || !RunAhead.suits(group, running)) return false;
    this.ahead = new RunAhead(group, group.peerAt(wait.awaited), this.resources);
    for (const collective of [running, ...this.waiting]) {
      if (!this.ahead.take(collective, collective === running)) break;
    }
    return true;
  }

  private startWatching(): void {
    this.isWatched = true;
    this.resources.watch.add(this);
  }

  private begin(collective: Collective<unknown>): void {
    this.running = collective;
    if (collective.index === ESTABLISHED_AT) this.planner.establish();
    if (collective.index < this.revocation.index) return;
    const { code, message } = this.revocation.error!;
    const inherited = code === 'TIMEOUT' ? 'ABORTED' : code;
    this.executor.stop(new RankwireError(inherited, `this communicator's collectives have failed: ${message}`));
  }

  private onRevoked(): void {
    const { index, error } = this.revocation;
    this.isClear = false;
    if (this.running !== null && this.running.index >= index) this.executor.stop(error!);
    this.resume();
  }

  private settle(collective: Collective<unknown>, failure: RankwireError | null): void {
    const { input, output, call } = collective;
    // The rank that failed first tells everyone, but may die before it has.
    if (failure !== null) this.revocation.tell(this.group, call.plan?.schedule.steps.map(({ peer }) => peer) ?? []);
    if (input !== null) failure = finishPayload(input, failure);
    if (output !== null && output !== input) failure = finishPayload(output, failure);
    if (failure === null) collective.succeed(collective.result);
    else collective.fail(failure);
  }

  /** Once no collective here can succeed, what arrives is thrown away: it holds credit that other groups need. */
  private discardIfDue(): void {
    if (this.isHeld || this.context.isFreed) return;
    if ((this.running?.index ?? this.calls.called) < this.revocation.index) return;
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
