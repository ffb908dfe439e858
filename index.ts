import { cudaAccelerator } from './components/accelerator/cuda';
import { openClAccelerator } from './components/accelerator/opencl';
import { localBootstrap, pmiBootstrap, pmixBootstrap, singletonBootstrap } from './components/bootstrap';
import { collectivesService } from './components/collectives';
import { groupcacheService } from './components/groupcache';
import { messagingService } from './components/messaging';
import { arrayMrCache } from './components/mrcache/array';
import { noMrCache } from './components/mrcache/none';
import { treeMrCache } from './components/mrcache/tree';
import { onesidedService } from './components/onesided';
import { rmaService } from './components/rma';
import { compiledTyperep } from './components/typerep/compiled';
import { interpretedTyperep } from './components/typerep/interpreted';
import { typerepService } from './components/typerep/service';
import type { Runtime } from './framework/api/runtime';
import { startRuntime, type InitOptions } from './framework/api/start';
import { assemble, type AssemblyOptions, type BuiltIns } from './framework/assemble';
import type { Token } from './framework/contracts/component';
import { inspectRegistry, type Report } from './framework/inspect';
import { MEMORY as WHOLE_MEMORY } from './framework/memory/memory';
import { ofiTransport } from './providers/ofi';
import { selfTransport } from './providers/self';
import { shmTransport } from './providers/shm';
import { ugniTransport } from './providers/ugni';
import { verbsTransport } from './providers/verbs';

const BUILT_INS: BuiltIns = {
  components: [
    pmixBootstrap,
    pmiBootstrap,
    localBootstrap,
    singletonBootstrap,

    selfTransport,
    shmTransport,
    ofiTransport,
    ugniTransport,
    verbsTransport,

    treeMrCache,
    arrayMrCache,
    noMrCache,

    compiledTyperep,
    interpretedTyperep,

    cudaAccelerator,
    openClAccelerator,
  ],
  services: [messagingService, rmaService, onesidedService, collectivesService, groupcacheService, typerepService],
};

/** Joins the job that started this process, or opens a world of one if none did. */
export function init(options?: InitOptions): Promise<Runtime> {
  return startRuntime(BUILT_INS, options);
}

/** What `rankwire info` shows: every component, whether it can run here, and every parameter. */
export async function inspect(options?: AssemblyOptions): Promise<Report> {
  return inspectRegistry(await assemble(BUILT_INS, options));
}

// Every export must keep working in later releases. docs/exports.md describes them, and a test pins them.

// For programs.
export type {
  AllgatherOptions,
  AllreduceOptions,
  AlltoallOptions,
  BroadcastOptions,
  GatherOptions,
  ReduceOptions,
  ScatterOptions,
} from './framework/api/collective-arguments';
export type { Communicator, SplitOptions, StridedOptions } from './framework/api/communicator';
export type { Connection } from './framework/api/connection';
export type { Listener } from './framework/api/listener';
export type { PlaceOptions } from './framework/connect/place';
export type {
  MatchOptions,
  ReceiveMessageOptions,
  ReceiveOptions,
  SendOptions,
  TransportReport,
} from './framework/api/point-to-point';
export type { ReduceFunction, ReduceOp } from './framework/contracts/collectives';
export type {
  AtomicOptions,
  FlushOptions,
  GetOptions,
  PutOptions,
  Window,
  WindowOptions,
} from './framework/api/window';
export type { TargetLayout, WindowRange } from './framework/contracts/onesided';
export type { Data, DeviceBuffer, HostData } from './framework/contracts/memory';
export { ANY_SOURCE, ANY_TAG, type Message, type Status } from './framework/contracts/messaging';
export type { AsyncWaitOptions, WaitOptions } from './framework/contracts/progress';
export type { CopyOptions, Packer, PackOptions } from './framework/contracts/typerep';
export { types, type Datatype, type ElementKind, type Layout } from './framework/datatype';
export { RankwireError, type ErrorCode } from './framework/errors';
export type { ComponentReport } from './framework/inspect';
export { launch, type LaunchOptions, type LaunchResult, type RankResult } from './framework/launch';
export type { DeviceOptions } from './framework/memory/accelerators';
export type { InitOptions, Report, Runtime };

// For authors of components and frameworks.
export { param, type Param, type ParamValues } from './config';
export type {
  AcceleratorModule,
  CopyDirection,
  Device,
  DriverAllocation,
  Fence,
  RowCopy,
} from './framework/contracts/accelerator';
export type { BootstrapModule } from './framework/contracts/bootstrap';
export {
  defineFramework,
  type Availability,
  type Component,
  type ComponentContext,
  type Framework,
} from './framework/contracts/component';
export { defineComponent } from './framework/contracts/define-component';
export { MemoryKind, type MemoryRegion } from './framework/contracts/memory';
export {
  Access,
  type MrCache,
  type MrCacheEntry,
  type MrCacheModule,
  type MrCacheOptions,
  type Registrar,
} from './framework/contracts/mrcache';
export type { ProgressSource } from './framework/contracts/progress';
export {
  HEADER_BYTES,
  HEADER_WORDS,
  MAX_KEY_BYTES,
  MIN_FRAGMENT,
  type AtomicOperation,
  type AtomicRequest,
  type Capability,
  type Endpoint,
  type Registration,
  type RemoteAccess,
  type RemoteRegion,
  type Transfer,
  type TransportAttributes,
  type TransportHost,
  type TransportModule,
  type TransportPeer,
  type TransportRegistrar,
} from './framework/contracts/transport';
export type { Kernel, TyperepModule } from './framework/contracts/typerep';
export type { Shape } from './framework/datatype';
export type { Counter, Counters } from './framework/counters';
export type { Logger } from './framework/logger';
export { BoundedMrCache, type CacheEntry, type RegistrationPlan } from './framework/mrcache/bounded-cache';
export { MAX_BYTES_PARAM, type CacheLimits } from './framework/mrcache/limits';
export { Registry } from './framework/registry/registry';

// What the built-in transports use beside the contracts, so that a package can do all that they do.
export { isShortage, messageOf } from './framework/errors';
export * as lifeline from './framework/lifeline';
export { copyBytes, copyMemory, NO_BYTES } from './framework/memory/bytes';
export * as native from './framework/native';
export * as guards from './framework/peers/guards';
export { Queue } from './framework/queue';

/** For `context.resolve`: the memory file behind `runtime.alloc`, into which a region's `heapOffset` points. */
export const MEMORY: Token<{ readonly heap: { readonly fd: number } }> = WHOLE_MEMORY;
