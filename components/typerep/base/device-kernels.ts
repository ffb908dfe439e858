import type { Device, DeviceKernels, LayoutCopy, Reduction } from '../../../framework/contracts/accelerator';
import type { DeviceReducer } from '../../../framework/contracts/typerep';
import type { Counter } from '../../../framework/counters';
import { ELEMENT_SIZES } from '../../../framework/datatype/datatype';
import { concatenate, repeat, run } from '../../../framework/datatype/shape';
import { messageOf } from '../../../framework/errors';
import { addressOf } from '../../../framework/platform/block';
import type { DeviceContext } from './device-params';
import { Walker, WalkingKernel } from './walker';

/** A device's kernels. Each must give the host's result once before it is trusted with a program's data. */
export class CheckedKernels {
  private kernels: DeviceKernels | undefined;
  private readonly verdicts = new Map<string, boolean>();
  private readonly launches: Counter;
  private readonly refusals: Counter;

  constructor(
    private readonly device: Device,
    private readonly context: DeviceContext,
  ) {
    this.launches = context.counters.counter('kernel_launches');
    this.refusals = context.counters.counter('kernels_refused');
  }

  canCopyLayouts(): boolean {
    return this.context.params.packKernels && this.passes('packing', 'typerep_pack_kernels', checkLayouts);
  }

  canReduce(reducer: DeviceReducer): boolean {
    if (!this.context.params.reduceKernels) return false;
    const name = `the ${reducer.operator} of ${reducer.element}`;
    return this.passes(name, 'typerep_reduce_kernels', (device, kernels) => checkReduction(device, kernels, reducer));
  }

  copyLayout(copy: LayoutCopy): void {
    this.launches.value++;
    this.kernels!.copyLayout(copy);
  }

  reduce(reduction: Reduction): void {
    this.launches.value++;
    this.kernels!.reduce(reduction);
  }

  private passes(name: string, parameter: string, check: (device: Device, kernels: DeviceKernels) => void): boolean {
    const { device, verdicts } = this;
    if (!device.openKernels) return false;
    if (verdicts.has(name)) return verdicts.get(name)!;
    try {
      check(device, (this.kernels ??= device.openKernels()));
      verdicts.set(name, true);
    } catch (thrown) {
      verdicts.set(name, false);
      this.refusals.value++;
      this.context.log.warn(
        `the kernel for ${name} failed its check on ${device.name} (${messageOf(thrown)}), so that is done without it; ${parameter} = false skips the attempt`,
      );
    }
    return verdicts.get(name)!;
  }
}

function noise(length: number): Uint8Array {
  return new Uint8Array(length).map((_, i) => Math.imul(i * i + i, 0x9e3779b1) >>> 24);
}

/** Does one thing to two copies of `memory`, on the device and on the host, and throws unless they end up alike. */
function compare(device: Device, memory: Uint8Array, onDevice: (address: number) => void, onHost: () => void): void {
  const result = new Uint8Array(memory.length);
  const allocation = device.allocate(memory.length, false);
  try {
    device.copy('h2d', allocation.address, addressOf(memory), memory.length);
    onDevice(allocation.address);
    device.copy('d2h', addressOf(result), allocation.address, memory.length);
    device.synchronize();
  } finally {
    device.free(allocation);
  }
  onHost();
  const at = memory.findIndex((byte, i) => byte !== result[i]);
  if (at >= 0) throw new Error(`byte ${at} is ${result[at]}, where the host has ${memory[at]}`);
}

/** The shape has every kind of part, and the positions call for every width of word. */
function checkLayouts(device: Device, kernels: DeviceKernels): void {
  const gathered = concatenate([run(8), run(8), run(8)], [0, 40, 16]);
  const shape = concatenate([run(24), repeat(gathered, 3, -64), repeat(run(16), 2, 32)], [0, 168, 224]);
  const [extent, items] = [288, 24];
  const packedAt = extent * items;
  const host = new WalkingKernel(shape, extent, new Walker(true), new Walker(false));
  for (const packing of [true, false]) {
    for (const position of [8, 4, 2, 1]) {
      const length = shape.size * items - position;
      const memory = noise(2 * packedAt);
      compare(
        device,
        memory,
        (origin) => kernels.copyLayout({ packing, shape, extent, origin, position, packed: origin + packedAt, length }),
        () => host[packing ? 'pack' : 'unpack'](memory, 0, position, memory, packedAt, length),
      );
    }
  }
}

const HARD_FLOATS = [0, -0, 1, -1.5, 0.1, Infinity, -Infinity, NaN, 1e-40, 1e-310, 3e38, -1e308];

/** Every pair of the values that implementations differ on, and then noise. */
function checkReduction(device: Device, kernels: DeviceKernels, reducer: DeviceReducer): void {
  const { operator, element } = reducer;
  const size = ELEMENT_SIZES[element];
  const floats = (size === 4 ? Float32Array : Float64Array).from(HARD_FLOATS);
  const sign = 1n << BigInt(8 * size - 1);
  const hard = [0n, 1n, -1n, sign, sign - 1n].map((bits) => new Uint8Array(BigInt64Array.of(bits).buffer, 0, size));
  if (element.startsWith('float'))
    HARD_FLOATS.forEach((_, i) => hard.push(new Uint8Array(floats.buffer, i * size, size)));
  const length = 1001 * size;
  const memory = noise(3 * length + size);
  for (let pair = 0; pair < hard.length ** 2; pair++) {
    memory.set(hard[pair % hard.length], pair * size);
    memory.set(hard[Math.floor(pair / hard.length)], length + pair * size);
  }
  compare(
    device,
    memory,
    (left) => kernels.reduce({ operator, element, target: left + 2 * length, left, right: left + length, length }),
    () => reducer.combine(memory, 2 * length, memory, 0, memory, length, length),
  );
}
