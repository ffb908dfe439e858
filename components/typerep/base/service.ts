import { checkBoolean, checkInteger, checkOptions, invalidArgument } from '../../../framework/arguments';
import { defineService } from '../../../framework/contracts/component';
import type { Data, DeviceBuffer, Payload } from '../../../framework/contracts/memory';
import {
  TYPEREP,
  TYPEREP_FRAMEWORK,
  type CopyOptions,
  type Kernel,
  type PackOptions,
  type Typerep,
  type TyperepModule,
} from '../../../framework/contracts/typerep';
import type { Counter } from '../../../framework/counters';
import { checkDatatype, type Datatype } from '../../../framework/datatype/datatype';
import { place, withExplicitType, type Layout, type Placement } from '../../../framework/datatype/placement';
import { RankwireError } from '../../../framework/errors';
import { bytesOf } from '../../../framework/memory/bytes';
import { ACCELERATORS, type Accelerators } from '../../../framework/memory/device-buffer';
import { HostPayload } from '../../../framework/memory/host-payload';
import { MEMORY, type Memory } from '../../../framework/memory/memory';
import { PROGRESS } from '../../../framework/progress/progress';
import { REGISTRY } from '../../../framework/registry/registry';
import { DEVICE_PARAMS, type DeviceContext } from './device-params';
import type * as Devices from './device-paths';
import { knownBytesOf } from './lanes';
import { StridedPayload } from './strided-payload';

const WHOLE: Layout = {};

/** A copy between two strided layouts goes through this much memory at a time, which stays in the cache. */
const RELAY_BYTES = 32 * 1024;

/** Checks arguments, tells host from device memory, and hands strided host data to the selected component. */
class TyperepService implements Typerep {
  private readonly memory: Memory;
  private readonly pointerQueries: Counter;
  private readonly kernels = new WeakMap<Datatype, Kernel>();
  private module: TyperepModule | undefined;
  private relay: Uint8Array | undefined;
  private closed = false;
  private accelerators: Accelerators | undefined;
  private devices: Devices.DevicePaths | undefined;

  constructor(private readonly context: DeviceContext) {
    this.memory = context.memory;
    this.pointerQueries = context.counters.counter('pointer_queries');
  }

  payloadOf(argument: string, data: Data, layout: Layout, h2h = false): Payload {
    const bytes = layout.type === undefined ? bytesOf(argument, data) : knownBytesOf(argument, data);
    if (bytes === null) {
      if (h2h) throw invalidArgument(argument, 'host memory, as `h2h` claims', data);
      this.pointerQueries.value++;
      return this.devicePayloadOf(argument, data, layout);
    }
    const placement = place(argument, bytes.length, layout, data);
    if (placement.contiguous) return new HostPayload(this.memory, bytes, placement.origin, placement.size);
    return new StridedPayload(bytes, placement, this.kernelOf(placement));
  }

  pack(data: Data, packed: Data, options?: PackOptions): number {
    return this.convert('pack', data, packed, this.checkCall(options));
  }

  unpack(packed: Data, into: Data, options?: PackOptions): number {
    return this.convert('unpack', into, packed, this.checkCall(options));
  }

  copy(data: Data, into: Data, given?: CopyOptions): number {
    const options = this.checkCall(given);
    const h2h = checkH2h(options);
    const source = this.payloadOf('data', data, options, h2h);
    const target = this.payloadOf('into', into, withExplicitType(targetLayoutOf(options), data), h2h);
    return this.transfer(source, target, options, 'copy');
  }

  close(): void {
    this.closed = true;
  }

  private checkCall<Options extends object>(options: Options | undefined): Partial<Options> {
    if (this.closed) throw new RankwireError('CLOSED', 'typerep: the runtime is closed');
    return checkOptions(options);
  }

  /** Anything that is not host memory comes here, once for an operation. */
  private devicePayloadOf(argument: string, data: Data, layout: Layout): Payload {
    const accelerators = (this.accelerators ??= this.context.resolve(ACCELERATORS));
    const range = accelerators.rangeOf(argument, data);
    if (range === null) {
      throw invalidArgument(argument, 'a typed array, Buffer, DataView, ArrayBuffer or device buffer', data);
    }
    if (this.devices === undefined) {
      // eslint-disable-next-line @typescript-eslint/no-require-imports -- a program with no device should not pay to load it
      const { DevicePaths } = require('./device-paths') as typeof Devices;
      this.devices = new DevicePaths(this.context, accelerators, this.context.resolve(PROGRESS));
    }
    return this.devices.payloadOf(range, place(argument, (data as DeviceBuffer).byteLength, layout));
  }

  private kernelOf({ type, shape }: Placement): Kernel {
    let kernel = this.kernels.get(type);
    if (kernel === undefined) {
      this.module ??= this.context.resolve(REGISTRY).openBestSync(TYPEREP_FRAMEWORK).module;
      kernel = this.module.prepare(shape, type.extent);
      this.kernels.set(type, kernel);
    }
    return kernel;
  }

  /** Host to host, which is all that most programs do, needs no payloads. */
  private convert(call: 'pack' | 'unpack', data: Data, packed: Data, options: PackOptions): number {
    const packing = call === 'pack';
    const argument = packing ? 'data' : 'into';
    const h2h = checkH2h(options);
    const bytes = knownBytesOf(argument, data);
    const packedBytes = knownBytesOf('packed', packed);
    if (bytes === null || packedBytes === null) {
      const laidOut = this.payloadOf(argument, data, options, h2h);
      const flat = this.payloadOf('packed', packed, WHOLE, h2h);
      return packing ? this.transfer(laidOut, flat, options, call) : this.transfer(flat, laidOut, options, call);
    }
    const placement = place(argument, bytes.length, options, data);
    const { origin, size } = placement;
    const position = checkPosition(options, size);
    const length = Math.min(size - position, packedBytes.length, checkMaxBytes(options));
    if (length === 0) return 0;
    if (placement.contiguous) {
      if (packing) moveBytes(packedBytes, 0, bytes, origin + position, length);
      else moveBytes(bytes, origin + position, packedBytes, 0, length);
    } else if (packing) this.kernelOf(placement).pack(bytes, origin, position, packedBytes, 0, length);
    else this.kernelOf(placement).unpack(bytes, origin, position, packedBytes, 0, length);
    return length;
  }

  private transfer(source: Payload, target: Payload, options: PackOptions, call: 'pack' | 'unpack' | 'copy'): number {
    try {
      const position = checkPosition(options, call === 'unpack' ? target.size : source.size);
      if (call === 'copy' && source.size > target.size) throw truncated(source.size, target.size);
      const from = call === 'unpack' ? 0 : position;
      const to = call === 'pack' ? 0 : position;
      const length = Math.min(source.size - from, target.size - to, checkMaxBytes(options));
      if (length > 0) this.move(source, from, target, to, length);
      return length;
    } finally {
      try {
        source.finish();
      } finally {
        target.finish();
      }
    }
  }

  move(source: Payload, from: number, target: Payload, to: number, length: number): void {
    if (this.devices?.copyDirectly(source, from, target, to, length)) return;
    if (source.bytes !== null && target.bytes !== null) {
      moveBytes(target.bytes, target.offset + to, source.bytes, source.offset + from, length);
    } else if (target.bytes !== null) {
      source.read(from, target.bytes, target.offset + to, length);
    } else if (source.bytes !== null) {
      target.write(to, source.bytes, source.offset + from, length);
    } else {
      const relay = (this.relay ??= new Uint8Array(RELAY_BYTES));
      for (let done = 0; done < length; done += RELAY_BYTES) {
        const chunk = Math.min(RELAY_BYTES, length - done);
        source.read(from + done, relay, 0, chunk);
        target.write(to + done, relay, 0, chunk);
      }
    }
  }
}

/** Unlike `copyBytes`, it allows the two ranges to overlap. */
function moveBytes(to: Uint8Array, toOffset: number, from: Uint8Array, fromOffset: number, length: number): void {
  to.set(length === from.length ? from : new Uint8Array(from.buffer, from.byteOffset + fromOffset, length), toOffset);
}

function checkPosition({ packedOffset }: PackOptions, size: number): number {
  return packedOffset === undefined ? 0 : checkInteger('packedOffset', packedOffset, 0, size);
}

function checkMaxBytes({ maxBytes = Infinity }: PackOptions): number {
  return maxBytes === Infinity ? maxBytes : checkInteger('maxBytes', maxBytes);
}

function checkH2h({ h2h = false }: PackOptions): boolean {
  return checkBoolean('h2h', h2h);
}

function targetLayoutOf({ type, count, base, targetType, targetCount, targetBase }: CopyOptions): Layout {
  if (targetCount !== undefined) checkInteger('targetCount', targetCount);
  if (targetBase !== undefined) checkInteger('targetBase', targetBase, Number.MIN_SAFE_INTEGER);
  if (targetType !== undefined)
    return { type: checkDatatype('targetType', targetType), count: targetCount, base: targetBase };
  return { type, count: targetCount ?? count, base: targetBase ?? base };
}

function truncated(size: number, room: number): RankwireError {
  return new RankwireError(
    'TRUNCATED',
    `typerep: cannot copy ${size} bytes to a layout of ${room}; give a larger \`into\` or targetCount, or a smaller count`,
  );
}

export const typerepService = defineService({
  token: TYPEREP,
  params: DEVICE_PARAMS,
  needs: { memory: MEMORY },
  create: (context): Typerep => new TyperepService(context),
});
