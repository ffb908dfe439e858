import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { messageOf } from '../../framework/errors';
import { ACCELERATORS } from '../../framework/memory/device-buffer';
import { types, type Datatype, type DeviceBuffer, type Runtime } from '../../index';
import type { BareGpu } from './bare-gpu';

export type Check = (runtime: Runtime, gpu: BareGpu) => void | Promise<void>;

export interface CheckResult {
  readonly name: string;
  readonly failure?: string;
}

const BYTES = 3 * 2 ** 20 + 5;

export function assertSame(actual: Uint8Array, expected: Uint8Array): void {
  const at = expected.findIndex((byte, index) => byte !== actual[index]);
  assert.ok(at < 0, `byte ${at} is ${actual[at]}, not ${expected[at]}`);
}

export const assertHolds = (gpu: BareGpu, buffer: DeviceBuffer, expected: Uint8Array) =>
  assertSame(gpu.read(buffer.pointer, buffer.byteLength), expected);

export function upload(runtime: Runtime, data: Uint8Array, managed = false): DeviceBuffer {
  const buffer = runtime.allocDevice(data.length, { managed });
  runtime.typerep.copy(data, buffer);
  return buffer;
}

/** What an action adds to a counter. */
export async function growthOf(runtime: Runtime, counter: string, action: () => unknown): Promise<number> {
  const before = runtime.stats()[counter] ?? 0;
  await action();
  return (runtime.stats()[counter] ?? 0) - before;
}

function roundTrip(managed: boolean): Check {
  return (runtime, gpu) => {
    const data = randomBytes(BYTES);
    const buffer = upload(runtime, data, managed);
    assertHolds(gpu, buffer, data);
    for (const back of [new Uint8Array(BYTES), runtime.alloc(BYTES)]) {
      runtime.typerep.copy(buffer, back);
      assertSame(back, data);
    }
  };
}

/** Every leg of pack and unpack, against the same call on the host. */
function layout(build: () => Datatype): Check {
  return (runtime, gpu) => {
    const { typerep } = runtime;
    const type = build();
    const options = { type, base: -type.trueLowerBound };
    const [data, target] = [randomBytes(type.trueExtent), randomBytes(type.trueExtent)];
    const packed = new Uint8Array(type.size);
    const [onDevice, packedOnHost] = [upload(runtime, data), new Uint8Array(type.size)];
    const packedOnDevice = runtime.allocDevice(type.size);
    typerep.pack(data, packed, options);
    typerep.pack(onDevice, packedOnHost, options);
    typerep.pack(onDevice, packedOnDevice, options);
    assertSame(packedOnHost, packed);
    assertHolds(gpu, packedOnDevice, packed);

    const targets = [upload(runtime, target), upload(runtime, target)];
    typerep.unpack(packed, target, options);
    typerep.unpack(packed, targets[0], options);
    typerep.unpack(packedOnDevice, targets[1], options);
    for (const buffer of targets) assertHolds(gpu, buffer, target);
  };
}

/** A kernel that fails its own check gives way to copies, which would pass. */
function byKernel(check: Check): Check {
  return async (runtime, gpu) => {
    assert.ok(await growthOf(runtime, 'typerep_kernel_launches', () => check(runtime, gpu)), 'no kernel was used');
  };
}

const scattered = () => Array.from({ length: 20_000 }, (_, i) => 5 * ((i * 7919) % 20_000) + (i % 3));

/** Results are read back by the bare driver, so that a fault cannot cancel itself out. */
export const CHECKS: Record<string, Check> = {
  'new memory is zeroed': (runtime, gpu) => assertHolds(gpu, runtime.allocDevice(BYTES), new Uint8Array(BYTES)),
  'copies to and from the device': roundTrip(false),
  'copies to and from managed memory': roundTrip(true),
  'copies within the device, overlapping'(runtime, gpu) {
    const data = randomBytes(BYTES);
    const buffer = upload(runtime, data);
    runtime.typerep.copy(buffer.subarray(0, BYTES - 7), buffer.subarray(7));
    assertHolds(gpu, buffer, data.copyWithin(7, 0));
  },
  'rows at an odd pitch, by 2-D copies': layout(() =>
    types.vector({ count: 5000, blockLength: 301, stride: 533, of: types.byte }),
  ),
  'a column, by a kernel': byKernel(
    layout(() => types.vector({ count: 4096, blockLength: 1, stride: 128, of: types.float64 })),
  ),
  'thin rows at an odd pitch, by a kernel': byKernel(
    layout(() => types.vector({ count: 100_000, blockLength: 13, stride: 37, of: types.byte })),
  ),
  'an irregular layout, by a kernel': byKernel(
    layout(() => types.indexedBlock({ blockLength: 1, displacements: scattered(), of: types.int32 })),
  ),
  async "a message follows the work in a program's stream"(runtime, gpu) {
    const [buffer, received] = [runtime.allocDevice(BYTES), new Uint8Array(BYTES)];
    const stream = gpu.fillSlowly(Number(buffer.pointer), BYTES, 200);
    await Promise.all([runtime.world.recv(received), runtime.world.send(buffer.after(stream), { to: 0 })]);
    assertSame(received, new Uint8Array(BYTES).fill(200));
  },
  async 'a message from device to device, through pinned staging'(runtime, gpu) {
    const data = randomBytes(BYTES);
    const into = runtime.allocDevice(BYTES);
    await Promise.all([runtime.world.recv(into), runtime.world.send(upload(runtime, data), { to: 0 })]);
    assertHolds(gpu, into, data);
  },
  "another library's memory is wrapped, bounded, and refused once freed"(runtime, gpu) {
    const data = randomBytes(4096);
    const address = gpu.allocate(2 ** 21);
    const wrapped = runtime.wrapDevice(address + 256, data.length);
    runtime.typerep.copy(data, wrapped);
    assertHolds(gpu, wrapped, data);
    assert.throws(() => runtime.wrapDevice(address, 2 ** 30), { code: 'OUT_OF_BOUNDS' });
    gpu.free(address);
    gpu.allocate(2 ** 21);
    assert.throws(() => runtime.typerep.copy(data, wrapped), { code: 'INVALID_ARGUMENT' });
  },
  'pinned host memory is not taken for device memory'(runtime, gpu) {
    assert.throws(() => runtime.wrapDevice(gpu.allocatePinned(64), 64), { code: 'INVALID_ARGUMENT' });
  },
  'memory can be prepared for RDMA'(runtime) {
    const { lease, address } = runtime.registry.resolve(ACCELERATORS).rangeOf('buffer', runtime.allocDevice(4096))!;
    assert.equal(lease.allocation.describe(address, 16).allocationLength, 4096);
  },
};

export async function runChecks(checks: Record<string, Check>, runtime: Runtime, gpu: BareGpu): Promise<CheckResult[]> {
  const results = [];
  for (const [name, check] of Object.entries(checks)) {
    try {
      await check(runtime, gpu);
      results.push({ name });
    } catch (error) {
      results.push({ name, failure: messageOf(error) });
    }
  }
  return results;
}
