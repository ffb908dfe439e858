import type { Transfer } from '../../framework/contracts/transport';
import { RankwireError } from '../../framework/errors';
import { copyMemory } from '../../framework/memory/bytes';
import { ALLOCATION_LENGTH, AWAITED, FINISHED, HEAP_OFFSET, ID, LENGTH, SERIAL, SOURCE } from './joint-copy';
import { TAKEN_BACK, TARGET, type JointCopy } from './joint-copy';
import { covers, type Allocation, type Keys } from './keys';
import type { PeerMemory, ShmRegion } from './peer-memory';

/** Below this, a note takes longer than it saves. */
const LEAST_JOINT = 256 * 1024;

/** Gets from a peer's `runtime.alloc` memory, through a mapping of it. */
export class MappedGet {
  /** The get whose second half the owner is copying. */
  private waiting: Transfer | null = null;

  constructor(
    private readonly joint: JointCopy,
    private readonly peer: PeerMemory,
    private readonly keys: Keys,
  ) {}

  /** False while the owner is still at work on the last one. */
  get(transfer: Transfer): boolean {
    'no inline';
    if (this.waiting !== null) return false;
    const { remote, remoteOffset, localAddress, length } = transfer;
    const source = (remote as ShmRegion).mappedAt + remoteOffset;
    const split = this.offer(transfer);
    copyMemory(localAddress, source, split);
    const state = split < length ? this.joint.collect(length - split) : null;
    if (state === TAKEN_BACK) copyMemory(localAddress + split, source + split, length - split);
    if (state === AWAITED) this.waiting = transfer;
    else transfer.complete(null);
    return true;
  }

  onNote(note: Float64Array, claim: Int32Array): void {
    if (note[SERIAL] !== FINISHED) this.help(note, claim);
    else if (this.waiting !== null && this.joint.collect(0) !== AWAITED) this.endWait(null);
  }

  /** Only after the joint copy's own `close`. */
  close(): void {
    if (this.waiting !== null)
      this.endWait(new RankwireError('PEER_LOST', 'transport shm: the peer went during a copy'));
  }

  private endWait(error: RankwireError | null): void {
    const transfer = this.waiting!;
    this.waiting = null;
    transfer.complete(error);
  }

  private offer({ ownerWaits, remote, remoteOffset, localRegion, localBytes, localAddress, length }: Transfer): number {
    // The owner could reach ordinary memory only by the kernel's copy, which is four times slower than a mapped one.
    if (!ownerWaits || length < LEAST_JOINT || localRegion === null || localRegion.heapOffset < 0) return length;
    const { id, address } = remote as ShmRegion;
    const { heapOffset, allocationAddress, allocationLength } = localRegion;
    const target = localAddress - allocationAddress;
    return this.joint.offer(localBytes!, id, address + remoteOffset, target, length, heapOffset, allocationLength);
  }

  /** The owner's part. Wherever it gives up before its claim, the getter copies that half too. */
  private help(note: Float64Array, claim: Int32Array): void {
    'no inline';
    const serial = note[SERIAL];
    const source = note[SOURCE];
    const target = note[TARGET];
    const length = note[LENGTH];
    const heapOffset = note[HEAP_OFFSET];
    const allocation: Allocation = { heapOffset, allocationAddress: 0, allocationLength: note[ALLOCATION_LENGTH] };
    if (Atomics.load(claim, 0) !== serial) return;
    if (!this.keys.holds(note[ID], source, length) || !covers(allocation, target, length)) return;
    this.peer.withMapping(allocation, (address) => {
      if (!this.joint.claim(claim, serial)) return;
      copyMemory(address + target, source, length);
      this.joint.finish(claim, true);
    });
  }
}
