import { randomBytes } from 'node:crypto';
import koffi from 'koffi';
import { Driver } from '../../../components/accelerator/cuda/driver';
import { CudaModule } from '../../../components/accelerator/cuda/module';
import { MemoryKind } from '../../../framework/contracts/memory';
import { MEMORY } from '../../../framework/memory/memory';
import { defineComponent, init, types } from '../../../index';
import { cudaParams, NO_COMPILER, standInCuda } from '../../support/devices';
import { describeIf } from '../../support/requires';
import { standInAt } from '../../support/stand-in';

const MiB = 2 ** 20;
const ILLEGAL_ADDRESS = 700;
const SYNC_MEMOPS = 6;

const failure = (code, text = '') => expect.objectContaining({ code, message: expect.stringContaining(text) });
const same = (actual, expected) => expect(Buffer.compare(actual, expected)).toBe(0);

describeIf(NO_COMPILER)('cuda, on the stand-in driver', () => {
  let library, counts, costOf, driver, runtime, typerep;
  beforeAll(() => {
    ({ library, counts, costOf } = standInAt(standInCuda()));
    driver = new Driver(standInCuda());
  });
  beforeEach(async () => ({ typerep } = runtime = await init({ job: false, params: cudaParams() })));
  afterEach(() => runtime.close());

  async function withoutKernels() {
    await runtime.close();
    ({ typerep } = runtime = await init({ job: false, params: { ...cudaParams(), typerep_pack_kernels: false } }));
  }

  const pendingCopies = () => library.func('size_t stand_in_pending()')();

  function download(buffer) {
    const data = new Uint8Array(buffer.byteLength);
    typerep.copy(buffer, data);
    return data;
  }

  function asAnotherLibrary(action, ordinal = 0) {
    driver.call('cuCtxPushCurrent', driver.get('cuDevicePrimaryCtxRetain', ordinal));
    try {
      return action();
    } finally {
      driver.get('cuCtxPopCurrent');
      driver.call('cuDevicePrimaryCtxRelease', ordinal);
    }
  }

  const allocateForeign = (bytes, ordinal = 0) => asAnotherLibrary(() => driver.get('cuMemAlloc', bytes), ordinal);
  const freeForeign = (address) => asAnotherLibrary(() => driver.call('cuMemFree', address));

  function regionOf(buffer) {
    const payload = typerep.payloadOf('data', buffer, {});
    const region = payload.region();
    payload.finish();
    return region;
  }

  it('stages small fragments in bulk, through pinned memory, with one pointer query', () => {
    const address = allocateForeign(4 * MiB);
    const buffer = runtime.wrapDevice(address, 4 * MiB);
    const [data, back] = [randomBytes(4 * MiB), new Uint8Array(4 * MiB)];
    for (const [step, bytes] of [
      ['write', data],
      ['read', back],
    ]) {
      const cost = costOf(() => {
        const payload = typerep.payloadOf('data', buffer, {});
        for (let at = 0; at < payload.size; at += 1024) payload[step](at, bytes, at, 1024);
        payload.finish();
      });
      expect(cost).toMatchObject({ queries: 1, pageableCopies: 0, copiedBytes: 4 * MiB });
      expect(cost.copies).toBeLessThanOrEqual(11);
    }
    same(back, data);
    expect(runtime.stats().typerep_pointer_queries).toBe(2);
    freeForeign(address);
  });

  it('leaves a copy running while the transfer goes on, and none after it', () => {
    const buffer = runtime.allocDevice(4 * MiB);
    for (const step of ['read', 'write']) {
      const payload = typerep.payloadOf('data', buffer, {});
      payload[step](0, new Uint8Array(MiB), 0, MiB);
      expect(pendingCopies()).toBeGreaterThan(0);
      payload.finish();
      expect(pendingCopies()).toBe(0);
    }
  });

  const of = types.float64;
  const record = types.struct({
    fields: [
      { offset: 0, of: types.int16 },
      { offset: 8, of },
    ],
  });
  const box = types.subarray({ sizes: [50, 6, 9], subsizes: [40, 3, 2], starts: [1, 1, 1], of });

  it.each([
    ['a column', { type: types.vector({ count: 10_000, blockLength: 1, stride: 9, of }) }, 1],
    ['an array of structs', { type: types.resized({ extent: 24, of: record }), count: 10_000 }, 2],
    ['a box', { type: box }, 3],
  ])('moves %s without a kernel by 2-D copies that touch no gap', async (_, layout, copies) => {
    await withoutKernels();
    const size = layout.type.size * (layout.count ?? 1);
    const buffer = runtime.allocDevice(MiB);
    for (const packed of [new Uint8Array(size), runtime.allocDevice(size)]) {
      expect(costOf(() => typerep.pack(buffer, packed, layout))).toMatchObject({ copies, copiedBytes: size });
      expect(costOf(() => typerep.unpack(packed, buffer, layout))).toMatchObject({ copies, copiedBytes: size });
    }
  });

  const displacements = Array.from({ length: 10_000 }, (_, i) => 30 * ((i * 7919) % 10_000) + (i % 7));

  it.each([
    ['scattered elements', types.indexedBlock({ blockLength: 1, displacements, of })],
    ['a negative stride', types.vector({ count: 10_000, blockLength: 1, stride: -30, of })],
    ['a pitch beyond the limit', types.hvector({ count: 3, blockLength: 5, stride: MiB + 8, of })],
  ])('packs %s without a kernel in a few copies, and writes no gap', async (_, type) => {
    await withoutKernels();
    const layout = { type, base: -type.trueLowerBound };
    const [data, packed, back] = [randomBytes(type.trueExtent), randomBytes(type.size), new Uint8Array(type.size)];
    const buffer = runtime.allocDevice(data.length);
    typerep.copy(data, buffer);
    expect(costOf(() => typerep.unpack(packed, buffer, layout)).copiedBytes).toBe(type.size);
    expect(costOf(() => typerep.pack(buffer, back, layout)).copies).toBeLessThanOrEqual(6);
    typerep.unpack(packed, data, layout);
    same(download(buffer), data);
    same(back, packed);
  });

  it('joins the runs of a strided put into one 2-D copy, and does not read ahead for one word', () => {
    const [buffer, word] = [runtime.allocDevice(MiB), randomBytes(8)];
    const payload = typerep.payloadOf('data', buffer, {});
    const expected = new Uint8Array(MiB);
    const put = costOf(() => {
      for (let at = 16; at < 40_000; at += 40) {
        payload.write(at, word, 0, 8);
        expected.set(word, at);
      }
      payload.finish();
    });
    expect(put).toMatchObject({ copies: 1, copiedBytes: 8000 });
    same(download(buffer), expected);
    const reader = typerep.payloadOf('data', buffer, {});
    expect(costOf(() => reader.read(56, word, 0, 8)).copies).toBe(1);
    reader.finish();
  });

  it('moves wide rows by one 2-D copy, and loads no kernel for them', () => {
    const type = types.vector({ count: 1000, blockLength: 64, stride: 128, of });
    const [buffer, packed] = [runtime.allocDevice(MiB), runtime.allocDevice(type.size)];
    expect(costOf(() => typerep.pack(buffer, packed, { type }))).toMatchObject({ copies: 1, launches: 0 });
  });

  it('pins memory from runtime.alloc once, until it is freed, and never a typed array', () => {
    const [buffer, frame] = [runtime.allocDevice(2 * MiB), runtime.alloc(2 * MiB)];
    expect(regionOf(frame).kind).toBe(MemoryKind.UnregisteredHost);
    expect(costOf(() => typerep.copy(frame, buffer))).toMatchObject({ pinnedBytes: 2 * MiB, pageableCopies: 0 });
    expect(regionOf(frame.subarray(8)).kind).toBe(MemoryKind.RegisteredHost);
    expect(costOf(() => typerep.copy(buffer, frame))).toMatchObject({ pinnedBytes: 0, copies: 1, pageableCopies: 0 });
    expect(costOf(() => runtime.free(frame)).pinnedBytes).toBe(-2 * MiB);
    expect(costOf(() => download(buffer))).toMatchObject({ pinnedBytes: 0, copies: 1, queries: 0 });
  });

  it('gives memory that comes back at the same address a new buffer id, and retires the old', () => {
    const retired = [];
    runtime.registry.resolve(MEMORY).onRetired((bufferId) => retired.push(bufferId));
    const first = runtime.allocDevice(4096);
    const old = regionOf(first);
    expect(regionOf(first.subarray(8)).bufferId).toBe(old.bufferId);
    runtime.free(first);
    expect(retired).toEqual([old.bufferId]);
    const fresh = regionOf(runtime.allocDevice(4096, { managed: true }));
    expect([old.kind, fresh.kind, fresh.address]).toEqual([MemoryKind.Device, MemoryKind.Managed, old.address]);
    expect(fresh.bufferId).not.toBe(old.bufferId);
  });

  it("follows another library's allocation by the driver's buffer id, and never frees it", () => {
    const address = allocateForeign(4096);
    const [low, high] = [runtime.wrapDevice(address, 100), runtime.wrapDevice(BigInt(address + 1000), 100)];
    const old = regionOf(high);
    expect(old).toMatchObject({ bufferId: regionOf(low).bufferId, allocationAddress: address, allocationLength: 4096 });
    runtime.free(low);
    expect(download(high)).toHaveLength(100);
    freeForeign(address);
    expect(allocateForeign(4096)).toBe(address);
    expect(() => download(high)).toThrow(failure('INVALID_ARGUMENT', 'freed'));
    const fresh = runtime.wrapDevice(address, 100);
    expect(regionOf(fresh).bufferId).not.toBe(old.bufferId);
    runtime.free(fresh);
    freeForeign(address);
  });

  it('sets SYNC_MEMOPS before a network card gets an address', () => {
    const buffer = runtime.allocDevice(64);
    const value = new Uint32Array(new ArrayBuffer(4));
    const pointers = new BigUint64Array(new ArrayBuffer(8)).fill(koffi.address(value));
    const isSet = () => {
      const [attributes, data] = [Int32Array.of(SYNC_MEMOPS), Number(koffi.address(pointers))];
      driver.call('cuPointerGetAttributes', 1, attributes, data, Number(buffer.pointer));
      return value[0];
    };
    expect(isSet()).toBe(0);
    regionOf(buffer);
    expect(isSet()).toBe(1);
  });

  it("reaches a second GPU, and leaves the thread's current context as it was", () => {
    const current = () => {
      const context = new BigUint64Array(1);
      library.func('int cuCtxGetCurrent(void *)')(context);
      return context[0];
    };
    const address = allocateForeign(MiB, 1);
    const data = randomBytes(MiB);
    asAnotherLibrary(() => {
      const theirs = current();
      const [first, second] = [runtime.allocDevice(MiB), runtime.wrapDevice(address, MiB)];
      typerep.copy(data, first);
      typerep.copy(first, second);
      same(download(second), data);
      expect(regionOf(second).device.ordinal).toBe(1);
      expect(() => runtime.allocDevice(2 ** 40)).toThrow(failure('RESOURCE_EXHAUSTED', 'CUDA_ERROR_OUT_OF_MEMORY'));
      expect(current()).toBe(theirs);
    }, 1);
    expect(current()).toBe(0n);
    freeForeign(address);
  });

  it('reports a failed context to the transfer that it hit, and still gives everything back at close', async () => {
    const buffer = runtime.allocDevice(2 * MiB);
    typerep.copy(runtime.alloc(2 * MiB), buffer);
    const payload = typerep.payloadOf('into', buffer, {});
    payload.write(0, new Uint8Array(MiB), 0, MiB);
    const fail = library.func('void stand_in_fail(int)');
    fail(ILLEGAL_ADDRESS);
    try {
      expect(() => payload.finish()).toThrow(failure('COMPONENT_FAILED', 'CUDA_ERROR_ILLEGAL_ADDRESS'));
      await runtime.close();
    } finally {
      fail(0);
    }
    expect(counts()).toMatchObject({ allocations: 0, pinnedBytes: 0, handles: 0 });
  });

  it.each([
    [{ accelerator_cuda_library: 'libcuda-absent.so' }, 'accelerator_cuda_library'],
    [{ accelerator_cuda_device: 2 }, 'has 2 devices'],
  ])('is unavailable with %j, and says why', async (params, text) => {
    const opening = init({ job: false, params: { ...cudaParams(), ...params } });
    await expect(opening).rejects.toThrow(failure('UNAVAILABLE', text));
  });

  it('serves an accelerator that has none of the optional members', async () => {
    const open = () => {
      const module = new CudaModule(standInCuda(), 0);
      const device = module.device(0);
      const fence = device.fence.bind(device);
      const optional = { ipc: undefined, openKernels: undefined, waitForStream: undefined };
      Object.assign(device, optional, { fence: () => ({ wait: fence().wait }) });
      return module;
    };
    const components = [defineComponent({ framework: 'accelerator', name: 'plain', open })];
    const other = await init({ job: false, components, params: { accelerator: 'plain' } });
    const type = types.vector({ count: 200_000, blockLength: 1, stride: 2, of: types.int32 });
    const [data, buffer, back] = [randomBytes(type.size), other.allocDevice(2 * MiB), new Uint8Array(type.size)];
    await Promise.all([other.world.send(data, { to: 0 }), other.world.recv(buffer, { type })]);
    await Promise.all([other.world.send(buffer, { to: 0, type }), other.world.recv(back)]);
    same(back, data);
    expect(() => buffer.after(0)).toThrow(failure('UNAVAILABLE', 'stream'));
    await other.close();
  });

  it('refuses managed memory on a GPU that has none', async () => {
    const other = await init({ job: false, params: { ...cudaParams(), accelerator_cuda_device: 1 } });
    expect(() => other.allocDevice(1, { managed: true })).toThrow(failure('UNAVAILABLE', 'managed memory'));
    await other.close();
  });
});
