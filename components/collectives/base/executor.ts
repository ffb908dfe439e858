import type { Direct, DirectWait, Messenger } from '../../../framework/contracts/algorithms';
import { DONE, isReduction } from '../../../framework/contracts/collectives';
import { ANY_TAG, Spin, type MessageContext, type Status } from '../../../framework/contracts/messaging';
import type { Group } from '../../../framework/contracts/peers';
import type { Operation, OperationListener } from '../../../framework/contracts/progress';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { BYTE } from '../../../framework/memory/elements';
import { HostPayload, viewOf } from '../../../framework/memory/host-payload';
import { MAX_VIEW_BYTES } from '../../../framework/platform/mapping';
import type { Collective } from './collective';
import type { DeviceWorkspace } from './device-workspace';
import { DirectRun } from './direct-run';
import type { GroupView } from './group';
import type { Planner } from './planner';
import type { Resources } from './resources';
import type { StepList, Task } from './schedule';
import { mismatch } from './signature';
import { copyPart, SLICE_BYTES, SlicedCopy } from './sliced-copy';
import { Workspace, type Move } from './workspace';

/** A small integer, unlike `Infinity`, so that the field keeps its representation. */
const PAST_ALL_MOVES = 2 ** 30;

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
  /** The direct call among the transfers, which has to be polled. */
  direct: DirectRun | null = null;
  private signature = 0;
  private isSettingUp = false;
  /** A rank has declined the direct algorithm, so the call starts again by messages. */
  private isDeclined = false;
  private script: Generator<void, void> | null = null;
  private nextMove = 0;
  /** The transfers under way, each beside its move. */
  private readonly transfers: Operation<unknown>[] = [];
  private readonly transferMoves: (Move | null)[] = [];
  /** The one among the transfers that no later move may overtake. */
  private slicedCopy: SlicedCopy | null = null;
  /** What this call of `advance` has copied. */
  private copiedBytes = 0;
  private readonly workspace: Workspace;
  private deviceWorkspace: DeviceWorkspace | null = null;

  constructor(
    private readonly group: Group,
    private readonly context: MessageContext,
    private readonly planner: Planner,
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
        this.signature = collective.call.signature;
        const moves = (collective.moves ??= this.open(collective));
        while (this.error === null && (this.script !== null || this.nextMove < moves.length)) {
          const mustWait = this.script !== null || moves[this.nextMove].waits || this.slicedCopy !== null;
          if (mustWait && this.transfers.length > 0) return false;
          if (this.script === null) {
            const move = moves[this.nextMove++];
            if (move.task !== null) this.startTask(move.task, move, collective);
            else this.perform(move, this.nextMove === moves.length || moves[this.nextMove].waits);
          } else if (this.script.next().done) this.script = null;
        }
        if (this.transfers.length > 0 || this.error !== null) break;
        const { isDeclined } = this;
        if (this.isSettingUp) this.planner.reconsider();
        else if (!isDeclined && !collective.proceed()) break;
        this.reset(collective);
        collective.moves = isDeclined ? this.movesOf(this.planner.scheduleOf(collective.call), collective) : null;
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
    this.script?.return();
    this.script = null;
    this.workspace.close(collective);
    this.deviceWorkspace?.close();
    this.isSettingUp = this.isDeclined = false;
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
    if (transfer === this.direct) this.endDirect(this.direct.wait);
    this.check(transfer, move);
    this.owner.resume();
  }

  follow(run: DirectRun): void {
    this.direct = run;
    this.track(run, null);
  }

  private endDirect({ isDeclined = false }: DirectWait): void {
    this.direct = null;
    this.isDeclined = isDeclined;
    // The remaining moves would unstage a result that is not there.
    if (isDeclined) this.nextMove = PAST_ALL_MOVES;
  }

  private open(collective: Collective<unknown>): Move[] {
    const { schedule, isSetUp } = this.planner.planOf(collective.call);
    this.isSettingUp = isSetUp;
    return isSetUp ? this.workspace.open(schedule, null, null, null) : this.movesOf(schedule, collective);
  }

  private movesOf(schedule: StepList, { call, input, output, isRepeated }: Collective<unknown>): Move[] {
    const onHost = () => this.workspace.open(schedule, input, output, call.reducer, isRepeated);
    if (!input?.device && !output?.device) return onHost();
    return (this.deviceWorkspace ??= this.resources.openDeviceWorkspace()).open(schedule, call, input, output, onHost);
  }

  private startTask(task: Task, { operand, memory }: Move, { call, index }: Collective<unknown>): void {
    const [input, output] = [operand as HostPayload, memory as HostPayload];
    input.checkIntact();
    output.checkIntact();
    if ('run' in task) this.track(task.run() ?? DONE, null);
    else if ('script' in task) this.script = task.script(this.messenger(), viewOf(input), viewOf(output));
    else if ('direct' in task) this.startDirect(task.direct, viewOf(input), viewOf(output), call.signature ^ index);
    else {
      const { kind, operands } = task;
      const data = { input: operands.input ? input : null, output: operands.output ? output : null };
      const reducer = (isReduction(kind) && call.reducer) || undefined;
      const subgroup = this.resources.of((task.group as GroupView).group);
      this.track(subgroup.start(kind, { ...operands, ...data, reducer }, call.signature), null);
    }
  }

  private startDirect({ start, wait }: Direct, input: Uint8Array, output: Uint8Array, stamp: number): void {
    const rest = start(input, output, stamp);
    const arrays = [input, output].filter(({ length }) => length > 0);
    if (rest !== null) this.follow(new DirectRun(this.group, wait, rest, arrays));
    else this.endDirect(wait);
  }

  private messenger(): Messenger {
    const payloadOf = (bytes: Uint8Array) => new HostPayload(this.resources.memory, bytes, 0, bytes.length);
    const moveOf = (action: Move['action'], peer: number, bytes: Uint8Array, source = bytes): Move => {
      const array = action === 'copy' ? null : bytes;
      return { action, peer, waits: false, memory: payloadOf(bytes), operand: payloadOf(source), task: null, array };
    };
    return {
      send: (to, bytes) => this.perform(moveOf('send', to, bytes), false),
      receive: (from, into) => this.perform(moveOf('receive', from, into), false),
      copy: (into, from) => this.perform(moveOf('copy', -1, into, from), false),
      receiveAny: (from) => {
        const receive = this.context.receiveMessage(from, ANY_TAG, MAX_VIEW_BYTES);
        this.track(receive, moveOf('receiveAny', from, NO_BYTES));
        return () => receive.result.data;
      },
    };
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
    if (this.transfers.length > 0 || memory.size > (array ?? inbox).length || operand.device) return false;
    const status = this.context.receiveShort(peer | 0, ANY_TAG, array ?? inbox, BYTE, memory.size | 0, spin);
    if (status === null) return false;
    if (!this.matches(status, move)) this.owner.onFault(mismatch(peer, this.group.rank));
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
      this.track(this.slicedCopy, null);
    }
  }

  private send(move: Move): void {
    'no inline';
    const { context, resources, signature } = this;
    const { action, peer, memory, array } = move;
    const { bytes, offset, size } = memory;
    resources.messagesSent.value++;
    resources.bytesSent.value += size;
    if (array !== null && context.sendShort(peer | 0, signature, array, BYTE, size | 0)) return;
    if (bytes === null) return this.track(context.send(peer, signature, memory), null);
    if (context.sendNow(peer, signature, bytes, offset, size)) return;
    const copy = action === 'sendCopy' && new Uint8Array(bytes.subarray(offset, offset + size));
    this.track(context.send(peer, signature, copy ? new HostPayload(resources.memory, copy, 0, size) : memory), null);
  }

  /** `move` is null for a transfer that has no status to check. */
  private track(transfer: Operation<unknown>, move: Move | null): void {
    if (transfer.settled) return this.check(transfer, move);
    transfer.listener = this;
    this.transfers.push(transfer);
    this.transferMoves.push(move);
    if (this.error !== null) transfer.cancel(this.error);
  }

  private check({ error, result }: Operation<unknown>, move: Move | null): void {
    if (this.error !== null) return;
    if (move !== null && (error === null ? !this.matches(result as Status, move) : error.code === 'TRUNCATED'))
      this.owner.onFault(mismatch(move.peer, this.group.rank));
    else if (error !== null) this.owner.onFault(error);
  }

  private matches({ tag, bytes }: Status, { action, memory }: Move): boolean {
    return tag === this.signature && (bytes === memory.size || action === 'receiveAny');
  }
}
