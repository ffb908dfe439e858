import { randomInt } from 'node:crypto';
import { Block, readUint32 } from '../../framework/platform';
import { IBV, ibv_qp, ibv_qp_attr, ibv_qp_init_attr } from './abi';
import { checkPointer, checkStatus, type Verbs } from './library';
import type { VerbsParams } from './params';
import type { Port } from './port';
import type { PortAddress } from './port-address';

const MAX_RETRIES = 7;
/** For "receiver not ready", 7 means for ever: a receiver that computes is not dead. */
const RETRY_FOR_EVER = 7;
/** The code for 1.28 ms. */
const NOT_READY_DELAY = 14;
const HOP_LIMIT = 64;

/** What all queue pairs of a module are made from. */
interface QueuePairTemplate {
  readonly verbs: Verbs;
  readonly params: VerbsParams;
  readonly port: Port;
  readonly pd: number;
  readonly cq: number;
  readonly srq: number;
  readonly depth: number;
}

export interface QueuePairAddress {
  readonly number: number;
  readonly firstPacket: number;
  /** How many reads and atomics it serves at once. */
  readonly reads: number;
}

/** A reliable-connected queue pair, and its changes of state. */
export class QueuePair {
  readonly qp: number;
  readonly address: QueuePairAddress;
  readonly grantedInline: number;

  constructor(
    private readonly template: QueuePairTemplate,
    inline: number,
  ) {
    const { verbs, pd, cq, srq, depth, port } = template;
    const attributes = Block.allocate(ibv_qp_init_attr.sizeof);
    const { view } = attributes;
    attributes.setSize(ibv_qp_init_attr.send_cq, cq);
    attributes.setSize(ibv_qp_init_attr.recv_cq, cq);
    attributes.setSize(ibv_qp_init_attr.srq, srq);
    view.setUint32(ibv_qp_init_attr['cap.max_send_wr'], depth, true);
    view.setUint32(ibv_qp_init_attr['cap.max_send_sge'], 1, true);
    view.setUint32(ibv_qp_init_attr['cap.max_inline_data'], inline, true);
    view.setInt32(ibv_qp_init_attr.qp_type, IBV.QPT_RC, true);
    this.qp = checkPointer(verbs.createQp(pd, attributes.bytes), 'ibv_create_qp');
    this.grantedInline = view.getUint32(ibv_qp_init_attr['cap.max_inline_data'], true);
    const number = readUint32(this.qp + ibv_qp.qp_num);
    this.address = { number, firstPacket: randomInt(2 ** 24), reads: port.limits.reads };
  }

  /** No attribute tells a device's inline limit, so this asks for less and less until it is granted. */
  static probeInline(template: QueuePairTemplate): { asked: number; granted: number } {
    for (let asked = template.params.maxInline; ; asked >>= 1) {
      try {
        const probe = new QueuePair(template, asked);
        probe.destroy();
        return { asked, granted: probe.grantedInline };
      } catch (error) {
        if (asked === 0) throw error;
      }
    }
  }

  connect(remotePort: PortAddress, remote: QueuePairAddress): void {
    const attributes = this.describeConnection(remotePort, remote);
    const enter = (state: keyof typeof IBV, mask: number) =>
      checkStatus(this.modify(attributes, IBV[state], mask), `ibv_modify_qp to ${state}`);
    enter('QPS_INIT', IBV.QP_PKEY_INDEX | IBV.QP_PORT | IBV.QP_ACCESS_FLAGS);
    enter(
      'QPS_RTR',
      IBV.QP_AV | IBV.QP_PATH_MTU | IBV.QP_DEST_QPN | IBV.QP_RQ_PSN | IBV.QP_MAX_DEST_RD_ATOMIC | IBV.QP_MIN_RNR_TIMER,
    );
    enter('QPS_RTS', IBV.QP_TIMEOUT | IBV.QP_RETRY_CNT | IBV.QP_RNR_RETRY | IBV.QP_SQ_PSN | IBV.QP_MAX_QP_RD_ATOMIC);
  }

  /** Refuses the peer from now on, and flushes what is posted. */
  halt(): void {
    this.modify(Block.allocate(ibv_qp_attr.sizeof), IBV.QPS_ERR, 0);
  }

  /** When this returns, the device has let go of all the memory of its requests. */
  destroy(): void {
    this.template.verbs.destroyQp(this.qp);
  }

  private modify({ bytes, view }: Block, state: number, mask: number): number {
    view.setInt32(ibv_qp_attr.qp_state, state, true);
    return this.template.verbs.modifyQp(this.qp, bytes, IBV.QP_STATE | mask);
  }

  private describeConnection(remotePort: PortAddress, remote: QueuePairAddress): Block {
    const { params, port } = this.template;
    const attributes = Block.allocate(ibv_qp_attr.sizeof);
    const { bytes, view } = attributes;
    const atomics = port.limits.hasAtomics ? IBV.ACCESS_REMOTE_ATOMIC : 0;
    view.setUint32(ibv_qp_attr.qp_access_flags, IBV.ACCESS_REMOTE_READ | IBV.ACCESS_REMOTE_WRITE | atomics, true);
    view.setUint16(ibv_qp_attr.pkey_index, params.pkeyIndex, true);
    view.setInt32(ibv_qp_attr.path_mtu, Math.min(port.address.mtu, remotePort.mtu), true);
    view.setUint32(ibv_qp_attr.dest_qp_num, remote.number, true);
    view.setUint32(ibv_qp_attr.rq_psn, remote.firstPacket, true);
    view.setUint32(ibv_qp_attr.sq_psn, this.address.firstPacket, true);
    bytes[ibv_qp_attr.port_num] = port.number;
    bytes[ibv_qp_attr.max_dest_rd_atomic] = this.address.reads;
    bytes[ibv_qp_attr.max_rd_atomic] = Math.min(this.address.reads, remote.reads);
    bytes[ibv_qp_attr.min_rnr_timer] = NOT_READY_DELAY;
    bytes[ibv_qp_attr.timeout] = params.ackTimeout;
    bytes[ibv_qp_attr.retry_cnt] = MAX_RETRIES;
    bytes[ibv_qp_attr.rnr_retry] = RETRY_FOR_EVER;
    view.setUint16(ibv_qp_attr['ah_attr.dlid'], remotePort.lid, true);
    bytes[ibv_qp_attr['ah_attr.sl']] = params.serviceLevel;
    bytes[ibv_qp_attr['ah_attr.port_num']] = port.number;
    const requiresGrh = port.address.requiresGrh || remotePort.requiresGrh;
    if (port.address.link === 'RoCE' || requiresGrh || params.gidIndex !== null) {
      bytes[ibv_qp_attr['ah_attr.is_global']] = 1;
      bytes.set(Buffer.alloc(16, remotePort.gid, 'hex'), ibv_qp_attr['ah_attr.grh.dgid']);
      bytes[ibv_qp_attr['ah_attr.grh.sgid_index']] = port.gidIndex;
      bytes[ibv_qp_attr['ah_attr.grh.hop_limit']] = HOP_LIMIT;
      bytes[ibv_qp_attr['ah_attr.grh.traffic_class']] = params.trafficClass;
    }
    return attributes;
  }
}
