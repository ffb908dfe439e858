import fc from 'fast-check';
import { Block } from '../../../framework/platform';
import { Cleanup } from '../../../framework/platform/cleanup';
import { IBV, ibv_device_attr, ibv_port_attr, ibv_qp_attr } from '../../../providers/verbs/abi';
import { openDevice } from '../../../providers/verbs/device';
import { VerbsEndpoint } from '../../../providers/verbs/endpoint';
import { loadVerbs } from '../../../providers/verbs/library';
import { whyUnreachable } from '../../../providers/verbs/port-address';
import { damaged, SEEDED, unlessMalformed } from '../../support/damaged-records';

jest.mock('../../../providers/verbs/library', () => ({
  ...jest.requireActual('../../../providers/verbs/library'),
  loadVerbs: jest.fn(),
  bindDataPath: () => ({ postReceive: () => 0, postSend: () => 0 }),
}));

const [EINVAL, EMFILE, IBV_FORK_DISABLED, IBV_FORK_UNNEEDED] = [22, 24, 0, 2];
const GID = 'fe800000000000000000000000000001';
const OFFER = { number: 17, firstPacket: 99, reads: 4, credits: 8 };
const viewOf = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** An InfiniBand adapter with one port, as far as connecting goes. Every object of it is the same blank struct. */
function openAdapter({ portFlags = 0, fork = IBV_FORK_UNNEEDED, queryErrno = 0 } = {}) {
  const [blank, list] = [Block.allocate(512), Block.allocate(8)];
  list.setSize(0, blank.address);
  const connections: Buffer[] = [];
  const calls = {
    isForkInitialized: () => fork,
    forkInit: jest.fn(() => 0),
    getDeviceList: (count) => ((count[0] = 1), list.address),
    queryDevice(_context, bytes) {
      const { max_qp_wr, max_cqe, max_srq_wr, max_qp_rd_atom, max_qp_init_rd_atom } = ibv_device_attr;
      for (const limit of [max_qp_wr, max_cqe, max_srq_wr, max_qp_rd_atom, max_qp_init_rd_atom]) {
        viewOf(bytes).writeInt32LE(1 << 20, limit);
      }
      bytes[ibv_device_attr.phys_port_cnt] = 1;
      return queryErrno;
    },
    queryPort(_context, _port, bytes) {
      bytes[ibv_port_attr.state] = IBV.PORT_ACTIVE;
      bytes[ibv_port_attr.active_mtu] = 5;
      bytes[ibv_port_attr.flags] = portFlags;
      return 0;
    },
    queryGid: (_context, _port, _index, gid) => (gid.write(GID, 'hex'), 0),
    resizeCq: () => 0,
    modifyQp(_qp, bytes) {
      if (bytes[ibv_qp_attr.qp_state] !== IBV.QPS_RTR) return 0;
      connections.push(Buffer.from(bytes));
      return portFlags & IBV.QPF_GRH_REQUIRED && !bytes[ibv_qp_attr['ah_attr.is_global']] ? EINVAL : 0;
    },
  };
  jest
    .mocked(loadVerbs)
    .mockReturnValue(new Proxy(calls, { get: (_, name) => calls[name] ?? (() => blank.address) }) as never);
  const params = {
    device: null,
    port: null,
    gidIndex: null,
    receiveBuffers: 16,
    maxFragment: 512,
    credits: 8,
    sendQueueDepth: 4,
    maxInline: 0,
  };
  const device = openDevice(params as never, 2, { info() {} } as never, new Cleanup());

  /** Gives the endpoint, and the attributes with which its queue pair went to RTR. */
  function connect(remotePort = device.port.address, offer = OFFER, deliver = () => {}) {
    const owner = { device, endpoints: { ending: new Set() }, byQueuePair: new Map() };
    const endpoint = new VerbsEndpoint({ deliver } as never, remotePort, owner as never);
    endpoint['makeOffer']();
    endpoint['takeOffer'](offer);
    return { endpoint, attributes: connections.pop(), hasFailed: () => owner.endpoints.ending.has(endpoint) };
  }
  return { device, connect, forkInit: calls.forkInit };
}

describe('on InfiniBand, a queue pair', () => {
  const [plain, demanding] = [0, IBV.QPF_GRH_REQUIRED];

  it.each([
    [plain, plain, 0],
    [demanding, plain, 1],
    [plain, demanding, 1],
  ])('from a port with flags %d to one with %d has is_global %d', (here, there, isGlobal) => {
    const remote = openAdapter({ portFlags: there }).device.port.address;
    const { attributes } = openAdapter({ portFlags: here }).connect(remote);
    expect(attributes[ibv_qp_attr['ah_attr.is_global']]).toBe(isGlobal);
    expect(attributes.includes(GID, 0, 'hex')).toBe(isGlobal === 1);
  });
});

describe("a verbs peer's", () => {
  it('address reaches the device as it was sent, or is refused', () => {
    const { device, connect } = openAdapter({ portFlags: IBV.QPF_GRH_REQUIRED });
    const address = { port: device.port.address, lifeline: [{ host: '127.0.0.1', port: 4000 }] };
    expect(whyUnreachable(address.port, address)).toBeNull();
    fc.assert(
      fc.property(damaged(address), (sent) => {
        if (whyUnreachable(address.port, sent) !== null) return;
        const { attributes } = connect(sent.port);
        const gidAt = ibv_qp_attr['ah_attr.grh.dgid'];
        expect(sent.port).toMatchObject({
          lid: attributes.readUInt16LE(ibv_qp_attr['ah_attr.dlid']),
          mtu: attributes.readInt32LE(ibv_qp_attr.path_mtu),
          gid: attributes.toString('hex', gidAt, gidAt + 16),
        });
      }),
      SEEDED,
    );
  });

  it('offer reaches the device as it was sent, or is refused', () => {
    const { connect } = openAdapter();
    fc.assert(
      fc.property(damaged(OFFER), (sent) => {
        const { attributes } = unlessMalformed(() => connect(undefined, sent)) ?? {};
        if (!attributes) return;
        expect([sent.number, sent.firstPacket, Math.min(sent.reads, 16), sent.credits]).toEqual([
          attributes.readUIntLE(ibv_qp_attr.dest_qp_num, 3),
          attributes.readUIntLE(ibv_qp_attr.rq_psn, 3),
          attributes[ibv_qp_attr.max_rd_atomic],
          Math.max(1, sent.credits | 0),
        ]);
      }),
      SEEDED,
    );
  });

  it('packet loses it if it is shorter than a header, or returns credits that were never spent', () => {
    const { device, connect } = openAdapter();
    fc.assert(
      fc.property(fc.nat(32), fc.oneof(fc.constant(0), fc.nat()), (length, credits) => {
        const deliver = jest.fn();
        const { endpoint, hasFailed } = connect(undefined, OFFER, deliver);
        endpoint.onReceived(device.receiveQueue.buffers[0], length, credits);
        expect(hasFailed()).toBe(credits > 0 || (length > 0 && length < 16));
        expect(deliver).toHaveBeenCalledTimes(credits === 0 && length >= 16 ? 1 : 0);
      }),
      SEEDED,
    );
  });

  it('memory key is refused unless it has four bytes', () => {
    const { endpoint } = openAdapter().connect();
    const attach = (length: number) => unlessMalformed(() => endpoint.attach(new Uint8Array(length), 4096).rkey);
    expect([0, 3, 4, 5].map(attach)).toEqual([undefined, undefined, 0, undefined]);
  });
});

describe('opening a device', () => {
  const PAGE = 65536;
  const regions = [
    { address: PAGE + 16, length: PAGE, heapOffset: -1 },
    { address: PAGE, length: PAGE + 1, heapOffset: -1 },
    { address: PAGE, length: PAGE, heapOffset: -1 },
    { address: PAGE + 16, length: 100, heapOffset: 0 },
  ];

  it.each([
    ['copies pinned pages at a fork', IBV_FORK_UNNEEDED, 0, [true, true, true, true]],
    ['does not', IBV_FORK_DISABLED, 1, [false, false, true, true]],
  ])('registers only what a child can do without, where the kernel %s', (_, fork, forkInits, accepted) => {
    const { device, forkInit } = openAdapter({ fork });
    expect(forkInit).toHaveBeenCalledTimes(forkInits);
    expect(regions.map((region) => device.registrar.accepts(region as never))).toEqual(accepted);
  });

  it('names the limit that it meets', () => {
    const error = { code: 'RESOURCE_EXHAUSTED', message: expect.stringContaining('ulimit -n') };
    expect(() => openAdapter({ queryErrno: EMFILE })).toThrow(expect.objectContaining(error));
  });
});
