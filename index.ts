import { acceleratorsService } from './components/accelerator/base/service';
import { cudaAccelerator } from './components/accelerator/cuda';
import { openClAccelerator } from './components/accelerator/opencl';
import { agreementService } from './components/agreement/service';
import { reserveRank } from './components/bootstrap/base/claim';
import { localBootstrap } from './components/bootstrap/local';
import { pmiBootstrap, reportEarlyFailure } from './components/bootstrap/pmi';
import { pmixBootstrap } from './components/bootstrap/pmix';
import { singletonBootstrap } from './components/bootstrap/singleton';
import { tcpBootstrap } from './components/bootstrap/tcp';
import { collectivesService } from './components/collectives/base/service';
import { hierCollectives } from './components/collectives/hier';
import { shmCollectives } from './components/collectives/shm';
import { tunedCollectives } from './components/collectives/tuned';
import { connectionsService } from './components/connections/service';
import { groupcacheService } from './components/groupcache/service';
import type * as Launcher from './components/launcher';
import { messagingService } from './components/messaging/service';
import { arrayMrCache } from './components/mrcache/array';
import { noMrCache } from './components/mrcache/none';
import { treeMrCache } from './components/mrcache/tree';
import { onesidedService } from './components/onesided/service';
import { rmaService } from './components/rma/service';
import { joinTimeline } from './components/trace';
import { traceService } from './components/trace/service';
import { typerepService } from './components/typerep/base/service';
import { compiledTyperep } from './components/typerep/compiled';
import { interpretedTyperep } from './components/typerep/interpreted';
import { valuesService } from './components/values/service';
import type { Runtime } from './framework/api/runtime';
import { startRuntime, type InitOptions } from './framework/api/start';
import { assemble, type AssemblyOptions, type BuiltIns } from './framework/registry/assemble';
import { inspectRegistry, type Report } from './framework/registry/inspect';
import { ofiTransport } from './providers/ofi';
import { selfTransport } from './providers/self';
import { shmTransport } from './providers/shm';
import { tcpTransport } from './providers/tcp';
import { ugniTransport } from './providers/ugni';
import { verbsTransport } from './providers/verbs';

const BUILT_INS: BuiltIns = {
  components: [
    tcpBootstrap,
    pmixBootstrap,
    pmiBootstrap,
    localBootstrap,
    singletonBootstrap,

    selfTransport,
    shmTransport,
    ofiTransport,
    ugniTransport,
    verbsTransport,
    tcpTransport,

    shmCollectives,
    hierCollectives,
    tunedCollectives,

    treeMrCache,
    arrayMrCache,
    noMrCache,

    compiledTyperep,
    interpretedTyperep,

    cudaAccelerator,
    openClAccelerator,
  ],
  services: [
    acceleratorsService,
    connectionsService,
    messagingService,
    rmaService,
    onesidedService,
    collectivesService,
    groupcacheService,
    agreementService,
    typerepService,
    valuesService,
    traceService,
  ],
};

// Both must happen before the program runs, and do nothing unless a launcher started this process.
reserveRank();
reportEarlyFailure();

/** Joins the job that started this process, or opens a world of one if none did. */
export function init(options?: InitOptions): Promise<Runtime> {
  return startRuntime(BUILT_INS, options);
}

/** What `rankwire info` shows: every component, whether it can run here, and every parameter. */
export async function inspect(options?: AssemblyOptions): Promise<Report> {
  return inspectRegistry(await assemble(BUILT_INS, options));
}

/** Runs a program on this host as a job of several ranks, and settles when all have ended. */
export function launch(options: Launcher.LaunchOptions): Promise<Launcher.LaunchResult> {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- a rank should not pay to load it
  return (require('./components/launcher') as typeof Launcher).launch(options, joinTimeline);
}

// Every export must keep working in later releases. docs/exports.md describes them, and a test pins them.

export type {
  AlgorithmQuery,
  AllgatherOptions,
  AllreduceOptions,
  AlltoallOptions,
  BroadcastOptions,
  GatherOptions,
  RecordOptions,
  ReduceOptions,
  ReduceScatterOptions,
  ScatterOptions,
} from './framework/api/collective-arguments';
export type { Cartesian, Communicator } from './framework/api/communicator';
export type { CartesianOptions, Shift } from './framework/api/grid';
export type { SplitOptions, StridedOptions } from './framework/api/group-arguments';
export type { Connection, Listener } from './framework/api/connection';
export type { PlaceOptions } from './framework/contracts/connections';
export type {
  MatchOptions,
  ReceiveMessageOptions,
  ReceiveOptions,
  SendOptions,
  TransportReport,
} from './framework/api/point-to-point';
export type { Batch, Completion } from './framework/api/batch';
export type { BatchEntry, BorrowOptions, SendReceiveOptions } from './framework/api/message-arguments';
export type {
  AlgorithmReport,
  CollectiveKind,
  RecordFunction,
  ReduceFunction,
  ReduceOp,
} from './framework/contracts/collectives';
export type {
  AccumulateOptions,
  AtomicOptions,
  FlushOptions,
  GetOptions,
  PutOptions,
  WindowOptions,
} from './framework/api/window-arguments';
export type { Window } from './framework/api/window';
export type { AccumulateOp, TargetLayout, WindowRange } from './framework/contracts/onesided';
export type {
  DestinationOptions,
  ReceiveValueOptions,
  RequestOptions,
  ServeOptions,
  ValueCollectiveOptions,
} from './framework/api/value-calls';
export type { RequestContext, RequestHandler, ValueMessage } from './framework/contracts/values';
export type { Data, DeviceBuffer, HostData } from './framework/contracts/memory';
export {
  ANY_SOURCE,
  ANY_TAG,
  NO_RANK,
  type BorrowedMessage,
  type Message,
  type Status,
} from './framework/contracts/messaging';
export type { AsyncWaitOptions, WaitOptions } from './framework/contracts/progress';
export type { CopyOptions, Packer, PackOptions } from './framework/contracts/typerep';
export { types, type Datatype, type ElementKind, type Layout } from './framework/datatype';
export { RankwireError, type ErrorCode } from './framework/errors';
export type { ComponentReport } from './framework/registry/inspect';
export type { LaunchOptions, LaunchResult, RankResult } from './components/launcher';
export type { DeviceOptions } from './framework/memory/device-buffer';
export type { InitOptions, Report, Runtime };

// Editors see the mark only on each name, not on the statement.
export {
  /** @deprecated Import it from `rankwire/component`. */ Access,
  /** @deprecated Import it from `rankwire/component`. */ BoundedMrCache,
  /** @deprecated Import it from `rankwire/component`. */ copyBytes,
  /** @deprecated Import it from `rankwire/component`. */ copyMemory,
  /** @deprecated Import it from `rankwire/component`. */ defineComponent,
  /** @deprecated Import it from `rankwire/component`. */ defineFramework,
  /** @deprecated Import it from `rankwire/component`. */ HEADER_BYTES,
  /** @deprecated Import it from `rankwire/component`. */ HEADER_WORDS,
  /** @deprecated Import it from `rankwire/component`. */ lifeline,
  /** @deprecated Import it from `rankwire/component`. */ MAX_BYTES_PARAM,
  /** @deprecated Import it from `rankwire/component`. */ MAX_KEY_BYTES,
  /** @deprecated Import it from `rankwire/component`. */ MEMORY,
  /** @deprecated Import it from `rankwire/component`. */ MemoryKind,
  /** @deprecated Import it from `rankwire/component`. */ messageOf,
  /** @deprecated Import it from `rankwire/component`. */ MIN_FRAGMENT,
  /** @deprecated Import it from `rankwire/component`. */ native,
  /** @deprecated Import it from `rankwire/component`. */ NO_BYTES,
  /** @deprecated Import it from `rankwire/component`. */ param,
  /** @deprecated Import it from `rankwire/component`. */ Queue,
  /** @deprecated Import it from `rankwire/component`. */ Registry,
  /** @deprecated Import it from `rankwire/component`. */ type AcceleratorModule,
  /** @deprecated Import it from `rankwire/component`. */ type AtomicOperation,
  /** @deprecated Import it from `rankwire/component`. */ type AtomicRequest,
  /** @deprecated Import it from `rankwire/component`. */ type Availability,
  /** @deprecated Import it from `rankwire/component`. */ type BootstrapModule,
  /** @deprecated Import it from `rankwire/component`. */ type CacheEntry,
  /** @deprecated Import it from `rankwire/component`. */ type CacheLimits,
  /** @deprecated Import it from `rankwire/component`. */ type Capability,
  /** @deprecated Import it from `rankwire/component`. */ type Component,
  /** @deprecated Import it from `rankwire/component`. */ type ComponentContext,
  /** @deprecated Import it from `rankwire/component`. */ type CopyDirection,
  /** @deprecated Import it from `rankwire/component`. */ type Counter,
  /** @deprecated Import it from `rankwire/component`. */ type Counters,
  /** @deprecated Import it from `rankwire/component`. */ type Device,
  /** @deprecated Import it from `rankwire/component`. */ type DriverAllocation,
  /** @deprecated Import it from `rankwire/component`. */ type Endpoint,
  /** @deprecated Import it from `rankwire/component`. */ type Fence,
  /** @deprecated Import it from `rankwire/component`. */ type Framework,
  /** @deprecated Import it from `rankwire/component`. */ type Kernel,
  /** @deprecated Import it from `rankwire/component`. */ type Logger,
  /** @deprecated Import it from `rankwire/component`. */ type MemoryRegion,
  /** @deprecated Import it from `rankwire/component`. */ type MrCache,
  /** @deprecated Import it from `rankwire/component`. */ type MrCacheEntry,
  /** @deprecated Import it from `rankwire/component`. */ type MrCacheModule,
  /** @deprecated Import it from `rankwire/component`. */ type MrCacheOptions,
  /** @deprecated Import it from `rankwire/component`. */ type Param,
  /** @deprecated Import it from `rankwire/component`. */ type ParamValues,
  /** @deprecated Import it from `rankwire/component`. */ type ProgressSource,
  /** @deprecated Import it from `rankwire/component`. */ type Registrar,
  /** @deprecated Import it from `rankwire/component`. */ type Registration,
  /** @deprecated Import it from `rankwire/component`. */ type RegistrationPlan,
  /** @deprecated Import it from `rankwire/component`. */ type RemoteAccess,
  /** @deprecated Import it from `rankwire/component`. */ type RemoteRegion,
  /** @deprecated Import it from `rankwire/component`. */ type RowCopy,
  /** @deprecated Import it from `rankwire/component`. */ type Shape,
  /** @deprecated Import it from `rankwire/component`. */ type Transfer,
  /** @deprecated Import it from `rankwire/component`. */ type TransportAttributes,
  /** @deprecated Import it from `rankwire/component`. */ type TransportHost,
  /** @deprecated Import it from `rankwire/component`. */ type TransportModule,
  /** @deprecated Import it from `rankwire/component`. */ type TransportPeer,
  /** @deprecated Import it from `rankwire/component`. */ type TransportRegistrar,
  /** @deprecated Import it from `rankwire/component`. */ type TyperepModule,
} from './component';
