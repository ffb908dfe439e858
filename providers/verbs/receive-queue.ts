import { Block, type Cleanup } from '../../framework/platform';
import { ibv_recv_wr, ibv_sge, ibv_srq_init_attr } from './abi';
import type { BufferPool, FragmentBuffer } from './buffers';
import { checkPointer, checkStatus, type DataPath, type Verbs } from './library';

const REQUEST_BYTES = ibv_recv_wr.sizeof + ibv_sge.sizeof;

/** The receive queue that all peers share. A request's id is the index of its buffer. */
export class ReceiveQueue {
  readonly srq: number;
  readonly buffers: readonly FragmentBuffer[];
  /** One ready-made request for each buffer, and then a word for `bad_wr`. */
  private readonly requests: Block;
  private firstRecycled = 0;

  constructor(
    verbs: Verbs,
    private readonly dataPath: DataPath,
    pd: number,
    pool: BufferPool,
    count: number,
    cleanup: Cleanup,
  ) {
    const attributes = Block.allocate(ibv_srq_init_attr.sizeof);
    attributes.view.setUint32(ibv_srq_init_attr['attr.max_wr'], count, true);
    attributes.view.setUint32(ibv_srq_init_attr['attr.max_sge'], 1, true);
    this.srq = cleanup.add(checkPointer(verbs.createSrq(pd, attributes.bytes), 'ibv_create_srq'), verbs.destroySrq);
    this.requests = Block.allocate(count * REQUEST_BYTES + 8);
    this.buffers = Array.from({ length: count }, () => pool.take()!);
    this.buffers.forEach((buffer, index) => this.describe(buffer, index));
    this.repost();
  }

  /** The buffer goes back to the device at the next `repost`. */
  recycle(index: number): void {
    this.requests.setSize(index * REQUEST_BYTES + ibv_recv_wr.next, this.firstRecycled);
    this.firstRecycled = this.requests.address + index * REQUEST_BYTES;
  }

  repost(): void {
    const first = this.firstRecycled;
    if (first === 0) return;
    this.firstRecycled = 0;
    const badRequest = this.requests.address + this.buffers.length * REQUEST_BYTES;
    checkStatus(this.dataPath.postReceive(this.srq, first, badRequest), 'ibv_post_srq_recv');
  }

  private describe({ address, bytes, lkey }: FragmentBuffer, index: number): void {
    const { requests } = this;
    const request = index * REQUEST_BYTES;
    const element = request + ibv_recv_wr.sizeof;
    requests.setSize(request + ibv_recv_wr.wr_id, index);
    requests.setSize(request + ibv_recv_wr.sg_list, requests.address + element);
    requests.view.setInt32(request + ibv_recv_wr.num_sge, 1, true);
    requests.setSize(element + ibv_sge.addr, address);
    requests.view.setUint32(element + ibv_sge.length, bytes.length, true);
    requests.view.setUint32(element + ibv_sge.lkey, lkey, true);
    this.recycle(index);
  }
}
