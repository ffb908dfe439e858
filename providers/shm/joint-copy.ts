import { isMainThread } from 'node:worker_threads';
import type { Transfer } from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { RankwireError } from '../../framework/errors';
import { copyMemory } from '../../framework/memory/bytes';
import { libc } from '../../framework/platform/libc';
import { clock } from '../../framework/progress/event-loop';
import { covers, type Allocation, type Keys } from './keys';
import type { PeerMemory, ShmRegion } from './peer-memory';
import { NOTE_NUMBERS, type RingWriter } from './ring';

/*
 * Both cores copy a long message. The getter offers the second half to the owner in a note, and copies the first. Then
 * whoever swaps the offer's serial number out of the ring's claim word copies the second, so a busy owner costs nothing.
 */
const [TAKEN_BACK, COPYING, COPIED, FAILED] = [0, -1, -2, -3];
/** The serial number of the note by which the owner says that it has finished. */
const FINISHED = 0;
/**
 * The places in a note. The target is an address or, for a source that is mapped, an offset into the getter's
 * allocation, which the last two locate in its heap.
 */
const [SERIAL, KEY_ID, SOURCE, TARGET, LENGTH, HEAP_OFFSET, ALLOCATION_LENGTH] = [0, 1, 2, 3, 4, 5, 6];
/** Below these, the notes take longer than they save. */
const [LEAST_MAPPED, LEAST_ATTACHED] = [256 * 1024, 32 * 1024];
/** The owner starts later, by about the time that this much takes. */
const HEAD_START = 8192;
const PAGE = 4096;
const CLOSING_WAIT_MS = 500;

/** What a stopped owner may still write when it continues. It must never be reused. */
const abandoned = new Set<Uint8Array | null>();
const note = new Float64Array(NOTE_NUMBERS);
const COPY_FAILED = new RankwireError('UNAVAILABLE', 'transport shm: the kernel did not copy from the peer');

export class JointCopy {
  private serial = 0;
  /** The get whose second half the owner is copying. */
  private waiting: Transfer | null = null;
  private firstHalfCopied = false;

  constructor(
    private readonly writer: RingWriter,
    private readonly peer: PeerMemory,
    private readonly keys: Keys,
    private readonly helped: Counter,
  ) {}

  /** False while the owner is still at work on the last one. */
  get(transfer: Transfer): boolean {
    'no inline';
    if (this.waiting !== null) return false;
    const { length } = transfer;
    const split = this.offer(transfer);
    let copied = this.copy(transfer, 0, split);
    if (split < length) {
      const state = Atomics.compareExchange(this.writer.claim, 0, this.serial, TAKEN_BACK);
      if (state === COPYING) {
        this.waiting = transfer;
        this.firstHalfCopied = copied;
        return true;
      }
      copied &&= state === this.serial ? this.copy(transfer, split, length - split) : state === COPIED;
    }
    transfer.complete(copied ? null : COPY_FAILED);
    return true;
  }

  onNote(numbers: Float64Array, peerClaim: Int32Array): void {
    if (numbers[SERIAL] !== FINISHED) return this.help(numbers, peerClaim);
    const { waiting } = this;
    const state = Atomics.load(this.writer.claim, 0);
    if (waiting === null || state === COPYING) return;
    this.waiting = null;
    waiting.complete(state === COPIED && this.firstHalfCopied ? null : COPY_FAILED);
  }

  close(): void {
    const { waiting } = this;
    if (waiting === null) return;
    this.waiting = null;
    const isWriting = () => Atomics.load(this.writer.claim, 0) === COPYING && !this.peer.process.hasEnded;
    for (const end = clock() + CLOSING_WAIT_MS; isWriting() && clock() < end;) libc.poll(null, 0, 1);
    if (isWriting()) abandoned.add(waiting.localBytes);
    waiting.complete(new RankwireError('PEER_LOST', 'transport shm: the peer went during a copy'));
  }

  /** Returns how much is left to this side. */
  private offer({ ownerWaits, remote, remoteOffset, localRegion: target, localAddress, length }: Transfer): number {
    'no inline';
    const { id, address, mapped } = remote as ShmRegion;
    if (!ownerWaits || length < (mapped ? LEAST_MAPPED : LEAST_ATTACHED) || !this.writer.hasCell()) return length;
    // A bounce buffer has no region.
    if (target === null) return length;
    // A worker's pages could go while the owner writes: `terminate()` frees them at any moment, and its process lives on.
    if (!mapped && !isMainThread) return length;
    // The kernel's copy is four times slower than a mapped one, so it would only hold that up.
    if (mapped && target.heapOffset < 0) return length;
    const split = ((length + HEAD_START) >> 1) & -PAGE;
    this.serial = (this.serial % 2 ** 30) + 1;
    note[SERIAL] = this.serial;
    note[KEY_ID] = id;
    note[SOURCE] = address + remoteOffset + split;
    note[TARGET] = localAddress + split - (mapped ? target.allocationAddress : 0);
    note[LENGTH] = length - split;
    note[HEAP_OFFSET] = target.heapOffset;
    note[ALLOCATION_LENGTH] = target.allocationLength;
    Atomics.store(this.writer.claim, 0, this.serial);
    this.writer.writeNote(note);
    return split;
  }

  private copy({ remote, remoteOffset, localAddress }: Transfer, start: number, length: number): boolean {
    return this.peer.read(localAddress + start, remote as ShmRegion, remoteOffset + start, length);
  }

  /** The owner's part. Wherever it gives up before its claim, the getter copies that half too. */
  private help(numbers: Float64Array, claim: Int32Array): void {
    'no inline';
    const serial = numbers[SERIAL];
    const source = numbers[SOURCE];
    const target = numbers[TARGET];
    const length = numbers[LENGTH];
    const region = this.keys.find(numbers[KEY_ID], source, length);
    if (region === null || Atomics.load(claim, 0) !== serial || !this.writer.hasCell()) return;
    const { process } = this.peer;
    if (region.heapOffset < 0) {
      if (process.isOpen) this.claim(claim, serial, () => process.write(source, target, length));
      return;
    }
    const heapOffset = numbers[HEAP_OFFSET];
    const allocation: Allocation = { heapOffset, allocationAddress: 0, allocationLength: numbers[ALLOCATION_LENGTH] };
    if (heapOffset < 0 || !covers(allocation, target, length)) return;
    this.peer.withMapping(allocation, (address) =>
      this.claim(claim, serial, () => {
        copyMemory(address + target, source, length);
        return true;
      }),
    );
  }

  private claim(claim: Int32Array, serial: number, copy: () => boolean): void {
    if (Atomics.compareExchange(claim, 0, serial, COPYING) !== serial) return;
    Atomics.store(claim, 0, copy() ? COPIED : FAILED);
    this.helped.value++;
    note[SERIAL] = FINISHED;
    this.writer.writeNote(note);
  }
}
