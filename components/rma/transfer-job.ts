import type { MemoryRegion } from '../../framework/contracts/memory';
import type { MrCacheEntry } from '../../framework/contracts/mrcache';
import type { Attachment, RmaRequest } from '../../framework/contracts/rma';
import type { Registration, RemoteRegion, Transfer } from '../../framework/contracts/transport';
import { asRankwireError, RankwireError } from '../../framework/errors';
import { pastAlignment, toAlignment } from '../../framework/memory/alignment';
import { canShrink, type BounceBuffer, type Rules, type Way } from './domain';
import { BYTES_PER_TURN, type Job, type Outcome, type WorkQueue } from './work-queue';

/** One put or get as the transport sees it. */
class Piece implements Transfer {
  readonly remote: RemoteRegion;
  readonly ownerWaits: boolean;
  localAddress = 0;
  localBytes: Uint8Array | null = null;
  localOffset = 0;
  localRegion: MemoryRegion | null = null;
  registration: Registration | null = null;
  buffer: BounceBuffer | null = null;
  completed = false;
  next: Piece | null = null;

  /** A widened get covers more than the `size` bytes that are wanted, which start `skip` bytes into it. */
  constructor(
    private readonly job: TransferJob,
    readonly remoteOffset: number,
    readonly length: number,
    readonly position: number,
    readonly skip: number,
    readonly size: number,
  ) {
    this.remote = job.attachment.remote;
    this.ownerWaits = job.request.ownerWaits === true;
  }

  complete(error: RankwireError | null): void {
    this.job.onComplete(this, error);
  }
}

/** Chooses a request's way, cuts it into pieces that the transport accepts, and retires them in order. */
export class TransferJob implements Job {
  private readonly rules: Rules;
  private way: Way | null = null;
  /** The local memory, if the transport accesses it in place. */
  private region: MemoryRegion | null = null;
  private entry: MrCacheEntry<Registration> | null = null;
  private prepared = 0;
  private unposted: Piece | null = null;
  private first: Piece | null = null;
  private last: Piece | null = null;
  private posting = true;
  private error: RankwireError | null = null;

  constructor(
    private readonly queue: WorkQueue,
    readonly attachment: Attachment,
    readonly request: RmaRequest,
  ) {
    this.rules = request.direction === 'put' ? queue.domain.put : queue.domain.get;
  }

  advance(): Outcome {
    'no inline';
    if (this.way === null && this.request.payload.device?.isReady() === false) return 'full';
    if (this.way === null && !this.request.start()) return 'posted';
    try {
      if (this.way === null) this.rules.counts[(this.way = this.chooseWay())].value++;
      const outcome = this.way === 'mapped' ? this.copy() : this.postPieces();
      if (outcome !== 'posted') return outcome;
      if (this.attachment.remote.ownerHasClosed?.()) {
        throw new RankwireError('PEER_LOST', `${this.queue.peer.label} closed during a ${this.request.direction}`);
      }
    } catch (thrown) {
      const place = `transport ${this.queue.peer.transport.name} failed to ${this.request.direction}`;
      this.error ??= asRankwireError(thrown, 'TRANSFER_FAILED', place);
    }
    this.stopPosting();
    return 'posted';
  }

  abort(error: RankwireError): void {
    this.error ??= error;
    this.stopPosting();
  }

  onComplete(piece: Piece, error: RankwireError | null): void {
    'no inline';
    if (error) this.error ??= this.queue.peer.lost ?? error;
    piece.completed = true;
    this.queue.depth++;
    for (; this.first?.completed; this.first = this.first.next) this.retire(this.first);
    if (this.first === null && !this.posting) this.finish();
    this.queue.depth--;
  }

  private chooseWay(): Way {
    'no inline';
    const { payload, position, offset, length, ownerWaits } = this.request;
    const { threshold, alignment, localAccess } = this.rules;
    const { domain } = this.queue;
    const onHost = payload.bytes !== null;
    // The transport's own get can have a waiting owner share the copy.
    if (length <= threshold && this.attachment.remote.mapped && !(onHost && ownerWaits)) return 'mapped';
    // At or below the threshold the CPU may read the buffer, which rules device memory out.
    if (onHost ? length > threshold && length - threshold <= domain.params.bounceLimit : length <= threshold) {
      return 'bounced';
    }
    const whole = payload.region();
    if (whole === null || canShrink(whole)) return 'bounced';
    const address = whole.address + position;
    const remoteAddress = this.attachment.address + offset;
    if (pastAlignment(address, alignment) !== pastAlignment(remoteAddress, alignment)) return 'bounced';
    if (length < toAlignment(address, alignment) + alignment) return 'bounced';
    const region = length === whole.length ? whole : { ...whole, address, length };
    if (length > threshold && (this.entry = domain.acquire(region, localAccess)) === null) return 'bounced';
    this.region = region;
    return length > threshold ? 'registered' : 'unregistered';
  }

  private copy(): Outcome {
    const { direction, payload, position, offset, length } = this.request;
    const { prepared } = this;
    const size = Math.min(length - prepared, BYTES_PER_TURN);
    const mapped = this.attachment.remote.mapped!;
    if (direction === 'put') payload.read(position + prepared, mapped, offset + prepared, size);
    else payload.write(position + prepared, mapped, offset + prepared, size);
    this.queue.bytesMoved += size;
    return (this.prepared += size) === length ? 'posted' : 'paused';
  }

  private postPieces(): Outcome {
    const { request, queue } = this;
    while (this.error === null && (this.unposted !== null || this.prepared < request.length)) {
      if (this.unposted === null && queue.bytesMoved >= BYTES_PER_TURN) return 'paused';
      const piece = (this.unposted ??= this.prepare());
      if (piece === null) return 'starved';
      if (piece.buffer === null) request.payload.checkIntact();
      if (!this.post(piece)) return 'full';
      queue.bytesMoved += piece.size;
    }
    return 'posted';
  }

  private post(piece: Piece): boolean {
    'no inline';
    const { endpoint } = this.queue.peer;
    if (!(this.request.direction === 'put' ? endpoint.put!(piece) : endpoint.get!(piece))) return false;
    this.unposted = null;
    return true;
  }

  private prepare(): Piece | null {
    'no inline';
    const { alignment, limit } = this.rules;
    const position = this.request.position + this.prepared;
    const offset = this.request.offset + this.prepared;
    const left = this.request.length - this.prepared;
    const skip = pastAlignment(this.attachment.address + offset, alignment);
    let piece: Piece | null;
    if (this.region !== null && skip === 0 && left >= alignment) {
      const length = Math.min(left - pastAlignment(left, alignment), limit);
      piece = new Piece(this, offset, length, position, 0, length);
      piece.localAddress = this.region.address + this.prepared;
      piece.localBytes = this.request.payload.bytes;
      piece.localOffset = this.request.payload.offset + position;
      piece.localRegion = this.region;
      piece.registration = this.entry && this.entry.registration;
    } else {
      const most = this.region === null ? Math.min(this.queue.domain.bounceSize, limit) : alignment;
      const size = Math.min(left, most - skip);
      const length = skip + size + toAlignment(skip + size, alignment);
      piece = new Piece(this, offset - skip, length, position, skip, size);
      if (!this.giveBuffer(piece)) return null;
    }
    if (this.first === null) this.first = piece;
    else this.last!.next = piece;
    this.last = this.unposted = piece;
    this.prepared += piece.size;
    if (piece.buffer && this.request.direction === 'put') {
      this.request.payload.read(position, piece.buffer.block.bytes, 0, piece.size);
    }
    return piece;
  }

  private giveBuffer(piece: Piece): boolean {
    const { queue } = this;
    if (queue.buffersInUse >= queue.domain.params.bounceDepth) return false;
    const registered = piece.length > this.rules.threshold;
    const buffer = queue.domain.takeBuffer(registered);
    if (buffer === null) {
      if (queue.buffersInUse > 0) return false;
      throw new RankwireError(
        'RESOURCE_EXHAUSTED',
        `transport ${queue.peer.transport.name} cannot register a bounce buffer; raise the memlock limit (\`ulimit -l\`)`,
      );
    }
    queue.buffersInUse++;
    piece.buffer = buffer;
    piece.localAddress = buffer.block.address;
    piece.localBytes = buffer.block.bytes;
    piece.registration = registered ? buffer.registration : null;
    return true;
  }

  private retire({ buffer, position, skip, size }: Piece): void {
    const { direction, payload } = this.request;
    try {
      if (buffer === null) payload.checkIntact();
      else if (this.error === null && direction === 'get') payload.write(position, buffer.block.bytes, skip, size);
    } catch (thrown) {
      this.error ??= asRankwireError(thrown, 'TRANSFER_FAILED', 'rma');
    }
    if (buffer === null) return;
    this.queue.domain.returnBuffer(buffer);
    this.queue.onBufferReturned();
  }

  private stopPosting(): void {
    this.posting = false;
    const { unposted } = this;
    this.unposted = null;
    if (unposted !== null && !unposted.completed) this.onComplete(unposted, null);
    else if (this.first === null) this.finish();
  }

  private finish(): void {
    if (this.entry !== null) this.queue.domain.release(this.entry);
    this.request.done(this.error);
  }
}
