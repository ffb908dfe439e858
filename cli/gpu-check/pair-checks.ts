import assert from 'node:assert/strict';
import { ELEMENT_SIZES, type ElementKind } from '../../framework/datatype';
import { types, type DeviceBuffer, type Layout, type Runtime } from '../../index';
import { assertHolds, assertSame, growthOf, upload, type Check } from './checks';

const BYTES = 3 * 2 ** 20;
const REDUCED_BYTES = 2 ** 18;
const ELEMENTS = (Object.keys(ELEMENT_SIZES) as ElementKind[]).filter((element) => element !== 'byte');
const ARITHMETIC = ['sum', 'product', 'min', 'max'] as const;
const BITWISE = ['and', 'or', 'xor'] as const;
const TIMEOUT = { timeout: 30_000 };

const peerOf = ({ world }: Runtime) => 1 - world.rank;

/** Either rank can make the other's. */
function patternOf(seed: number): Uint8Array {
  return new Uint8Array(new Int32Array(BYTES / 4).map((_, i) => Math.imul(i + 1, 2 * seed + 0x9e3779b1)).buffer);
}

function exchange(runtime: Runtime, data: DeviceBuffer, into: DeviceBuffer, layout: Layout = {}): Promise<unknown> {
  const options = { ...layout, ...TIMEOUT };
  return Promise.all([
    runtime.world.send(data, { to: peerOf(runtime), ...options }),
    runtime.world.recv(into, options),
  ]);
}

/** Gives what asserts it, so that a rank fails only once the other no longer needs it. */
async function avoidingHost(runtime: Runtime, action: () => Promise<unknown>): Promise<() => void> {
  const bytes = await growthOf(runtime, 'typerep_device_host_bytes', action);
  return () =>
    assert.equal(bytes, 0, `${bytes} bytes went through the host; --mca accelerator_base_verbose info says why`);
}

/** Both ranks run each of these at once. */
export const PAIR_CHECKS: Record<string, Check> = {
  async 'a message between two ranks, from device to device'(runtime, gpu) {
    const [data, into] = [upload(runtime, patternOf(runtime.world.rank)), runtime.allocDevice(BYTES)];
    const assertDirect = await avoidingHost(runtime, () => exchange(runtime, data.subarray(3), into));
    assertSame(gpu.read(into.pointer, BYTES - 3), patternOf(peerOf(runtime)).subarray(3));
    assertDirect();
  },
  async 'a strided message between them'(runtime, gpu) {
    const layout = { type: types.vector({ count: BYTES / 16, blockLength: 1, stride: 4, of: types.float32 }) };
    const [data, into] = [upload(runtime, patternOf(runtime.world.rank)), runtime.allocDevice(BYTES)];
    const assertDirect = await avoidingHost(runtime, () => exchange(runtime, data, into, layout));
    const expected = new Uint8Array(BYTES);
    runtime.typerep.copy(patternOf(peerOf(runtime)), expected, layout);
    assertHolds(gpu, into, expected);
    assertDirect();
  },
  async 'memory that is freed and allocated again is opened again'(runtime, gpu) {
    const received = [0, 2, 4].map((seed) => ({ seed, into: runtime.allocDevice(BYTES) }));
    for (const { seed, into } of received) {
      const data = upload(runtime, patternOf(seed + runtime.world.rank));
      await exchange(runtime, data, into);
      runtime.free(data);
      for (let i = 0; i < 2; i++) await runtime.world.barrier(TIMEOUT);
    }
    for (const { seed, into } of received) assertHolds(gpu, into, patternOf(seed + peerOf(runtime)));
  },
  async 'managed memory goes between them through the host'(runtime, gpu) {
    const into = runtime.allocDevice(BYTES);
    await exchange(runtime, upload(runtime, patternOf(runtime.world.rank), true), into);
    assertHolds(gpu, into, patternOf(peerOf(runtime)));
  },
  async 'a put and a get, from device to device'(runtime, gpu) {
    const [peer, mine] = [peerOf(runtime), patternOf(runtime.world.rank)];
    const [data, part, back] = [upload(runtime, mine), runtime.allocDevice(BYTES), runtime.allocDevice(BYTES)];
    const window = await runtime.world.createWindow(part, TIMEOUT);
    const assertDirect = await avoidingHost(runtime, async () => {
      await window.put(data, { to: peer, offset: 0 });
      await window.get(back, { from: peer, offset: 0 });
      await window.close(TIMEOUT);
    });
    assertHolds(gpu, part, patternOf(peer));
    assertHolds(gpu, back, mine);
    assertDirect();
  },
  async 'an allreduce by kernels, of every type and with every operator'(runtime, gpu) {
    const { world } = runtime;
    const operand = patternOf(world.rank).slice(0, REDUCED_BYTES);
    const [data, expected] = [upload(runtime, operand), new Uint8Array(REDUCED_BYTES)];
    const assertions = [];
    for (const element of ELEMENTS) {
      for (const op of element.startsWith('float') ? ARITHMETIC : [...ARITHMETIC, ...BITWISE]) {
        const [options, into] = [{ op, type: types[element], ...TIMEOUT }, runtime.allocDevice(REDUCED_BYTES)];
        await world.allreduce(operand, { ...options, into: expected });
        assertions.push(await avoidingHost(runtime, () => world.allreduce(data, { ...options, into })));
        const isSame = gpu.read(into.pointer, REDUCED_BYTES).equals(expected);
        assertions.push(() => assert.ok(isSame, `the ${op} of ${element} differs from the host's`));
        runtime.free(into);
      }
    }
    for (const assertion of assertions) assertion();
  },
};
