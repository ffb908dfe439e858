import { INPUT, OUTPUT, type Span } from '../../../framework/contracts/algorithms';
import type { Reducer } from '../../../framework/contracts/collectives';
import type { Payload } from '../../../framework/contracts/memory';
import { RankwireError } from '../../../framework/errors';
import { NO_BYTES } from '../../../framework/memory/bytes';
import { HostPayload, viewOf } from '../../../framework/memory/host-payload';
import type { Memory } from '../../../framework/memory/memory';
import { roundUp } from '../../../framework/platform/mapping';
import { ReducingPayload } from './reducing-payload';
import { WHOLE, type Step, type StepList, type Task } from './schedule';

const KEPT_BYTES = 16 * 2 ** 20;
const LONGEST_SHORT_MESSAGE = 64 * 1024;
const ALIGNMENT = 8;

/** Keeps one temporary buffer between a runtime's collectives: fresh pages cost more than the copies into them. */
export class SpareBuffer {
  private kept: Uint8Array = NO_BYTES;

  take(size: number): Uint8Array {
    const { kept } = this;
    if (kept.length < size) return allocate(size);
    this.kept = NO_BYTES;
    return kept;
  }

  giveBack(bytes: Uint8Array): void {
    if (bytes.length > this.kept.length && bytes.length <= KEPT_BYTES) this.kept = bytes;
  }
}

function allocate(size: number): Uint8Array {
  try {
    return new Uint8Array(new ArrayBuffer(size));
  } catch (cause) {
    const message = `collectives: no room for ${size} temporary bytes; pass the data in smaller parts`;
    throw new RankwireError('RESOURCE_EXHAUSTED', message, { cause });
  }
}

/** A step, with memory in place of its spans. */
export interface Move {
  /** `unstage` is a copy the other way, from `memory` into `operand`. */
  readonly action: Step['action'] | 'unstage' | 'receiveAny';
  readonly peer: number;
  readonly waits: boolean;
  /** A `HostPayload`, unless a device sends or receives it. */
  readonly memory: Payload;
  /** What a receive fills, the other side of a copy, or a task's input. */
  readonly operand: Payload;
  readonly task: Task | null;
  /** Exactly the bytes of a send or a plain receive, for the short way. Null if they are too many for it. */
  readonly array: Uint8Array | null;
}

/** Applies schedules to contiguous host memory, staging data that is strided, on a device, or in the way. */
export class Workspace {
  /** Scratch first, then the staged input, then the staged output. */
  private temporary: Uint8Array = NO_BYTES;

  constructor(
    private readonly memory: Memory,
    private readonly spare: SpareBuffer,
  ) {}

  /** With `lasts`, the moves have temporary memory of their own, and so can be run again. */
  open(
    schedule: StepList,
    input: Payload | null,
    output: Payload | null,
    reducer: Reducer | null,
    lasts = false,
  ): Move[] {
    'no inline';
    const stagesInput = input !== null && (input.bytes === null || clobbers(output, input, reducer !== null));
    const inputStart = roundUp(schedule.scratchBytes, ALIGNMENT);
    const outputStart = inputStart + (stagesInput ? roundUp(input.size, ALIGNMENT) : 0);
    const size = outputStart + (output?.bytes === null ? output.size : 0);
    const temporary = size === 0 ? NO_BYTES : lasts ? allocate(size) : (this.temporary = this.spare.take(size));

    const locate = ({ area, offset, length }: Span): HostPayload => {
      if (length === WHOLE) length = (area === OUTPUT ? output : input)?.size ?? 0;
      const data = area === OUTPUT ? output : area === INPUT && !stagesInput ? input : null;
      if (data?.bytes) return new HostPayload(this.memory, data.bytes, data.offset + offset, length);
      const start = area === OUTPUT ? outputStart : area === INPUT ? inputStart : 0;
      return new HostPayload(this.memory, temporary, start + offset, length);
    };
    const moves = schedule.steps.map(({ action, peer, waits, span, source, task }): Move => {
      const memory = locate(span);
      let operand: Payload = memory;
      if (action === 'copy' || action === 'task') operand = locate(source);
      if (action === 'combine') operand = new ReducingPayload(reducer!, peer < schedule.rank, memory, locate(source));
      const array = operand === memory && memory.size <= LONGEST_SHORT_MESSAGE ? viewOf(memory) : null;
      return { action, peer, waits, memory, operand, task, array };
    });
    if (stagesInput) moves.unshift(this.staging('copy', input, temporary, inputStart));
    if (size > outputStart) moves.push(this.staging('unstage', output!, temporary, outputStart));
    return moves;
  }

  close(collective: { moves: readonly Move[] | null }): void {
    if (this.temporary === NO_BYTES) return;
    this.spare.giveBack(this.temporary);
    this.temporary = NO_BYTES;
    collective.moves = null;
  }

  private staging(action: 'copy' | 'unstage', data: Payload, temporary: Uint8Array, start: number): Move {
    const memory = new HostPayload(this.memory, temporary, start, data.size);
    return { action, peer: -1, waits: true, memory, operand: data, task: null, array: null };
  }
}

/** Whether writing `output` could change input that is yet to be read. Reductions work exactly in place. */
function clobbers(output: Payload | null, input: Payload, reduces: boolean): boolean {
  if (output === null || output.bytes === null) return false;
  const distance = output.bytes.byteOffset + output.offset - (input.bytes!.byteOffset + input.offset);
  if (distance >= input.size || -distance >= output.size || (reduces && distance === 0)) return false;
  return output.bytes.buffer === input.bytes!.buffer;
}
