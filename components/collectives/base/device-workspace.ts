import { INPUT, OUTPUT, type Direct, type Span } from '../../../framework/contracts/algorithms';
import type { Payload } from '../../../framework/contracts/memory';
import type { Operation } from '../../../framework/contracts/progress';
import type { DevicePayload, DeviceReducer } from '../../../framework/contracts/typerep';
import { finishPayload } from '../../../framework/memory/host-payload';
import { roundUp } from '../../../framework/platform/mapping';
import { Latch } from '../../../framework/progress/latch';
import { deviceOperandsOf, type DeviceOperands } from './device-operands';
import type { Call } from './planner';
import type { Step, StepList, Task } from './schedule';
import type { Move } from './workspace';

/** As the driver aligns its allocations, for the fastest copies. */
const ALIGNMENT = 256;

const aligned = (bytes: number) => roundUp(bytes, ALIGNMENT);

/**
 * Applies schedules to device memory: messages go from device to device, and kernels reduce them. The messages are those
 * that host memory would give, so the ranks of a call may differ in where their data lies.
 */
export class DeviceWorkspace {
  private temporary: DevicePayload | null = null;
  /** What the latest copy or kernel wrote. The device's queue runs in order, so only that need be waited for. */
  private written: DevicePayload | null = null;

  constructor(
    private readonly minimum: number,
    private readonly nothing: Payload,
  ) {}

  /** For a call with some data on a device. `onHost` gives the moves that stage it through the host instead. */
  open(schedule: StepList, call: Call, input: Payload | null, output: Payload | null, onHost: () => Move[]): Move[] {
    const operands = call.bytes >= this.minimum ? deviceOperandsOf(input, output, call.reducer) : null;
    const [first] = schedule.steps;
    if (operands?.input && first?.task && 'direct' in first.task && first.task.direct.decline) {
      return [this.task({ direct: declining(first.task.direct) }, true)];
    }
    const moves = operands && schedule.steps.every(({ task }) => task === null) && this.apply(schedule, operands);
    if (moves) return moves;
    const before = this.wait((listener) => {
      input?.device?.prefetch();
      return input?.device?.deferUntilReady(listener) ?? false;
    });
    return [before, ...onHost(), this.wait((listener) => output?.device?.deferUntilIdle(listener) ?? false)];
  }

  close(): void {
    for (const payload of [this.written, this.temporary]) if (payload) finishPayload(payload, null);
    this.written = this.temporary = null;
  }

  /** Null if there is no room on the device. */
  private apply(schedule: StepList, operands: DeviceOperands): Move[] | null {
    const { input, output, device, stagesInput, stagesOutput } = operands;
    const isInPlace = !stagesInput && !stagesOutput && input?.device.address === output?.device.address;
    const areaOf = ({ area }: Span) => (isInPlace && area === INPUT ? OUTPUT : area);
    const isOntoItself = ({ span, source }: Step) => areaOf(span) === areaOf(source) && span.offset === source.offset;
    // A message cannot be reduced as it arrives, so one that would land on its other operand lands beside it.
    const relayBytesOf = (step: Step) =>
      step.action === 'sendCopy' || (step.action === 'combine' && isOntoItself(step)) ? aligned(step.span.length) : 0;

    // The temporary buffer holds scratch, the staged input, the staged output, and the relays of one round.
    const rounds = roundsOf(schedule.steps.filter((step) => step.action !== 'copy' || !isOntoItself(step)));
    const inputStart = aligned(schedule.scratchBytes);
    const outputStart = inputStart + (stagesInput ? aligned(input!.size) : 0);
    const relayStart = outputStart + (stagesOutput ? aligned(output!.size) : 0);
    const relayBytes = rounds.map((round) => round.reduce((sum, step) => sum + relayBytesOf(step), 0));
    const size = relayStart + Math.max(0, ...relayBytes);
    if (size > 0) this.temporary = device.temporary(size);
    if (size > 0 && this.temporary === null) return null;

    const temporary = (start: number, length: number) => this.temporary!.device.slice(start, length);
    const ownInput = stagesInput ? temporary(inputStart, input!.size) : input;
    const ownOutput = stagesOutput ? temporary(outputStart, output!.size) : output;
    const locate = ({ area, offset, length }: Span) => {
      const whole = area === INPUT ? ownInput : area === OUTPUT ? ownOutput : this.temporary;
      return (whole?.device ?? device).slice(offset, length);
    };

    const moves = stagesInput ? [this.copy(ownInput!, input!)] : [];
    for (const round of rounds) {
      const reductions: Move[] = [];
      let relayEnd = relayStart;
      for (const step of round) {
        const { action, peer, span } = step;
        const [target, source] = [locate(span), locate(step.source)];
        const message = relayBytesOf(step) > 0 ? temporary(relayEnd, span.length) : target;
        relayEnd += relayBytesOf(step);
        if (action === 'copy') moves.push(this.copy(target, source));
        else if (action === 'send') moves.push(transfer('send', peer, message));
        else if (action === 'sendCopy') moves.push(this.copy(message, target), transfer('send', peer, message));
        else moves.push(transfer('receive', peer, message));
        const [left, right] = peer < schedule.rank ? [message, source] : [source, message];
        if (action === 'combine') reductions.push(this.reduce(operands.reducer!, target, left, right));
      }
      const endOfRound = this.wait(() => false);
      moves.push(endOfRound, ...reductions);
    }
    if (stagesOutput) moves.push(this.copy(output!, ownOutput!));
    const drain = this.wait((listener) => this.written?.device.deferUntilIdle(listener) ?? false);
    return [...moves, drain, this.task({ run: () => this.written?.checkIntact() }, true)];
  }

  /** At least one of the two is contiguous. */
  private copy(target: DevicePayload, source: DevicePayload): Move {
    const packing = target.device.address !== null;
    const [laidOut, flat] = packing ? [source, target] : [target, source];
    const run = () => {
      flat.checkIntact();
      if (flat.size === 0) return;
      this.written = laidOut;
      laidOut.device.copyOnDevice(packing, 0, flat.size, flat.device.address!);
    };
    return this.task({ run }, false);
  }

  private reduce(reducer: DeviceReducer, target: DevicePayload, left: DevicePayload, right: DevicePayload): Move {
    const run = () => {
      for (const operand of [left, right]) operand.checkIntact();
      if (target.size === 0) return;
      this.written = target;
      target.device.reduce(reducer, left.device.address!, right.device.address!);
    };
    return this.task({ run }, false);
  }

  /** Waits for the earlier moves, and then for `defer` to call back, unless it returns false. */
  private wait(defer: (listener: () => void) => boolean): Move {
    const run = (): Operation | undefined => {
      const latch = new Latch('the wait for a device');
      return defer(() => latch.succeed()) ? latch : undefined;
    };
    return this.task({ run }, true);
  }

  private task(task: Task, waits: boolean): Move {
    return { action: 'task', peer: -1, waits, memory: this.nothing, operand: this.nothing, task, array: null };
  }
}

function roundsOf(steps: readonly Step[]): Step[][] {
  const rounds: Step[][] = [];
  for (const step of steps) {
    if (step.waits || rounds.length === 0) rounds.push([]);
    rounds.at(-1)!.push(step);
  }
  return rounds;
}

function transfer(action: 'send' | 'receive', peer: number, data: Payload): Move {
  return { action, peer, waits: false, memory: data, operand: data, task: null, array: null };
}

function declining({ decline, wait }: Direct): Direct {
  return { start: (_input, _output, stamp) => decline!(stamp), wait };
}
