import { RankwireError } from '../../framework/errors';
import { Block, readUint32, type Cleanup } from '../../framework/platform';
import { ibv_comp_channel, ibv_wc } from './abi';
import { checkPointer, checkStatus, type DataPath, type Verbs } from './library';
import type { Port } from './port';

const POLL_BATCH = 32;

/** The one completion queue, and the channel to sleep on. An overrun is fatal, so all that can complete has its room. */
export class CompletionQueue {
  readonly cq: number;
  readonly fd: number;
  /** What the last `poll` found. */
  readonly entries = Block.allocate(POLL_BATCH * ibv_wc.sizeof);
  private readonly channel: number;
  private readonly eventResults = Block.allocate(16);
  private readonly maxCapacity: number;
  private reserved = 0;
  private isArmed = false;
  /** Found by `arm`, and kept for the next `poll`. */
  private held = 0;

  constructor(
    private readonly verbs: Verbs,
    private readonly dataPath: DataPath,
    { context, limits }: Port,
    public capacity: number,
    cleanup: Cleanup,
  ) {
    this.maxCapacity = limits.completions;
    this.capacity = Math.min(capacity, this.maxCapacity);
    this.channel = checkPointer(verbs.createChannel(context), 'ibv_create_comp_channel');
    cleanup.add(this.channel, verbs.destroyChannel);
    this.fd = readUint32(this.channel + ibv_comp_channel.fd);
    this.cq = checkPointer(verbs.createCq(context, this.capacity, 0, this.channel, 0), 'ibv_create_cq');
    cleanup.add(this.cq, verbs.destroyCq);
  }

  reserve(entries: number): void {
    const needed = this.reserved + entries;
    if (needed > this.maxCapacity) {
      throw new RankwireError(
        'RESOURCE_EXHAUSTED',
        `verbs: the device's completion queue ends at ${this.maxCapacity} entries; lower transport_verbs_send_queue_depth`,
      );
    }
    if (needed > this.capacity) {
      const capacity = Math.min(2 * needed, this.maxCapacity);
      checkStatus(this.verbs.resizeCq(this.cq, capacity), 'ibv_resize_cq');
      this.capacity = capacity;
    }
    this.reserved = needed;
  }

  unreserve(entries: number): void {
    this.reserved -= entries;
  }

  /** Returns how many `entries` there are; a negative number if the queue has failed. */
  poll(): number {
    const { held } = this;
    if (held === 0) return this.dataPath.pollCq(this.cq, POLL_BATCH, this.entries.address);
    this.held = 0;
    return held;
  }

  /** Makes `fd` readable at the next completion. Returns false if one is there already. */
  arm(): boolean {
    if (!this.isArmed) this.isArmed = this.dataPath.requestNotification(this.cq, 0) === 0;
    this.held = this.poll();
    return this.held <= 0;
  }

  acknowledge(): void {
    const { address } = this.eventResults;
    if (this.verbs.getCqEvent(this.channel, address, address + 8) !== 0) return;
    this.verbs.ackCqEvents(this.cq, 1);
    this.isArmed = false;
  }
}
