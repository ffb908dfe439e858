import { readFileSync } from 'node:fs';
import { isShortage, messageOf, RankwireError } from '../../framework/errors';
import { Block, readPointer, readUint32 } from '../../framework/platform';
import { IBV, ibv_device, ibv_device_attr, ibv_port_attr } from './abi';
import { checkPointer, checkStatus, type Verbs } from './library';
import type { VerbsParams } from './params';
import { bestGid, type Gid, type PortAddress } from './port-address';

/** An active port of an open device. */
export interface Port {
  readonly deviceName: string;
  readonly context: number;
  readonly number: number;
  readonly gidIndex: number;
  readonly address: PortAddress;
  readonly limits: DeviceLimits;
  readonly maxMessage: number;
}

type DeviceLimits = ReturnType<typeof queryLimits>;
type Choice = Pick<VerbsParams, 'device' | 'port' | 'gidIndex'>;

/** Opens the first port that fits `choice`, or throws `UNAVAILABLE` with what was wrong with each. */
export function openPort(verbs: Verbs, choice: Choice): Port {
  const count = new Int32Array(1);
  const list = verbs.getDeviceList(count);
  const problems: string[] = [];
  try {
    for (let i = 0; list !== 0 && i < count[0]; i++) {
      const device = readPointer(list + 8 * i);
      const name = verbs.getDeviceName(device);
      try {
        if (choice.device !== null && choice.device !== name) throw new Error(`it is not ${choice.device}`);
        return openPortOf(verbs, device, name, choice);
      } catch (thrown) {
        if (isShortage(thrown)) throw thrown;
        problems.push(`${name}: ${messageOf(thrown)}`);
      }
    }
  } finally {
    if (list !== 0) verbs.freeDeviceList(list);
  }
  throw new RankwireError(
    'UNAVAILABLE',
    problems.length === 0
      ? "libibverbs finds no RDMA device; is the device's driver (ibverbs-providers) installed?"
      : `no usable RDMA port (${problems.join('; ')}); see ibv_devinfo, and transport_verbs_device, _port and _gid_index`,
  );
}

function openPortOf(verbs: Verbs, device: number, deviceName: string, choice: Choice): Port {
  if (readUint32(device + ibv_device.transport_type) !== IBV.TRANSPORT_IB) {
    throw new Error('it is neither InfiniBand nor RoCE, so use the ofi transport');
  }
  const context = checkPointer(verbs.openDevice(device), 'ibv_open_device');
  try {
    const limits = queryLimits(verbs, context);
    if (limits.receives === 0) throw new Error('it has no shared receive queues');
    const { bytes, view } = Block.allocate(ibv_port_attr.sizeof);
    for (let number = 1; number <= limits.ports; number++) {
      if (choice.port !== null && choice.port !== number) continue;
      checkStatus(verbs.queryPort(context, number, bytes), 'ibv_query_port');
      if (view.getInt32(ibv_port_attr.state, true) !== IBV.PORT_ACTIVE) continue;
      const link = bytes[ibv_port_attr.link_layer] === IBV.LINK_LAYER_ETHERNET ? 'RoCE' : 'InfiniBand';
      const tableLength = link === 'RoCE' ? Math.min(view.getInt32(ibv_port_attr.gid_tbl_len, true), 256) : 1;
      const indices = choice.gidIndex === null ? [...Array(tableLength).keys()] : [choice.gidIndex];
      const best = bestGid(indices.flatMap((index) => queryGid(verbs, context, deviceName, number, index)));
      if (!best) throw new Error(`port ${number} has no GID ${choice.gidIndex ?? 'at all'}`);
      const lid = view.getUint16(ibv_port_attr.lid, true);
      const mtu = view.getInt32(ibv_port_attr.active_mtu, true);
      const requiresGrh = (bytes[ibv_port_attr.flags] & IBV.QPF_GRH_REQUIRED) !== 0;
      const address = { link, lid, gid: best.gid, mtu, requiresGrh } as const;
      const maxMessage = view.getUint32(ibv_port_attr.max_msg_sz, true);
      return { deviceName, context, number, gidIndex: best.index, address, limits, maxMessage };
    }
    throw new Error(choice.port === null ? 'no port is active' : `it has no active port ${choice.port}`);
  } catch (error) {
    verbs.closeDevice(context);
    throw error;
  }
}

function queryLimits(verbs: Verbs, context: number) {
  const { bytes, view } = Block.allocate(ibv_device_attr.sizeof);
  checkStatus(verbs.queryDevice(context, bytes), 'ibv_query_device');
  const field = (offset: number) => view.getInt32(offset, true);
  return {
    ports: bytes[ibv_device_attr.phys_port_cnt],
    sends: field(ibv_device_attr.max_qp_wr),
    receives: field(ibv_device_attr.max_srq_wr),
    completions: field(ibv_device_attr.max_cqe),
    reads: Math.min(field(ibv_device_attr.max_qp_rd_atom), field(ibv_device_attr.max_qp_init_rd_atom), 16),
    hasAtomics: field(ibv_device_attr.atomic_cap) !== IBV.ATOMIC_NONE,
  };
}

/** Gives nothing for an unused entry. */
function queryGid(verbs: Verbs, context: number, deviceName: string, port: number, index: number): Gid[] {
  const gid = Buffer.alloc(16);
  if (verbs.queryGid(context, port, index, gid) !== 0 || gid.readBigUInt64BE(8) === 0n) return [];
  let type = '';
  try {
    type = readFileSync(`/sys/class/infiniband/${deviceName}/ports/${port}/gid_attrs/types/${index}`, 'latin1');
  } catch {
    // InfiniBand ports and old kernels have no such file.
  }
  return [{ index, gid: gid.toString('hex'), isVersion2: type.includes('v2') }];
}
