import type { Payload } from '../../framework/contracts/memory';
import { RankwireError } from '../../framework/errors';
import { NO_BYTES } from '../../framework/memory/bytes';
import { bufferGone } from '../../framework/memory/host-payload';
import type { Collective } from './collective';
import { INPUT, OUTPUT, SCRATCH, type Area, type Span } from './schedule';

const KEPT_BYTES = 16 * 2 ** 20;
const ALIGNMENT = 8;

/** Keeps one temporary buffer between a runtime's collectives: fresh pages cost more than the copies into them. */
export class Spare {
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

/** Gives a schedule's areas as contiguous host memory, staging data that is strided, on a device, or in the way. */
export class Workspace {
  private readonly areas: Uint8Array[] = [NO_BYTES, NO_BYTES, NO_BYTES];
  private readonly starts = [0, 0, 0];

  constructor(private readonly spare: Spare) {}

  open({ plan, input, output, reducer }: Collective<unknown>): void {
    let size = plan.schedule.scratchBytes;
    const stagesInput = input !== null && (input.bytes === null || clobbers(output, input, reducer !== null));
    if (input !== null) size = this.place(INPUT, input, stagesInput, size);
    if (output !== null) size = this.place(OUTPUT, output, output.bytes === null, size);
    if (size === 0) return;
    const temporary = (this.areas[SCRATCH] = this.spare.take(size));
    if (output?.bytes === null) this.areas[OUTPUT] = temporary;
    if (!stagesInput) return;
    this.areas[INPUT] = temporary;
    input.read(0, temporary, this.starts[INPUT], input.size);
  }

  /** Throws if the program has taken the memory away. */
  bytesOf(span: Span): Uint8Array {
    const bytes = this.areas[span.area];
    if (bytes.length < this.offsetOf(span) + span.length) throw bufferGone();
    return bytes;
  }

  offsetOf(span: Span): number {
    return this.starts[span.area] + span.offset;
  }

  deliver(output: Payload | null): void {
    if (output !== null && output.bytes === null) output.write(0, this.areas[OUTPUT], this.starts[OUTPUT], output.size);
  }

  close(): void {
    const { areas } = this;
    if (areas[SCRATCH] !== NO_BYTES) this.spare.giveBack(areas[SCRATCH]);
    areas[INPUT] = areas[OUTPUT] = areas[SCRATCH] = NO_BYTES;
  }

  /** Returns how many temporary bytes are needed now. */
  private place(area: Area, payload: Payload, staged: boolean, temporaryBytes: number): number {
    if (staged) return (this.starts[area] = Math.ceil(temporaryBytes / ALIGNMENT) * ALIGNMENT) + payload.size;
    this.areas[area] = payload.bytes!;
    this.starts[area] = payload.offset;
    return temporaryBytes;
  }
}

/** Whether writing `output` could change input that is yet to be read. Reductions work exactly in place. */
function clobbers(output: Payload | null, input: Payload, reduces: boolean): boolean {
  if (output === null || output.bytes === null) return false;
  const distance = output.bytes.byteOffset + output.offset - (input.bytes!.byteOffset + input.offset);
  if (distance >= input.size || -distance >= output.size || (reduces && distance === 0)) return false;
  return output.bytes.buffer === input.bytes!.buffer;
}
