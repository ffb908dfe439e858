import { isMainThread } from 'node:worker_threads';
import type { DirectReader } from '../../framework/contracts/transport';
import { AWAITED, COPIED, ID, LENGTH, SERIAL, SOURCE, TAKEN_BACK, TARGET, type JointCopy } from './joint-copy';
import type { PeerProcess } from './peer-process';

/**
 * Below this, a note takes longer than it saves. A worker thread never offers, since its pages could go while the owner
 * writes: `terminate()` frees them at any moment, and its process lives on.
 */
const LEAST_JOINT = isMainThread ? 32 * 1024 : Infinity;

/** Long messages in ordinary memory, which the kernel copies from one process to the other. */
export class CrossMemory implements DirectReader {
  /** The only memory that a peer's note may have this side copy. */
  private readonly lent = new Map<number, { address: number; length: number }>();
  /** Of a read whose second half is with the owner. 0 between reads. */
  private split = 0;
  private isFirstHalfCopied = false;

  constructor(
    readonly minimum: number,
    private readonly process: PeerProcess,
    private readonly joint: JointCopy,
    private readonly ownerHasClosed: () => boolean,
  ) {}

  lend(id: number, address: number, length: number): void {
    this.lent.set(id, { address, length });
  }

  reclaim(id: number): void {
    this.lent.delete(id);
  }

  read(id: number, source: number, into: Uint8Array, target: number, length: number): boolean | null {
    'no inline';
    const { process, joint } = this;
    if (this.split === 0) {
      if (!process.isOpen) return false;
      // An owner that has a loan of ours to read is too busy to help.
      const isAlone = length < LEAST_JOINT || this.lent.size > 0;
      this.split = isAlone ? length : joint.offer(into, id, source, target, length);
      this.isFirstHalfCopied = process.read(target, source, this.split);
    }
    const { split } = this;
    const state = split < length ? joint.collect(length - split) : COPIED;
    if (state === AWAITED) return null;
    this.split = 0;
    if (!this.isFirstHalfCopied) return false;
    const isCopied =
      state === TAKEN_BACK ? process.read(target + split, source + split, length - split) : state === COPIED;
    // An owner that has closed or ended may have reused its memory, or lost its pid to another process.
    return isCopied && !this.ownerHasClosed() && !process.hasEnded;
  }

  /** The owner's part. Wherever it gives up before its claim, the getter copies that half too. */
  help(note: Float64Array, claim: Int32Array): void {
    'no inline';
    const { process, joint } = this;
    const loan = this.lent.get(note[ID]);
    const source = note[SOURCE];
    const length = note[LENGTH];
    const isLent = loan !== undefined && source >= loan.address && source + length <= loan.address + loan.length;
    if (!isLent || !(length > 0) || !process.isOpen || !joint.claim(claim, note[SERIAL])) return;
    joint.finish(claim, !process.hasEnded && process.write(source, note[TARGET], length));
  }
}
