import type { ProgressSource } from '../../../framework/contracts/progress';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import { BaseOperation } from '../../../framework/progress/operation';
import type { Progress } from '../../../framework/progress/progress';
import type { Move } from './workspace';

/** What may be copied before the event loop has a chance to turn. */
export const SLICE_BYTES = 2 ** 20;

/** Carries out part of a `copy` or `unstage` move. */
export function copyPart({ action, memory, operand }: Move, position: number, length: number): void {
  memory.checkIntact();
  if (action === 'copy') operand.read(position, memory.bytes!, memory.offset + position, length);
  else operand.write(position, memory.bytes!, memory.offset + position, length);
}

/** A local copy that goes one slice further in each round of progress. */
export class SlicedCopy extends BaseOperation implements ProgressSource {
  private position = 0;

  constructor(
    private readonly move: Move,
    private readonly driver: Progress,
  ) {
    super();
    driver.add(this);
  }

  progress(): number {
    if (this.settled) {
      this.driver.remove(this);
      return 0;
    }
    const { size } = this.move.memory;
    const length = Math.min(SLICE_BYTES, size - this.position);
    try {
      copyPart(this.move, this.position, length);
    } catch (thrown) {
      this.fail(asRankwireError(thrown, 'COMPONENT_FAILED', this.describe()));
    }
    this.position += length;
    if (this.position === size) this.succeed();
    return 1;
  }

  prepareToSleep(): number {
    return 0;
  }

  cancel(reason: RankwireError): void {
    this.fail(reason);
  }

  describe(): string {
    return 'collectives: a local copy';
  }
}
