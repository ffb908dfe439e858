import { Block } from '../../framework/platform';
import { ibv_send_wr, ibv_sge } from './abi';
import type { FragmentBuffer } from './buffers';
import type { DataPath } from './library';

const ELEMENT = ibv_send_wr.sizeof;
const BAD_REQUEST = ELEMENT + ibv_sge.sizeof;
const { wr_id: ID, num_sge: ELEMENTS, opcode: OPCODE, send_flags: FLAGS, imm_data: IMMEDIATE } = ibv_send_wr;

/** The upper half of a send's id is this, and of a receive's 0: a failed completion does not say which it was. */
export const SEND_MARK = 1;

/** The one send request that a module fills in and posts. The driver copies it, inline data included. */
export class WorkRequest {
  /** Where an inline fragment is put together. */
  readonly staging: FragmentBuffer;
  private readonly block = Block.allocate(BAD_REQUEST + 8);
  private readonly view = this.block.view;

  constructor(
    private readonly dataPath: DataPath,
    maxInline: number,
  ) {
    const { address, bytes, view } = Block.allocate(maxInline);
    this.staging = { address, lkey: 0, bytes, view };
    this.view.setUint32(ID + 4, SEND_MARK, true);
    this.block.setSize(ibv_send_wr.sg_list, this.block.address + ELEMENT);
  }

  setLocal(address: number, length: number, lkey: number): void {
    this.block.setSize(ELEMENT + ibv_sge.addr, address);
    this.view.setUint32(ELEMENT + ibv_sge.length, length, true);
    this.view.setUint32(ELEMENT + ibv_sge.lkey, lkey, true);
    // To some devices an element of length 0 means 2 GiB.
    this.view.setInt32(ELEMENTS, length === 0 ? 0 : 1, true);
  }

  setImmediate(value: number): void {
    this.view.setUint32(IMMEDIATE, value, false);
  }

  setRemote(address: number, rkey: number): void {
    this.block.setSize(ibv_send_wr['wr.rdma.remote_addr'], address);
    this.view.setUint32(ibv_send_wr['wr.rdma.rkey'], rkey, true);
  }

  setAtomic(address: number, rkey: number, compareOrAdd: bigint, swap: bigint): void {
    this.block.setSize(ibv_send_wr['wr.atomic.remote_addr'], address);
    this.view.setBigUint64(ibv_send_wr['wr.atomic.compare_add'], compareOrAdd, true);
    this.view.setBigUint64(ibv_send_wr['wr.atomic.swap'], swap, true);
    this.view.setUint32(ibv_send_wr['wr.atomic.rkey'], rkey, true);
  }

  /** Returns an errno. */
  post(qp: number, id: number, opcode: number, flags: number): number {
    const { view } = this;
    view.setInt32(ID, id, true);
    view.setInt32(OPCODE, opcode, true);
    view.setInt32(FLAGS, flags, true);
    const { address } = this.block;
    return this.dataPath.postSend(qp, address, address + BAD_REQUEST);
  }
}
