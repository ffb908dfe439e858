import type { MemoryRegion, Payload } from '../../../framework/contracts/memory';
import { asRankwireError, type RankwireError } from '../../../framework/errors';
import type { DeviceLayout } from './device-layout';
import type { Borrower, Stage, StagePool } from './device-stage';

/** Data on a device, contiguous or not. What is written may stay in a stage until `finish`. */
export class DevicePayload implements Payload, Borrower {
  readonly size: number;
  readonly kind: number;
  readonly bytes = null;
  readonly offset = 0;
  private stage: Stage | null = null;
  private exposed: MemoryRegion | null = null;
  private failure: RankwireError | null = null;

  constructor(
    readonly layout: DeviceLayout,
    private readonly stages: StagePool,
  ) {
    this.size = layout.placement.size;
    this.kind = layout.allocation.kind;
  }

  checkIntact(): void {
    if (this.failure !== null) throw this.failure;
    this.layout.checkIntact();
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    this.checkIntact();
    if (length > 0) (this.stage ??= this.stages.lend(this)).read(this.layout, position, into, intoOffset, length);
  }

  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.checkIntact();
    if (length > 0) (this.stage ??= this.stages.lend(this)).write(this.layout, position, from, fromOffset, length);
  }

  region(): MemoryRegion | null {
    const { layout } = this;
    if (!layout.placement.contiguous) return null;
    this.returnStage();
    this.checkIntact();
    return (this.exposed ??= layout.allocation.expose(layout.addressAt(0), this.size));
  }

  finish(): void {
    this.returnStage();
    if (this.exposed !== null) this.layout.allocation.exposures--;
    this.exposed = null;
    if (this.failure !== null) throw this.failure;
  }

  /** Another operation may be the caller, so a failure is kept for this one's next step. */
  returnStage(): void {
    const { stage, layout } = this;
    if (stage === null) return;
    this.stage = null;
    try {
      stage.settle(layout);
    } catch (error) {
      this.failure ??= asRankwireError(error, 'COMPONENT_FAILED', `accelerator ${layout.allocation.accelerator.name}`);
    }
    this.stages.takeBack(this, stage);
  }
}
