import { param, type ParamValues } from '../../../config';
import type { ComponentContext } from '../../../framework/contracts/component';
import type { Memory } from '../../../framework/memory/memory';

export const DEVICE_PARAMS = {
  stagingChunk: param.size({
    default: '512k',
    min: '1k',
    max: '256m',
    level: 'tuner',
    help: 'The most that one copy moves between a device and a pinned staging buffer. A transfer uses two such buffers.',
  }),
  stagingTransfers: param.integer({
    default: 8,
    min: 2,
    level: 'tuner',
    help: 'How many transfers can hold staging buffers on a device at once. Further ones take turns.',
  }),
  stagingBacklog: param.size({
    default: '64m',
    level: 'tuner',
    help: 'How much received data may wait in ordinary memory while a device is busy. Past it, receiving blocks the thread.',
  }),
  pinMinimum: param.size({
    default: '1m',
    level: 'tuner',
    help: 'A device copy of this size pins memory from `runtime.alloc` until it is freed. `inf`: never.',
  }),
  deviceScratch: param.size({
    default: '256m',
    level: 'tuner',
    help: 'The most memory on a device that holds packed messages and partial reductions. Past it, they go through the host.',
  }),
  packKernels: param.boolean({
    default: true,
    help: 'Whether thin and irregular layouts in device memory are packed and unpacked by a kernel.',
  }),
  reduceKernels: param.boolean({
    default: true,
    help: 'Whether the built-in reductions of device buffers run on the device.',
  }),
};

export type DeviceContext = ComponentContext<ParamValues<typeof DEVICE_PARAMS>> & { readonly memory: Memory };
