import { join } from 'node:path';
import fc from 'fast-check';
import { Access } from '../../../framework/contracts/mrcache';
import { Block } from '../../../framework/platform/block';
import { Cleanup } from '../../../framework/platform/cleanup';
import { whyMalformed } from '../../../framework/peers/guards';
import * as abi from '../../../providers/ugni/abi';
import { readCredentials } from '../../../providers/ugni/credentials';
import { attachDomain, createQueue } from '../../../providers/ugni/domain';
import { UGNI_ADDRESS, UgniEndpoint } from '../../../providers/ugni/endpoint';
import { created, describeFailure, loadGni } from '../../../providers/ugni/library';
import { Mailbox } from '../../../providers/ugni/mailbox';
import { UgniRegistrar } from '../../../providers/ugni/registrar';
import { Transactions } from '../../../providers/ugni/transactions';
import { buildDouble, complaintsAboutAbi, NO_COMPILER } from '../../support/c';
import { damaged, SEEDED, unlessMalformed } from '../../support/damaged-records';
import { describeIf } from '../../support/requires';

const { GNI } = abi;

describe("the launcher's credentials", () => {
  it('are the first of each list, and unsigned', () => {
    const env = { PMI_GNI_PTAG: '201:202', PMI_GNI_COOKIE: '4286513152:1', PMI_GNI_DEV_ID: '1:0' };
    expect(readCredentials(env)).toEqual({ ptag: 201, cookie: 4286513152, device: 1 });
  });

  it.each([
    [{}, /PMI_GNI_PTAG is not set/],
    [{ PMI_GNI_PTAG: '256', PMI_GNI_COOKIE: '1' }, /PMI_GNI_PTAG does not start with a number up to 255/],
    [{ PMI_GNI_PTAG: '1', PMI_GNI_COOKIE: '0x10' }, /PMI_GNI_COOKIE/],
  ])('make the transport unavailable if they are %j', (env, message) => {
    const refusal = { code: 'UNAVAILABLE', message: expect.stringMatching(message) };
    expect(() => readCredentials(env)).toThrow(expect.objectContaining(refusal));
  });
});

// Passing on the emulator means something only if the emulator refuses what it should.
describeIf(NO_COMPILER)('the ugni emulator', () => {
  const PAGE = 4096;
  const cleanup = new Cleanup();
  afterEach(() => cleanup.run());

  /** A domain with an endpoint that is bound to itself. */
  function loopback() {
    const gni = loadGni(buildDouble('ugni'));
    const { nic, nicAddress, instance } = attachDomain(gni, { ptag: 1, cookie: 2, device: 0 }, cleanup);
    const [local, remote] = [createQueue(gni, nic, 8, cleanup), createQueue(gni, nic, 1, cleanup)];
    const registrar = new UgniRegistrar(gni, nic);
    const transaction = new Transactions(registrar, local, 1).take();
    const ep = created('GNI_EpCreate', (result) => gni.epCreate(nic, local, result));
    gni.epBind(cleanup.add(ep, gni.epDestroy), nicAddress, instance);
    const memory = Block.allocate(4 << 20, PAGE);
    const scratch = Block.allocate(16);
    const verdict = (code) => describeFailure(code, '').split('GNI_RC_')[1];
    const register = (offset, length, access = Access.RemoteWrite) =>
      registrar.register({ address: memory.address + offset, length }, access);
    const nextEvent = (cq = local) => verdict(gni.cqGetEvent(cq, scratch.address));

    function post(type, { from = 0, to = 2 << 20, length = 8, registration, target }) {
      const region = { address: memory.address, handle: target.key };
      const transfer = { remote: region, remoteOffset: to, localAddress: memory.address + from, length, registration };
      transaction.describeTransfer(type, transfer);
      const code = (type <= GNI.POST_RDMA_GET ? gni.postRdma : gni.postFma)(ep, transaction.address);
      if (code !== GNI.RC_SUCCESS) return verdict(code);
      const outcome = nextEvent();
      gni.getCompleted(local, scratch.view.getBigUint64(0, true), scratch.address + 8);
      return outcome;
    }
    return { gni, ep, remote, registrar, memory, scratch, verdict, register, nextEvent, post };
  }

  it('has the layouts and constants that the provider assumes', () => {
    expect(complaintsAboutAbi(`"${join(__dirname, '../../doubles/ugni/gni.h')}"`, abi)).toBe('');
  });

  it('wants local registration for everything but an FMA put', () => {
    const { post, register, memory } = loopback();
    const transfer = { registration: null, target: register(2 << 20, 8) };
    for (const type of [GNI.POST_RDMA_PUT, GNI.POST_RDMA_GET, GNI.POST_FMA_GET]) {
      expect(post(type, transfer)).toBe('INVALID_PARAM');
    }
    memory.bytes[0] = 42;
    expect(post(GNI.POST_FMA_PUT, transfer)).toBe('SUCCESS');
    expect(memory.bytes[2 << 20]).toBe(42);
  });

  it('holds gets to multiples of 4 and to 1 MiB, and FMA to 64 KiB', () => {
    const { post, register } = loopback();
    const all = register(0, 4 << 20);
    const get = (shape) => post(GNI.POST_RDMA_GET, { registration: all, target: all, ...shape });
    expect([{ from: 2 }, { to: 1 }, { length: 6 }].map(get)).toEqual(Array(3).fill('ALIGNMENT_ERROR'));
    expect([{ length: 1 << 20 }, { length: (1 << 20) + 4 }].map(get)).toEqual(['SUCCESS', 'SIZE_ERROR']);
    expect(post(GNI.POST_FMA_PUT, { registration: all, target: all, length: 65537 })).toBe('SIZE_ERROR');
  });

  it('lets a handle reach its whole pages and no further, with its rights, while it is registered', () => {
    const { post, register, registrar } = loopback();
    const target = register(PAGE + 100, 1);
    const put = (to, through = target) => post(GNI.POST_FMA_PUT, { to, registration: null, target: through });
    expect([put(PAGE), put(2 * PAGE - 8)]).toEqual(['SUCCESS', 'SUCCESS']);
    const refused = [put(PAGE - 1), put(2 * PAGE - 7), put(PAGE, register(PAGE, PAGE, Access.RemoteRead))];
    registrar.deregister(target);
    expect([...refused, put(PAGE)]).toEqual(Array(4).fill('TRANSACTION_ERROR'));
  });

  it("enforces a mailbox's size and credits, and reports an overrun", () => {
    const { gni, ep, remote, registrar, memory, scratch, verdict, nextEvent } = loopback();
    const { attributes } = cleanup.add(new Mailbox(gni, registrar, remote, { credits: 2, maxFragment: 8 }), (box) =>
      box.close(),
    );
    expect(verdict(gni.smsgInit(ep, attributes.address, attributes.address))).toBe('SUCCESS');
    const send = (length) => verdict(gni.smsgSend(ep, memory.address, length, 0, 0, 0, 0));
    expect([33, 32, 32, 32].map(send)).toEqual(['ERROR_RESOURCE', 'SUCCESS', 'SUCCESS', 'NOT_DONE']);
    expect(nextEvent(remote)).toBe('ERROR_RESOURCE');
    expect(verdict(gni.epUnbind(ep))).toBe('NOT_DONE');

    scratch.bytes[8] = GNI.SMSG_ANY_TAG;
    expect(verdict(gni.smsgGetNext(ep, scratch.address, scratch.address + 8))).toBe('SUCCESS');
    gni.smsgRelease(ep);
    expect(send(32)).toBe('SUCCESS');
    expect([nextEvent(), nextEvent(), nextEvent(), nextEvent()]).toEqual(['SUCCESS', 'SUCCESS', 'SUCCESS', 'NOT_DONE']);
  });
});

describe('a ugni endpoint', () => {
  const ADDRESS = {
    nicAddress: 3,
    instance: 4,
    domain: 'd'.repeat(43),
    credits: 4,
    maxFragment: 512,
    lifeline: [{ host: '127.0.0.1', port: 4000 }],
  };

  /** On a library that accepts everything, and notes it. */
  function createEndpoint(remote = ADDRESS) {
    const [epBind, epSetEventData, smsgSend] = [0, 0, 0].map(() => jest.fn<number, number[]>(() => GNI.RC_SUCCESS));
    const smsgBufferSizeNeeded = (_, needed) => ((needed[0] = 4096), GNI.RC_SUCCESS);
    const calls = { epBind, epSetEventData, smsgSend, smsgBufferSizeNeeded };
    const gni = new Proxy(calls, { get: (_, name) => calls[name] ?? (() => GNI.RC_SUCCESS) });
    const registrar = new UgniRegistrar(gni as never, 1);
    const params = { credits: 4, maxFragment: 512, lossTimeout: 150 };
    const device = { gni, registrar, params, transactions: new Transactions(registrar, 1, 2) };
    const endpoint = new UgniEndpoint(null, remote, 0, { device, endpoints: { ending: new Set() } } as never);
    return { ...calls, endpoint, offer: endpoint['makeOffer']() };
  }

  it("binds to a peer's address as it was sent, or refuses it", () => {
    expect(whyMalformed(ADDRESS, UGNI_ADDRESS, 'address')).toBeNull();
    fc.assert(
      fc.property(damaged(ADDRESS), (sent) => {
        if (whyMalformed(sent, UGNI_ADDRESS, 'address') !== null) return;
        const { endpoint, offer, epBind } = createEndpoint(sent);
        endpoint['takeOffer'](offer);
        expect(epBind).toHaveBeenCalledWith(0, sent.nicAddress >>> 0, sent.instance & 0xffffff);
        const attributes = Buffer.from(offer.mailbox, 'hex');
        expect(attributes.readUInt16LE(abi.gni_smsg_attr_t.mbox_maxcredit)).toBeGreaterThanOrEqual(2);
        expect(attributes.readUInt32LE(abi.gni_smsg_attr_t.msg_maxsize)).toBeGreaterThan(512);
      }),
      SEEDED,
    );
  });

  it('takes an offer only for a mailbox of the agreed shape', () => {
    const { offer } = createEndpoint();
    const shapeOf = ({ mailbox }) => [mailbox.length, mailbox.slice(0, 8), mailbox.slice(80, 104)];
    const place = { ...offer, mailbox: `${offer.mailbox.slice(0, 16)}0010000000000000${offer.mailbox.slice(32)}` };
    fc.assert(
      fc.property(damaged(place), (sent) => {
        const { endpoint, epSetEventData } = createEndpoint();
        unlessMalformed(() => endpoint['takeOffer'](sent));
        for (const [, , id] of epSetEventData.mock.calls)
          expect([id & 0xffffff, shapeOf(sent)]).toEqual([id, shapeOf(offer)]);
      }),
      SEEDED,
    );
  });

  it.each([
    ['gives up on a NIC that has no resources', GNI.RC_ERROR_RESOURCE, 'RESOURCE_EXHAUSTED'],
    ['goes on waiting for a busy peer', GNI.RC_NOT_DONE, undefined],
  ])('%s, after the loss timeout', (_, code, cause) => {
    const { endpoint, smsgSend } = createEndpoint();
    const fail = jest.spyOn(endpoint, 'fail');
    const send = () => endpoint.send(new Int32Array(4), new Uint8Array(0), 0, 0);
    endpoint['isReady'] = true;
    smsgSend.mockReturnValue(code);
    expect([send(), fail.mock.calls.length]).toEqual([false, 0]);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
    send();
    expect(fail.mock.calls.map(([, error]) => (error as { code: string }).code)).toEqual(cause ? [cause] : []);
  });
});
