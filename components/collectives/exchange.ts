import { HostPayload } from '../../framework/memory/host-payload';
import type { Memory } from '../../framework/memory/memory';
import { Collective, type CollectiveOwner } from './collective';
import type { Planner } from './planner';

const LENGTH_BYTES = Uint32Array.BYTES_PER_ELEMENT;

/** An allgather of lengths, then one of contents. It is one collective, so that no other can come between the two. */
export class Exchange extends Collective<Uint8Array[]> {
  private readonly lengths: Uint32Array;

  constructor(
    owner: CollectiveOwner,
    private readonly planner: Planner,
    private readonly memory: Memory,
    private readonly mine: Uint8Array,
  ) {
    super(owner, planner.plan('allgather', LENGTH_BYTES, 0, null), null, null, null);
    this.lengths = new Uint32Array(this.plan.schedule.size);
    this.input = this.payloadOf(Uint32Array.of(mine.length));
    this.output = this.payloadOf(this.lengths);
  }

  override proceed(): boolean {
    if (this.result) return false;
    const sizes = [...this.lengths];
    const all = new Uint8Array(sizes.reduce((sum, size) => sum + size));
    let end = 0;
    this.result = sizes.map((size) => all.subarray(end, (end += size)));
    this.moves = null;
    this.plan = this.planner.planBlocks('allgather', this.mine.length, sizes, 0);
    this.input = this.payloadOf(this.mine);
    this.output = this.payloadOf(all);
    return true;
  }

  private payloadOf({ buffer, byteOffset, byteLength }: ArrayBufferView): HostPayload {
    return new HostPayload(this.memory, new Uint8Array(buffer, byteOffset, byteLength), 0, byteLength);
  }
}
