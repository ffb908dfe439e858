import { RankwireError } from '../../../framework/errors';
import { HostPayload } from '../../../framework/memory/host-payload';
import type { Memory } from '../../../framework/memory/memory';
import { blockOf } from './blocks';
import { Collective, type CollectiveOwner } from './collective';
import type { Planner } from './planner';

const LENGTH_BYTES = Uint32Array.BYTES_PER_ELEMENT;
/** Far above what is ever exchanged, so a greater length is another call's data. */
const MAX_BYTES = 2 ** 20;

/** An allgather of lengths, then one of contents. It is one collective, so that no other can come between the two. */
export class Exchange extends Collective<Uint8Array[]> {
  private readonly lengths: Uint32Array;

  constructor(
    owner: CollectiveOwner,
    private readonly planner: Planner,
    private readonly memory: Memory,
    private readonly mine: Uint8Array,
    ranks: number,
  ) {
    super(owner, planner.callOf('allgather', LENGTH_BYTES, {}), null, null);
    this.lengths = new Uint32Array(ranks);
    this.input = this.payloadOf(Uint32Array.of(mine.length));
    this.output = this.payloadOf(this.lengths);
  }

  override proceed(): boolean {
    if (this.result) return false;
    const sizes = [...this.lengths];
    const misfit = sizes.findIndex((size) => size > MAX_BYTES);
    if (misfit >= 0) {
      throw new RankwireError(
        'MISMATCH',
        `collectives: rank ${misfit} is in another call; every rank must make the same calls in the same order`,
      );
    }
    const all = new Uint8Array(sizes.reduce((sum, size) => sum + size));
    this.moves = null;
    this.call = this.planner.callOf('allgather', all.length / sizes.length, { sizes });
    this.result = sizes.map((_, rank) => blockOf(all, this.call.blocks, rank));
    this.input = this.payloadOf(this.mine);
    this.output = this.payloadOf(all);
    return true;
  }

  private payloadOf({ buffer, byteOffset, byteLength }: ArrayBufferView): HostPayload {
    return new HostPayload(this.memory, new Uint8Array(buffer, byteOffset, byteLength), 0, byteLength);
  }
}
