import { MemoryKind, type Payload } from '../../../framework/contracts/memory';
import type { Kernel } from '../../../framework/contracts/typerep';
import type { Placement } from '../../../framework/datatype';
import { bufferGone, reaches } from '../../../framework/memory/bytes';

/** Host data that is not contiguous. Each fragment is packed straight into, or out of, the transport's memory. */
export class StridedPayload implements Payload {
  readonly size: number;
  readonly kind = MemoryKind.UnregisteredHost;
  readonly bytes = null;
  readonly offset = 0;

  constructor(
    private readonly data: Uint8Array,
    private readonly placement: Placement,
    private readonly kernel: Kernel,
  ) {
    this.size = placement.size;
  }

  checkIntact(): void {
    if (!reaches(this.data, this.placement.end)) throw bufferGone();
  }

  read(position: number, into: Uint8Array, intoOffset: number, length: number): void {
    this.checkIntact();
    if (length > 0) this.kernel.pack(this.data, this.placement.origin, position, into, intoOffset, length);
  }

  write(position: number, from: Uint8Array, fromOffset: number, length: number): void {
    this.checkIntact();
    if (length > 0) this.kernel.unpack(this.data, this.placement.origin, position, from, fromOffset, length);
  }

  region(): null {
    return null;
  }

  finish(): void {}
}
