import { types, type Runtime } from '../../index';
import type { BareGpu } from './bare-gpu';

export interface Timing {
  readonly name: string;
  readonly gigabytesPerSecond: number;
  /** Its time over the driver's. */
  readonly ratio: number;
  readonly hasGoal: boolean;
  /** The ratio that it should stay within. */
  readonly goal?: number;
}

const PASSES = 8;
const GOALS: Record<string, number> = { 'runtime.alloc': 1.1, 'between ranks': 1.2 };

export async function timeCopies(runtime: Runtime, gpu: BareGpu, bytes: number): Promise<Timing[]> {
  const { typerep, world } = runtime;
  const buffer = runtime.allocDevice(bytes);
  const [address, pinned] = [Number(buffer.pointer), gpu.allocatePinned(bytes)];
  const [shared, plain] = [runtime.alloc(bytes), new Uint8Array(bytes).fill(1)];
  const h2d = await compare('H2D', bytes, {
    driver: () => gpu.copy('cuMemcpyHtoDAsync', address, pinned, bytes),
    'runtime.alloc': () => typerep.copy(shared, buffer),
    'typed array': () => typerep.copy(plain, buffer),
    message: () => Promise.all([world.recv(buffer), world.send(plain, { to: 0 })]),
  });
  const d2h = await compare('D2H', bytes, {
    driver: () => gpu.copy('cuMemcpyDtoHAsync', pinned, address, bytes),
    'runtime.alloc': () => typerep.copy(buffer, shared),
    'typed array': () => typerep.copy(buffer, plain),
    message: () => Promise.all([world.recv(plain), world.send(buffer, { to: 0 })]),
  });
  return [...h2d, ...d2h];
}

/** Both ranks call it, and rank 0's times count: a send ends when the receiver's copy has. */
export function timePair(runtime: Runtime, gpu: BareGpu, bytes: number): Promise<Timing[]> {
  const { world } = runtime;
  const [data, into] = [runtime.allocDevice(bytes), runtime.allocDevice(bytes)];
  const isFirst = world.rank === 0;
  return compare('D2D', bytes, {
    driver: () => isFirst && gpu.copy('cuMemcpyDtoDAsync', Number(into.pointer), Number(data.pointer), bytes),
    'between ranks': () => (isFirst ? world.sendSync(data, { to: 1 }) : world.recvSync(into)),
    allreduce: () => world.allreduceSync(data, { op: 'sum', type: types.float32, into }),
  });
}

/** The contenders take turns, and each keeps its fastest pass. */
async function compare(direction: string, bytes: number, contenders: Record<string, () => unknown>): Promise<Timing[]> {
  const fastest: Record<string, number> = {};
  for (let pass = 0; pass < PASSES; pass++) {
    for (const [name, copy] of Object.entries(contenders)) {
      const start = performance.now();
      await copy();
      fastest[name] = Math.min(fastest[name] ?? Infinity, performance.now() - start);
    }
  }
  return Object.entries(fastest).map(([name, ms]) => ({
    name: `${direction}, ${name}`,
    gigabytesPerSecond: bytes / ms / 1e6,
    ratio: ms / fastest.driver,
    hasGoal: name in GOALS,
    goal: GOALS[name],
  }));
}
