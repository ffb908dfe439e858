// `rankwire/component`, for authors of components and frameworks. docs/exports.md describes it, and a test pins it.
import type { Token } from './framework/contracts/component';
import { MEMORY as WHOLE_MEMORY } from './framework/memory/memory';

export { param, type Param, type ParamValues } from './config';
export type {
  AcceleratorModule,
  CopyDirection,
  Device,
  DeviceIpc,
  DeviceKernels,
  DriverAllocation,
  Fence,
  LayoutCopy,
  Reduction,
  RowCopy,
} from './framework/contracts/accelerator';
export {
  INPUT,
  OUTPUT,
  SCRATCH,
  span,
  type Algorithm,
  type Area,
  type Blocks,
  type CollectiveCall,
  type CollectiveGroup,
  type CollectivesModule,
  type CollectivesOffer,
  type Continuation,
  type Direct,
  type DirectWait,
  type Messenger,
  type Schedule,
  type Script,
  type Span,
  type SubgroupOperands,
} from './framework/contracts/algorithms';
export type { Reducer } from './framework/contracts/collectives';
export type { BootstrapModule } from './framework/contracts/bootstrap';
export {
  defineFramework,
  type Availability,
  type Component,
  type ComponentContext,
  type Framework,
  type Token,
} from './framework/contracts/component';
export { defineComponent } from './framework/contracts/define-component';
export { MemoryKind, type ElementType, type MemoryRegion, type TypedArray } from './framework/contracts/memory';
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
  SHORT_MESSAGE,
  type AtomicOperation,
  type AtomicRequest,
  type Capability,
  type Endpoint,
  type Registration,
  type RemoteAccess,
  type RemoteRegion,
  type ShortReceiver,
  type ShortSender,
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
export { BoundedMrCache, type CacheEntry, type RegistrationPlan } from './components/mrcache/base/bounded-cache';
export { MAX_BYTES_PARAM, type CacheLimits } from './components/mrcache/base/limits';
export { Registry } from './framework/registry/registry';

// What the built-in transports use beside the contracts, so that a package can do all that they do.
export { END_OF_STREAM, SOCKETS, type ByteStream } from './framework/contracts/sockets';
export { isShortage, messageOf, RankwireError, type ErrorCode } from './framework/errors';
export * as lifeline from './providers/base/lifeline';
export { copyBytes, copyMemory, NO_BYTES, reaches } from './framework/memory/bytes';
export { BYTE, copyElements, viewsOf } from './framework/memory/elements';
export * as native from './framework/platform';
export * as guards from './framework/peers/guards';
export { clock, createKeepAlive, delay, RESOLVED } from './framework/progress/event-loop';
export { Queue } from './framework/queue';
export { loosen } from './framework/shapes';

/** For `needs`: the memory file behind `runtime.alloc`, into which a region's `heapOffset` points. */
export const MEMORY: Token<{ readonly heap: { readonly fd: number } }> = WHOLE_MEMORY;
