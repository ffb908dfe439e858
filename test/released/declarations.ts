// What release 0.1.0 declared, without its comments and private members. Where a declaration names an exported type, it
// names today's, as a program's code would. Methods are written as properties, whose parameters TypeScript checks strictly.
// The two base classes are subclasses here, which override every member. The lists at the end compare the rest with today's.
import type * as rankwire from 'rankwire';
import type * as conformance from 'rankwire/conformance';

declare function init(options?: rankwire.InitOptions): Promise<rankwire.Runtime>;
declare function inspect(options?: AssemblyOptions): Promise<rankwire.Report>;
interface AllgatherOptions extends Layout, IntoLayout {
  readonly into: rankwire.Data;
  readonly counts?: ArrayLike<number>;
}
interface AllreduceOptions<Op = rankwire.ReduceOp> extends Layout {
  readonly op: Op;
  readonly into?: rankwire.Data;
}
interface AlltoallOptions extends Layout, IntoLayout {
  readonly into: rankwire.Data;
  readonly counts?: ArrayLike<number>;
  readonly intoCounts?: ArrayLike<number>;
}
interface BroadcastOptions extends RootOptions, Layout {}
interface GatherOptions extends Partial<rankwire.AllgatherOptions>, RootOptions {}
interface ReduceOptions<Op = rankwire.ReduceOp> extends AllreduceOptions<Op>, RootOptions {}
interface ScatterOptions extends Layout, IntoLayout, RootOptions {
  readonly into: rankwire.Data;
  readonly counts?: ArrayLike<number>;
}
declare class Communicator extends CollectiveCalls {
  strided: (options: rankwire.StridedOptions) => rankwire.Communicator | null;
  dup: () => rankwire.Communicator;
  split: (options: rankwire.SplitOptions & rankwire.AsyncWaitOptions) => Promise<rankwire.Communicator | null>;
  splitSync: (options: rankwire.SplitOptions & rankwire.WaitOptions) => rankwire.Communicator | null;
  allocateWindow: (
    bytes: number,
    options?: rankwire.WindowOptions & rankwire.AsyncWaitOptions,
  ) => Promise<rankwire.Window>;
  allocateWindowSync: (bytes: number, options?: rankwire.WindowOptions & rankwire.WaitOptions) => rankwire.Window;
  createWindow: <D extends rankwire.Data>(
    data: D,
    options?: rankwire.WindowOptions & rankwire.AsyncWaitOptions,
  ) => Promise<WindowOver<D>>;
  createWindowSync: <D extends rankwire.Data>(
    data: D,
    options?: rankwire.WindowOptions & rankwire.WaitOptions,
  ) => WindowOver<D>;
}
interface SplitOptions {
  readonly color: number | null;
  readonly key?: number;
}
interface StridedOptions {
  readonly start: number;
  readonly stride?: number;
  readonly logStride?: number;
  readonly size: number;
}
declare class Connection extends Communicator {
  readonly peer: number;
  get closed(): Promise<rankwire.RankwireError | null>;
  close: (options?: rankwire.WaitOptions) => Promise<void>;
  [Symbol.asyncDispose]: () => Promise<void>;
}
declare class Listener {
  get port(): number;
  accept: (options?: rankwire.AsyncWaitOptions) => Promise<rankwire.Connection>;
  [Symbol.asyncIterator]: () => AsyncGenerator<rankwire.Connection, void>;
  close: () => Promise<void>;
  [Symbol.asyncDispose]: () => Promise<void>;
}
interface PlaceOptions {
  readonly host?: string;
  readonly port?: number;
  readonly path?: string;
  readonly token?: string;
}
interface MatchOptions {
  readonly from?: number;
  readonly tag?: number;
}
interface ReceiveMessageOptions extends MatchOptions {
  readonly maxBytes?: number;
}
interface ReceiveOptions extends MatchOptions, Layout {}
interface SendOptions extends Layout {
  readonly to: number;
  readonly tag?: number;
}
interface TransportReport {
  readonly name: string;
  readonly mrcache: string;
  readonly attributes: rankwire.TransportAttributes;
}
type ReduceFunction<T = number> = (left: T, right: T) => T;
type ReduceOp = ReduceOpName | rankwire.ReduceFunction<number> | rankwire.ReduceFunction<bigint>;
interface AtomicOptions {
  readonly at: number;
  readonly offset?: number;
}
interface FlushOptions {
  readonly to?: number;
}
interface GetOptions extends Layout, TargetLayout {
  readonly from: number;
}
interface PutOptions extends Layout, TargetLayout {
  readonly to: number;
}
declare class Window<Local extends Uint8Array | rankwire.DeviceBuffer = Uint8Array> {
  readonly local: Local;
  sizeAt: (rank: number) => number;
  put: (data: rankwire.Data, options: rankwire.PutOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  putSync: (data: rankwire.Data, options: rankwire.PutOptions & rankwire.WaitOptions) => void;
  get: (into: rankwire.Data, options: rankwire.GetOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  getSync: (into: rankwire.Data, options: rankwire.GetOptions & rankwire.WaitOptions) => void;
  fetchAdd: <W extends Word>(
    value: W,
    options: rankwire.AtomicOptions & rankwire.AsyncWaitOptions,
  ) => Promise<WordLike<W>>;
  fetchAddSync: <W extends Word>(value: W, options: rankwire.AtomicOptions & rankwire.WaitOptions) => WordLike<W>;
  swap: <W extends Word>(value: W, options: rankwire.AtomicOptions & rankwire.AsyncWaitOptions) => Promise<WordLike<W>>;
  swapSync: <W extends Word>(value: W, options: rankwire.AtomicOptions & rankwire.WaitOptions) => WordLike<W>;
  compareSwap: <W extends Word>(
    expected: W,
    value: WordLike<W>,
    options: rankwire.AtomicOptions & rankwire.AsyncWaitOptions,
  ) => Promise<WordLike<W>>;
  compareSwapSync: <W extends Word>(
    expected: W,
    value: WordLike<W>,
    options: rankwire.AtomicOptions & rankwire.WaitOptions,
  ) => WordLike<W>;
  flush: (options?: rankwire.FlushOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  flushSync: (options?: rankwire.FlushOptions & rankwire.WaitOptions) => void;
  fence: (options?: rankwire.AsyncWaitOptions) => Promise<void>;
  fenceSync: (options?: rankwire.WaitOptions) => void;
  close: (options?: rankwire.AsyncWaitOptions) => Promise<void>;
  closeSync: (options?: rankwire.WaitOptions) => void;
  [Symbol.asyncDispose]: () => Promise<void>;
}
interface WindowOptions {
  readonly readOnly?: boolean;
}
interface TargetLayout {
  readonly offset?: number;
  readonly targetType?: rankwire.Datatype;
  readonly targetCount?: number;
  readonly ranges?: readonly rankwire.WindowRange[];
}
interface WindowRange {
  readonly offset: number;
  readonly length: number;
}
type Data = rankwire.HostData | rankwire.DeviceBuffer;
interface DeviceBuffer {
  readonly byteLength: number;
  readonly accelerator: string;
  readonly managed: boolean;
  readonly pointer: bigint;
  subarray(begin?: number, end?: number): rankwire.DeviceBuffer;
}
type HostData = ArrayBufferView | ArrayBufferLike;
declare const ANY_SOURCE = -1;
declare const ANY_TAG = -1;
interface Message {
  readonly data: Uint8Array;
  readonly source: number;
  readonly tag: number;
}
interface Status {
  readonly source: number;
  readonly tag: number;
  readonly bytes: number;
}
interface AsyncWaitOptions extends WaitOptions {
  readonly signal?: AbortSignal;
}
interface WaitOptions {
  readonly timeout?: number;
}
interface CopyOptions extends PackOptions {
  readonly targetType?: rankwire.Datatype;
  readonly targetCount?: number;
  readonly targetBase?: number;
}
interface Packer {
  pack(data: rankwire.Data, packed: rankwire.Data, options?: rankwire.PackOptions): number;
  unpack(packed: rankwire.Data, into: rankwire.Data, options?: rankwire.PackOptions): number;
  copy(data: rankwire.Data, into: rankwire.Data, options?: rankwire.CopyOptions): number;
}
interface PackOptions extends Layout {
  readonly packedOffset?: number;
  readonly maxBytes?: number;
  readonly h2h?: boolean;
}
declare const types: Readonly<{
  contiguous: (options: { count: number; of: rankwire.Datatype }) => rankwire.Datatype;
  vector: (options: Strided) => rankwire.Datatype;
  hvector: (options: Strided) => rankwire.Datatype;
  indexed: (options: Indexed) => rankwire.Datatype;
  hindexed: (options: Indexed) => rankwire.Datatype;
  indexedBlock: (options: IndexedBlock) => rankwire.Datatype;
  hindexedBlock: (options: IndexedBlock) => rankwire.Datatype;
  struct: typeof struct;
  resized: (options: { lowerBound?: number; extent: number; of: rankwire.Datatype }) => rankwire.Datatype;
  subarray: (options: Subarray) => rankwire.Datatype;
  byte: rankwire.Datatype;
  int8: rankwire.Datatype;
  uint8: rankwire.Datatype;
  int16: rankwire.Datatype;
  uint16: rankwire.Datatype;
  int32: rankwire.Datatype;
  uint32: rankwire.Datatype;
  int64: rankwire.Datatype;
  uint64: rankwire.Datatype;
  float32: rankwire.Datatype;
  float64: rankwire.Datatype;
}>;
declare class Datatype {
  readonly size: number;
  readonly lowerBound: number;
  readonly extent: number;
  readonly trueLowerBound: number;
  readonly trueExtent: number;
  readonly element: rankwire.ElementKind | null;
}
type ElementKind = keyof typeof ELEMENT_SIZES;
interface Layout {
  readonly type?: rankwire.Datatype;
  readonly count?: number;
  readonly base?: number;
}
declare class RankwireError extends Error {
  readonly code: rankwire.ErrorCode;
  constructor(code: rankwire.ErrorCode, message: string, options?: { cause?: unknown });
  static [Symbol.hasInstance]: (value: unknown) => boolean;
}
type ErrorCode =
  | 'INVALID_PARAM'
  | 'INVALID_ARGUMENT'
  | 'INVALID_COMPONENT'
  | 'COMPONENT_FAILED'
  | 'UNAVAILABLE'
  | 'UNREACHABLE'
  | 'TRUNCATED'
  | 'OUT_OF_BOUNDS'
  | 'PEER_LOST'
  | 'TIMEOUT'
  | 'ABORTED'
  | 'REFUSED'
  | 'CLOSED'
  | 'RESOURCE_EXHAUSTED'
  | 'ACCESS_DENIED'
  | 'MISMATCH'
  | 'WOULD_DEADLOCK'
  | 'TRANSFER_FAILED';
interface ComponentReport {
  readonly framework: string;
  readonly name: string;
  readonly description: string;
  readonly source: string;
  readonly priority: number;
  readonly selected: boolean;
  readonly available: boolean;
  readonly status: 'available' | 'unavailable' | 'failed';
  readonly reason?: string;
  readonly attributes?: rankwire.TransportAttributes & { readonly mrcache: string };
}
declare function launch(options: rankwire.LaunchOptions): Promise<rankwire.LaunchResult>;
interface LaunchOptions {
  readonly size: number;
  readonly command?: string;
  readonly args?: readonly string[];
  readonly params?: ProgramParams | CommandLineParams;
  readonly env?: Environment;
  readonly cwd?: string;
  readonly keepGoing?: boolean;
  readonly label?: boolean;
  readonly capture?: boolean;
  readonly onOutput?: (rank: number, stream: OutputStream, lines: string) => void;
  readonly onSpawn?: (rank: number, pid: number) => void;
  readonly foreground?: boolean;
  readonly signal?: AbortSignal;
  readonly killTimeout?: number;
}
interface LaunchResult {
  readonly status: number;
  readonly failure: RankExit | null;
  readonly ranks: readonly rankwire.RankResult[];
}
interface RankResult extends RankExit, Readonly<Record<OutputStream, string>> {}
interface DeviceOptions {
  readonly accelerator?: string;
  readonly managed?: boolean;
}
interface InitOptions extends AssemblyOptions {
  readonly job?: boolean;
}
interface Report {
  readonly components: rankwire.ComponentReport[];
  readonly params: ParamReport[];
}
declare class Runtime {
  readonly registry: rankwire.Registry;
  readonly world: rankwire.Communicator;
  readonly typerep: rankwire.Packer;
  alloc: (bytes: number) => Uint8Array;
  allocDevice: (bytes: number, options?: rankwire.DeviceOptions) => rankwire.DeviceBuffer;
  wrapDevice: (pointer: bigint | number, bytes: number) => rankwire.DeviceBuffer;
  free: (data: rankwire.Data) => void;
  listen: (options: rankwire.PlaceOptions) => Promise<rankwire.Listener>;
  connect: (options: rankwire.PlaceOptions & rankwire.AsyncWaitOptions) => Promise<rankwire.Connection>;
  stats: () => Record<string, number>;
  pending: () => PendingOperation[];
  close: (options?: rankwire.WaitOptions) => Promise<void>;
  [Symbol.asyncDispose]: () => Promise<void>;
}
declare const param: {
  size: <Default extends number | string | null>(
    options: ParamOptions<Default> & ParamRange,
  ) => rankwire.Param<OrAuto<number, Default>>;
  integer: <Default extends number | string | null>(
    options: ParamOptions<Default> & ParamRange,
  ) => rankwire.Param<OrAuto<number, Default>>;
  duration: <Default extends number | string | null>(
    options: ParamOptions<Default> & ParamRange,
  ) => rankwire.Param<OrAuto<number, Default>>;
  boolean: (options: ParamOptions<boolean | string>) => rankwire.Param<boolean>;
  enum: <const Value extends string>(
    options: ParamOptions<NoInfer<Value>> & { readonly values: readonly Value[] },
  ) => rankwire.Param<Value>;
  list: (options: ParamOptions<string | readonly string[]>) => rankwire.Param<readonly string[]>;
  string: <Default extends string | null>(options: ParamOptions<Default>) => rankwire.Param<OrAuto<string, Default>>;
};
interface Param<T> extends ParamOptions<unknown>, ParamRange {
  readonly kind: ParamKind;
  readonly values?: readonly string[];
  readonly valueType?: T;
}
type ParamValues<P extends ParamTable> = { readonly [K in keyof P]: P[K] extends rankwire.Param<infer T> ? T : never };
interface AcceleratorModule extends Module {
  readonly defaultOrdinal: number;
  device(ordinal: number): rankwire.Device;
  identify(address: number): rankwire.DriverAllocation | null;
}
type CopyDirection = 'h2d' | 'd2h' | 'd2d';
interface Device {
  readonly name: string;
  readonly maxPitch: number;
  allocate(bytes: number, managed: boolean): rankwire.DriverAllocation;
  free(allocation: rankwire.DriverAllocation): void;
  allocateStaging(bytes: number): number;
  copy(direction: rankwire.CopyDirection, to: number, from: number, bytes: number): void;
  copyRows(direction: rankwire.CopyDirection, rows: rankwire.RowCopy): void;
  fence(): rankwire.Fence;
  synchronize(): void;
  pin?(address: number, bytes: number): (() => void) | null;
  prepareForRdma?(allocation: rankwire.DriverAllocation): void;
}
interface DriverAllocation {
  readonly address: number;
  readonly length: number;
  readonly id: number;
  readonly ordinal: number;
  readonly managed: boolean;
}
interface Fence {
  wait(): void;
}
interface RowCopy {
  readonly to: number;
  readonly toPitch: number;
  readonly from: number;
  readonly fromPitch: number;
  readonly width: number;
  readonly height: number;
}
interface BootstrapModule extends Module {
  readonly rank: number;
  readonly size: number;
  readonly singleHost: boolean;
  put(key: string, value: string): void;
  fence(): void | Promise<void>;
  get(rank: number, key: string): string;
}
declare function defineFramework<M extends object, Host = void>(
  framework: rankwire.Framework<M, Host>,
): rankwire.Framework<M, Host>;
type Availability = { available: true } | { available: false; reason: string };
interface Component<M = object, Host = never> extends ComponentDefinition<M, Host, ParamTable> {
  readonly framework: string;
  readonly contractVersion: number;
}
interface ComponentContext<Params = object> {
  readonly params: Params;
  readonly log: rankwire.Logger;
  readonly counters: rankwire.Counters;
  resolve<T>(token: Token<T>): T;
}
interface Framework<M extends object = object, Host = never> {
  readonly name: string;
  readonly description: string;
  readonly aliases?: readonly string[];
  readonly componentParams?: ParamTable;
  readonly absentComponents?: Readonly<Record<string, string>>;
  readonly types?: (host: Host) => M;
}
declare function defineComponent<F extends FrameworkOrName, P extends ParamTable = Record<never, never>>(
  definition: { readonly framework: F; readonly contractVersion?: number } & ComponentDefinition<
    ModuleOf<F>,
    HostOf<F>,
    P
  >,
): rankwire.Component<ModuleOf<F>, HostOf<F>>;
declare const MemoryKind: {
  readonly UnregisteredHost: 1;
  readonly RegisteredHost: 2;
  readonly Host: 3;
  readonly Device: 4;
  readonly Managed: 8;
};
interface MemoryRegion {
  readonly kind: number;
  readonly address: number;
  readonly length: number;
  readonly bufferId: number;
  readonly allocationAddress: number;
  readonly allocationLength: number;
  readonly heapOffset: number;
  readonly device?: { readonly accelerator: string; readonly ordinal: number };
}
declare const Access: {
  readonly LocalRead: 0;
  readonly LocalWrite: 1;
  readonly RemoteRead: 2;
  readonly RemoteWrite: 4;
  readonly RemoteAtomic: 8;
};
interface MrCache<R> {
  acquire(region: rankwire.MemoryRegion, access: number): rankwire.MrCacheEntry<R>;
  release(entry: rankwire.MrCacheEntry<R>): void;
  invalidate(bufferId: number): void;
  flush(): number;
  close(): void;
}
interface MrCacheEntry<R> {
  readonly registration: R;
}
interface MrCacheModule extends Module {
  createCache<R>(registrar: rankwire.Registrar<R>, options: rankwire.MrCacheOptions): rankwire.MrCache<R>;
}
interface MrCacheOptions {
  readonly counters: rankwire.Counters;
  readonly pinsMemory: boolean;
}
interface Registrar<R> {
  register(region: rankwire.MemoryRegion, access: number): R;
  deregister(registration: R): void;
}
interface ProgressSource {
  progress(): number;
  readonly descriptors?: readonly number[];
  onReadable?(): void;
  prepareToSleep?(): number;
}
declare const HEADER_BYTES = 16;
declare const HEADER_WORDS = 4;
declare const MAX_KEY_BYTES = 256;
declare const MIN_FRAGMENT = 512;
type AtomicOperation = 'fetchAdd' | 'swap' | 'compareSwap';
interface AtomicRequest extends RemoteAccess {
  readonly operation: rankwire.AtomicOperation;
  readonly width: 4 | 8;
  readonly operand: bigint;
  readonly expected: bigint;
  previous: bigint;
}
type Capability = 'put' | 'get' | 'atomic32' | 'atomic64' | 'map' | 'device' | 'eventLoop';
interface Endpoint {
  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean;
  isFlushed?(): boolean;
  attach?(key: Uint8Array, address: number, length: number): rankwire.RemoteRegion;
  detach?(remote: rankwire.RemoteRegion): void;
  put?(transfer: rankwire.Transfer): boolean;
  get?(transfer: rankwire.Transfer): boolean;
  atomic?(request: rankwire.AtomicRequest): boolean;
  close(): void;
}
interface Registration {
  readonly key: Uint8Array;
}
interface RemoteAccess {
  readonly remote: rankwire.RemoteRegion;
  readonly remoteOffset: number;
  complete(error: rankwire.RankwireError | null): void;
}
interface RemoteRegion {
  readonly mapped?: Uint8Array;
  ownerHasClosed?(): boolean;
}
interface Transfer extends RemoteAccess {
  readonly localAddress: number;
  readonly localBytes: Uint8Array | null;
  readonly localOffset: number;
  readonly localRegion: rankwire.MemoryRegion | null;
  readonly registration: rankwire.Registration | null;
  readonly length: number;
  readonly ownerWaits: boolean;
}
interface TransportAttributes {
  readonly maxFragment: number;
  readonly eagerLimit: number;
  readonly rdmaMinimum: number;
  readonly putLimit: number;
  readonly getLimit: number;
  readonly putAlignment: number;
  readonly getAlignment: number;
  readonly putLocalRegistrationThreshold: number;
  readonly getLocalRegistrationThreshold: number;
  readonly registrationGranularity: number;
  readonly capabilities: readonly rankwire.Capability[];
}
interface TransportHost {
  readonly job: { readonly rank: number; readonly size: number; readonly singleHost: boolean };
  admit(greeting: string): rankwire.TransportPeer | null;
  wake(): void;
  mayBatch(): boolean;
  createCache<R>(registrar: rankwire.Registrar<R>): rankwire.MrCache<R>;
}
interface TransportModule<Address = unknown> extends Module, Partial<rankwire.ProgressSource> {
  readonly attributes: Pick<rankwire.TransportAttributes, 'maxFragment' | 'eagerLimit'> &
    Partial<rankwire.TransportAttributes>;
  readonly address: Address;
  readonly registrar?: rankwire.TransportRegistrar;
  whyUnreachable?(address: Address): string | null;
  addPeer(peer: rankwire.TransportPeer<Address>): rankwire.Endpoint;
}
interface TransportPeer<Address = unknown> {
  readonly address: Address;
  readonly label: string;
  readonly greeting: string;
  deliver(header: Int32Array, data: Uint8Array, offset: number, length: number): void;
  lose(reason: string): void;
}
interface TransportRegistrar<R extends rankwire.Registration = rankwire.Registration> extends Registrar<R> {
  accepts?(region: rankwire.MemoryRegion, access: number): boolean;
  readonly costless?: boolean;
}
interface Kernel {
  pack(data: Uint8Array, origin: number, position: number, packed: Uint8Array, packedAt: number, length: number): void;
  unpack(
    data: Uint8Array,
    origin: number,
    position: number,
    packed: Uint8Array,
    packedAt: number,
    length: number,
  ): void;
}
interface TyperepModule extends Module {
  prepare(shape: rankwire.Shape, extent: number): rankwire.Kernel;
}
type Shape = Run | Loop | Gather | Sequence;
interface Counter {
  value: number;
}
declare class Counters {
  counter: (name: string) => rankwire.Counter;
  scoped: (prefix: string) => rankwire.Counters;
  snapshot: () => Record<string, number>;
}
type Logger = Record<Exclude<Verbosity, 'none'>, (message: string) => void>;
export declare class BoundedMrCache<R> extends rankwire.BoundedMrCache<R> {
  constructor(
    registrar: rankwire.Registrar<R>,
    { counters, pinsMemory }: rankwire.MrCacheOptions,
    limits: rankwire.CacheLimits,
  );
  protected override find(region: rankwire.MemoryRegion, access: number): rankwire.CacheEntry<R> | null;
  protected override add(entry: rankwire.CacheEntry<R>): void;
  protected override remove(entry: rankwire.CacheEntry<R>): void;
  protected override entriesOf(bufferId: number): readonly rankwire.CacheEntry<R>[];
  protected override plan(region: rankwire.MemoryRegion, access: number): rankwire.RegistrationPlan;
  protected override victim(): rankwire.CacheEntry<R> | null;
  override acquire(region: rankwire.MemoryRegion, access: number): rankwire.MrCacheEntry<R>;
  override release(released: rankwire.MrCacheEntry<R>): void;
  override invalidate(bufferId: number): void;
  override flush(): number;
  override close(): void;
  protected override drop(entry: rankwire.CacheEntry<R>): void;
  protected override dropStale(entry: rankwire.CacheEntry<R>): void;
}
declare class CacheEntry<R> {
  readonly registration: R;
  readonly access: number;
  readonly bufferId: number;
  readonly address: number;
  readonly end: number;
  users: number;
  contains: (region: rankwire.MemoryRegion) => boolean;
  allows: (access: number) => boolean;
}
interface RegistrationPlan {
  readonly region: rankwire.MemoryRegion;
  readonly access: number;
}
declare const MAX_BYTES_PARAM: rankwire.Param<number | null>;
interface CacheLimits {
  readonly maxEntries: number;
  readonly maxBytes: number | null;
}
declare class Registry {
  readonly counters: rankwire.Counters;
  constructor(options?: RegistryOptions);
  addFramework: (framework: rankwire.Framework) => void;
  register: (candidate: unknown, source?: string) => void;
  checkConfiguration: () => void;
  openBest: <M extends object, Host = void>(framework: rankwire.Framework<M, Host>, host?: Host) => Promise<Opened<M>>;
  openBestSync: <M extends object>(framework: rankwire.Framework<M, void>) => Opened<M>;
  openAllSync: <M extends object>(framework: rankwire.Framework<M, void>) => Opened<M>[];
  openNamedSync: <M extends object>(
    framework: rankwire.Framework<M, void>,
    name: string,
    parameter?: string,
  ) => Opened<M>;
  close: () => Promise<void>;
}
declare function messageOf(thrown: unknown): string;
export declare class ConnectedEndpoint<Offer = unknown> extends rankwire.lifeline.ConnectedEndpoint<Offer> {
  protected readonly peer: rankwire.TransportPeer;
  protected override isReady: boolean;
  protected override isClosed: boolean;
  constructor(peer: rankwire.TransportPeer, endpoints: rankwire.lifeline.ConnectedEndpoints);
  override send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean;
  protected override makeOffer(): Offer;
  protected override takeOffer(offer: Offer): void;
  protected override drain(): void;
  protected override halt(): void;
  protected override release(): boolean;
  override start(address: rankwire.lifeline.LifelineAddress): this;
  override fail(reason: string): void;
  override close(): void;
  protected override abandon(request: rankwire.RemoteAccess): void;
}
declare class ConnectedEndpoints {
  readonly transport: string;
  readonly lifelines: rankwire.lifeline.Lifelines;
  constructor(transport: string, host: rankwire.TransportHost, params: rankwire.lifeline.LifelineParams);
  get isEmpty(): boolean;
  get isWindingDown(): boolean;
  progress: () => number;
  failAll: (reason: string) => void;
  close: () => void;
}
declare function listeningHosts(singleHost: boolean, wanted: readonly string[]): string[];
declare class Lifeline {
  remoteHost: string | null;
  isCut: boolean;
  send: (message: Uint8Array) => void;
  close: () => void;
}
interface LifelineListener {
  onMessage(message: Buffer): void;
  onLost(reason: string): void;
}
declare class Lifelines {
  readonly address: rankwire.lifeline.LifelineAddress;
  readonly fd: number;
  constructor(host: Pick<rankwire.TransportHost, 'job' | 'admit'>, params: rankwire.lifeline.LifelineParams);
  connect: (
    peer: rankwire.TransportPeer,
    address: rankwire.lifeline.LifelineAddress,
    listener: rankwire.lifeline.LifelineListener,
  ) => rankwire.lifeline.Lifeline;
  dispatch: () => number;
  progress: () => number;
  close: () => void;
}
type LifelineAddress = readonly rankwire.lifeline.TcpAddress[];
declare const MAX_LIFELINE_MESSAGE = 1024;
declare const LIFELINE_PARAMS: { interfaces: rankwire.Param<readonly string[]>; lossTimeout: rankwire.Param<number> };
type LifelineParams = rankwire.ParamValues<typeof rankwire.lifeline.LIFELINE_PARAMS>;
declare function addressOfSocket(fd: number, end: 'local' | 'remote'): rankwire.lifeline.TcpAddress | null;
declare function readSocketAddress(address: Buffer): rankwire.lifeline.TcpAddress | null;
declare function socketAddress({ host, port }: rankwire.lifeline.TcpAddress): Buffer;
interface TcpAddress {
  readonly host: string;
  readonly port: number;
}
declare function copyBytes(
  to: Uint8Array,
  toOffset: number,
  from: Uint8Array,
  fromOffset: number,
  length: number,
): void;
declare function copyMemory(target: number, source: number, length: number): void;
declare const NO_BYTES: Uint8Array<ArrayBuffer>;
declare class Block {
  readonly address: number;
  readonly bytes: Uint8Array;
  readonly view: DataView;
  static allocate: (length: number, alignment?: number) => rankwire.native.Block;
  static allocatePages: (length: number) => rankwire.native.Block;
  static at: (address: number, length: number) => rankwire.native.Block;
  getSize: (offset: number) => number;
  setSize: (offset: number, value: number) => void;
}
declare function readPointer(address: number): number;
declare function readString(address: number): string;
declare function readUint32(address: number): number;
declare class Cleanup {
  static guard: <T>(open: (cleanup: rankwire.native.Cleanup) => T) => T;
  add: <T>(resource: T, destroy: (resource: T) => unknown) => T;
  run: () => void;
}
declare class Epoll {
  readonly fd: number;
  watch: (fd: number, events: number, handler: () => void) => void;
  forget: (fd: number) => void;
  dispatch: () => number;
  close: () => void;
}
declare const READABLE = 1;
declare const WRITABLE = 4;
declare const AF_UNIX = 1;
declare function checked(result: number, call: string): number;
declare const CLOSE_ON_EXEC = 524288;
declare function errnoName(errno: number): string;
declare function lastErrno(): string;
declare function memlockLimit(): number;
declare const NON_BLOCKING = 2048;
declare function bindLibrary<Functions extends object>(
  path: string,
  remedy: string,
  declarations: Record<keyof Functions, string>,
): Functions;
declare function bindPointer(
  address: number,
  result: string,
  parameters: readonly string[],
): rankwire.native.NativeFunction;
type NativeFunction = (...args: (number | bigint)[]) => number;
declare function createMemoryFile(name: string, length: number): number;
declare function mapShared(fd: number, offset: number, length: number, address?: number): rankwire.native.Mapping;
declare function roundUp(value: number, multiple: number): number;
declare function unmap({ address, buffer }: rankwire.native.Mapping): void;
interface Mapping {
  readonly address: number;
  readonly buffer: ArrayBuffer;
}
declare function describeUserRealm(): rankwire.native.Realm;
type Realm = Readonly<Record<string, string>>;
declare function preservingSignalHandlers<T>(action: () => T): T;
declare const libc: Pick<typeof libc_, SocketCall | TransferCall | OtherCall>;
declare class Queue<T> {
  length: number;
  push: (item: T) => void;
  peek: () => T | undefined;
  shift: () => T | undefined;
  clear: () => void;
}
declare const MEMORY: Token<{ readonly heap: { readonly fd: number } }>;
declare function runConformance(options: conformance.RunOptions): Promise<conformance.ConformanceReport>;
interface ConformanceReport {
  readonly ok: boolean;
  readonly passed: readonly conformance.ScenarioResult[];
  readonly failed: readonly conformance.ScenarioResult[];
  readonly skipped: readonly conformance.ScenarioResult[];
}
interface RunOptions extends ConformanceOptions {
  readonly bail?: boolean;
  readonly onResult?: (result: conformance.ScenarioResult) => void;
}
declare class ConformanceSuite {
  readonly names: readonly string[];
  constructor(options: conformance.ConformanceOptions);
  attributes: () => Promise<rankwire.TransportAttributes>;
  lackOf: (name: string) => Promise<string | null>;
  run: (name: string) => Promise<conformance.ScenarioResult>;
  close: () => Promise<void>;
}
interface ConformanceOptions {
  readonly transport: string;
  readonly packages?: readonly string[];
  readonly params?: Params;
  readonly env?: Readonly<Record<string, string | undefined>>;
  readonly filter?: string | RegExp;
  readonly timeScale?: number;
  readonly quick?: boolean;
  readonly timeout?: number;
  readonly wrapper?: readonly string[];
}
interface ScenarioResult {
  readonly name: string;
  readonly status: 'passed' | 'failed' | 'skipped';
  readonly reason?: string;
  readonly milliseconds: number;
}
declare function checkMrCache(module: rankwire.MrCacheModule, options?: conformance.MrCacheCheckOptions): void;
interface MrCacheCheckOptions {
  readonly seed?: number;
  readonly rounds?: number;
  readonly maxEntries?: number;
  readonly maxBytes?: number;
}
interface AssemblyOptions {
  readonly params?: ProgramParams;
  readonly components?: readonly rankwire.Component[];
  readonly frameworks?: readonly rankwire.Framework[];
}
interface IntoLayout {
  readonly intoType?: rankwire.Datatype;
  readonly intoCount?: number;
  readonly intoBase?: number;
}
interface RootOptions {
  readonly root: number;
}
declare class CollectiveCalls extends PointToPoint {
  barrier: (options?: rankwire.AsyncWaitOptions) => Promise<void>;
  barrierSync: (options?: rankwire.WaitOptions) => void;
  broadcast: (data: rankwire.Data, options: rankwire.BroadcastOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  broadcastSync: (data: rankwire.Data, options: rankwire.BroadcastOptions & rankwire.WaitOptions) => void;
  reduce: <T extends Operand>(
    data: T,
    options: OptionsFor<T> & RootOptions & rankwire.AsyncWaitOptions,
  ) => Promise<Reduced<T> | undefined>;
  reduceSync: <T extends Operand>(
    data: T,
    options: OptionsFor<T> & RootOptions & rankwire.WaitOptions,
  ) => Reduced<T> | undefined;
  allreduce: <T extends Operand>(data: T, options: OptionsFor<T> & rankwire.AsyncWaitOptions) => Promise<Reduced<T>>;
  allreduceSync: <T extends Operand>(data: T, options: OptionsFor<T> & rankwire.WaitOptions) => Reduced<T>;
  gather: (data: rankwire.Data, options: rankwire.GatherOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  gatherSync: (data: rankwire.Data, options: rankwire.GatherOptions & rankwire.WaitOptions) => void;
  allgather: (data: rankwire.Data, options: rankwire.AllgatherOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  allgatherSync: (data: rankwire.Data, options: rankwire.AllgatherOptions & rankwire.WaitOptions) => void;
  scatter: (data: rankwire.Data | null, options: rankwire.ScatterOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  scatterSync: (data: rankwire.Data | null, options: rankwire.ScatterOptions & rankwire.WaitOptions) => void;
  alltoall: (data: rankwire.Data, options: rankwire.AlltoallOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  alltoallSync: (data: rankwire.Data, options: rankwire.AlltoallOptions & rankwire.WaitOptions) => void;
}
type WindowOver<D extends rankwire.Data> = rankwire.Window<
  D extends rankwire.DeviceBuffer ? rankwire.DeviceBuffer : Uint8Array
>;
type ReduceOpName = 'sum' | 'product' | 'min' | 'max' | 'and' | 'or' | 'xor';
type Word = number | bigint;
type WordLike<W extends Word> = W extends bigint ? bigint : number;
interface Strided {
  count: number;
  blockLength: number;
  stride: number;
  of: rankwire.Datatype;
}
interface Indexed {
  blockLengths: Integers;
  displacements: Integers;
  of: rankwire.Datatype;
}
interface IndexedBlock {
  blockLength: number;
  displacements: Integers;
  of: rankwire.Datatype;
}
declare function struct(options: { fields: readonly Field[] }): rankwire.Datatype;
interface Subarray {
  sizes: Integers;
  subsizes: Integers;
  starts: Integers;
  order?: 'c' | 'fortran';
  of: rankwire.Datatype;
}
declare const ELEMENT_SIZES: {
  readonly byte: 1;
  readonly int8: 1;
  readonly uint8: 1;
  readonly int16: 2;
  readonly uint16: 2;
  readonly int32: 4;
  readonly uint32: 4;
  readonly int64: 8;
  readonly uint64: 8;
  readonly float32: 4;
  readonly float64: 8;
};
interface ProgramParams {
  readonly [name: string]: string | number | bigint | boolean | null | undefined | readonly string[] | ProgramParams;
}
type CommandLineParams = readonly (readonly [name: string, value: string])[];
type Environment = Readonly<Record<string, string | undefined>>;
type OutputStream = 'stdout' | 'stderr';
interface RankExit {
  readonly rank: number;
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly status: number;
}
interface ParamReport extends Origin {
  readonly name: string;
  readonly prefix: string;
  readonly kind: ParamKind;
  readonly value: unknown;
  readonly default: unknown;
  readonly allowed: string;
  readonly help: string;
  readonly level: ParamLevel;
  readonly synonyms: readonly string[];
  readonly deprecated?: string | boolean;
}
interface PendingOperation {
  readonly operation: string;
  readonly ageMs: number;
}
interface ParamOptions<Default> {
  readonly default: Default;
  readonly help: string;
  readonly level?: ParamLevel;
  readonly synonyms?: readonly string[];
  readonly deprecated?: string | boolean;
}
interface ParamRange {
  readonly min?: number | string;
  readonly max?: number | string;
}
type OrAuto<T, Default> = null extends Default ? T | null : T;
type ParamKind = 'size' | 'integer' | 'duration' | 'boolean' | 'enum' | 'list' | 'string';
type ParamTable = Record<string, rankwire.Param<unknown>>;
interface Module {
  close?(): void | Promise<void>;
}
interface ComponentDefinition<M, Host, P extends ParamTable> {
  readonly name: string;
  readonly description?: string;
  readonly aliases?: readonly string[];
  readonly priority?: number;
  readonly params?: P;
  query?(context: rankwire.ComponentContext<rankwire.ParamValues<P>>): rankwire.Availability;
  open(context: rankwire.ComponentContext<rankwire.ParamValues<P>>, host: Host): M | Promise<M>;
}
type Token<T> = string & { readonly type?: T };
type FrameworkOrName = keyof typeof FRAMEWORKS | rankwire.Framework;
type ModuleOf<F extends FrameworkOrName> = ReturnType<TypesOf<F>>;
type HostOf<F extends FrameworkOrName> = Parameters<TypesOf<F>>[0];
interface Run {
  readonly kind: 'run';
  readonly size: number;
}
interface Loop {
  readonly kind: 'loop';
  readonly size: number;
  readonly count: number;
  readonly stride: number;
  readonly body: rankwire.Shape;
}
interface Gather {
  readonly kind: 'gather';
  readonly size: number;
  readonly offsets: Float64Array;
  readonly body: rankwire.Shape;
}
interface Sequence {
  readonly kind: 'sequence';
  readonly size: number;
  readonly offsets: Float64Array;
  readonly starts: Float64Array;
  readonly parts: readonly rankwire.Shape[];
}
type Verbosity = (typeof VERBOSITY)[number];
type RegistryOptions = Partial<ConfigurationOptions>;
interface Opened<M> {
  readonly name: string;
  readonly module: M;
}
declare const libc_: Libc;
type SocketCall = 'socket' | 'bind' | 'listen' | 'accept' | 'connect' | 'getsockopt' | 'shutdown';
type TransferCall = 'send' | 'recv' | 'sendmsg' | 'recvmsg' | 'processRead' | 'processWrite';
type OtherCall = 'close' | 'fcntl' | 'poll' | 'getpagesize';
type Params = Readonly<Record<string, string | number | boolean>>;
declare class PointToPoint {
  readonly rank: number;
  readonly size: number;
  send: (data: rankwire.Data, options: rankwire.SendOptions & rankwire.AsyncWaitOptions) => Promise<void>;
  sendSync: (data: rankwire.Data, options: rankwire.SendOptions & rankwire.WaitOptions) => void;
  recv: (
    into: rankwire.Data,
    options?: rankwire.ReceiveOptions & rankwire.AsyncWaitOptions,
  ) => Promise<rankwire.Status>;
  recvSync: (into: rankwire.Data, options?: rankwire.ReceiveOptions & rankwire.WaitOptions) => rankwire.Status;
  recvMessage: (options?: rankwire.ReceiveMessageOptions & rankwire.AsyncWaitOptions) => Promise<rankwire.Message>;
  recvMessageSync: (options?: rankwire.ReceiveMessageOptions & rankwire.WaitOptions) => rankwire.Message;
  messages: (
    options?: rankwire.ReceiveMessageOptions & rankwire.AsyncWaitOptions,
  ) => AsyncGenerator<rankwire.Message, void>;
  probe: (options?: rankwire.MatchOptions & rankwire.AsyncWaitOptions) => Promise<rankwire.Status>;
  probeSync: (options?: rankwire.MatchOptions & rankwire.WaitOptions) => rankwire.Status;
  peek: (options?: rankwire.MatchOptions) => rankwire.Status | null;
  transportTo: (rank: number) => rankwire.TransportReport;
}
type Operand = rankwire.Data | Scalar;
type OptionsFor<T> = rankwire.AllreduceOptions<ReduceOpName | NoInfer<FunctionFor<T>>>;
type Reduced<T> = T extends rankwire.Data ? void : T extends bigint ? bigint : number;
type Integers = ArrayLike<number>;
interface Field {
  offset: number;
  count?: number;
  of: rankwire.Datatype;
}
interface Origin {
  readonly source: Source;
  readonly file?: string;
  readonly line?: number;
  readonly variable?: string;
}
type ParamLevel = (typeof PARAM_LEVELS)[number];
declare const FRAMEWORKS: {
  bootstrap: rankwire.Framework<rankwire.BootstrapModule, void>;
  transport: rankwire.Framework<rankwire.TransportModule<unknown>, rankwire.TransportHost>;
  mrcache: rankwire.Framework<rankwire.MrCacheModule, void>;
  typerep: rankwire.Framework<rankwire.TyperepModule, void>;
  accelerator: rankwire.Framework<rankwire.AcceleratorModule, void>;
};
type TypesOf<F extends FrameworkOrName> = NonNullable<
  (F extends keyof typeof FRAMEWORKS ? (typeof FRAMEWORKS)[F] : Extract<F, rankwire.Framework>)['types']
>;
declare const VERBOSITY: readonly ['none', 'warn', 'info', 'debug'];
interface ConfigurationOptions {
  readonly params?: ProgramParams;
  readonly env?: Environment;
  readonly warn: (message: string) => void;
}
interface Libc {
  close(fd: number): number;
  processRead: ProcessCopy;
  processWrite: ProcessCopy;
  fcntl(fd: number, command: number, argument: number): number;
  poll(descriptors: Pointer, count: number, timeoutMs: number): number;
  socket(domain: number, type: number, protocol: number): number;
  bind(fd: number, address: Pointer, length: number): number;
  listen(fd: number, backlog: number): number;
  accept(fd: number, address: Pointer, length: Pointer, flags: number): number;
  connect(fd: number, address: Pointer, length: number): number;
  shutdown(fd: number, how: number): number;
  getsockopt(fd: number, level: number, name: number, value: Pointer, length: Pointer): number;
  send(fd: number, data: Pointer, length: number, flags: number): number;
  recv(fd: number, into: Pointer, length: number, flags: number): number;
  sendmsg(fd: number, message: number, flags: number): number;
  recvmsg(fd: number, message: number, flags: number): number;
  getpagesize(): number;
}
type Scalar = number | bigint;
type FunctionFor<T> = T extends bigint | BigInt64Array | BigUint64Array
  ? rankwire.ReduceFunction<bigint>
  : rankwire.ReduceFunction;
type Source =
  'override' | 'command-line' | 'environment' | 'program' | 'param-file' | 'user-file' | 'system-file' | 'default';
declare const PARAM_LEVELS: readonly ['user', 'tuner', 'developer'];
type ProcessCopy = (pid: number, local: number, locals: number, remote: number, remotes: number, flags: 0) => number;
type Pointer = ArrayBufferView | null;

type Fits<Given extends Wanted, Wanted> = [Given, Wanted];
type Table = { size: rankwire.Param<number> };

/** A program can use each value as it did. */
export type Values = [
  Fits<typeof rankwire.init, typeof init>,
  Fits<typeof rankwire.inspect, typeof inspect>,
  Fits<typeof rankwire.ANY_SOURCE, typeof ANY_SOURCE>,
  Fits<typeof rankwire.ANY_TAG, typeof ANY_TAG>,
  Fits<typeof rankwire.types, typeof types>,
  Fits<typeof rankwire.RankwireError, typeof RankwireError>,
  Fits<typeof rankwire.launch, typeof launch>,
  Fits<typeof rankwire.param, typeof param>,
  Fits<typeof rankwire.defineFramework, typeof defineFramework>,
  Fits<typeof rankwire.defineComponent<'bootstrap', Table>, typeof defineComponent<'bootstrap', Table>>,
  Fits<typeof rankwire.defineComponent<'transport', Table>, typeof defineComponent<'transport', Table>>,
  Fits<typeof rankwire.defineComponent<'mrcache', Table>, typeof defineComponent<'mrcache', Table>>,
  Fits<typeof rankwire.defineComponent<'typerep', Table>, typeof defineComponent<'typerep', Table>>,
  Fits<typeof rankwire.defineComponent<'accelerator', Table>, typeof defineComponent<'accelerator', Table>>,
  Fits<
    typeof rankwire.defineComponent<rankwire.Framework<Date, string>, Table>,
    typeof defineComponent<rankwire.Framework<Date, string>, Table>
  >,
  Fits<typeof rankwire.MemoryKind, typeof MemoryKind>,
  Fits<typeof rankwire.Access, typeof Access>,
  Fits<typeof rankwire.HEADER_BYTES, typeof HEADER_BYTES>,
  Fits<typeof rankwire.HEADER_WORDS, typeof HEADER_WORDS>,
  Fits<typeof rankwire.MAX_KEY_BYTES, typeof MAX_KEY_BYTES>,
  Fits<typeof rankwire.MIN_FRAGMENT, typeof MIN_FRAGMENT>,
  Fits<typeof rankwire.MAX_BYTES_PARAM, typeof MAX_BYTES_PARAM>,
  Fits<typeof rankwire.Registry, typeof Registry>,
  Fits<typeof rankwire.messageOf, typeof messageOf>,
  Fits<typeof rankwire.lifeline.ConnectedEndpoints, typeof ConnectedEndpoints>,
  Fits<typeof rankwire.lifeline.listeningHosts, typeof listeningHosts>,
  Fits<typeof rankwire.lifeline.Lifelines, typeof Lifelines>,
  Fits<typeof rankwire.lifeline.MAX_LIFELINE_MESSAGE, typeof MAX_LIFELINE_MESSAGE>,
  Fits<typeof rankwire.lifeline.LIFELINE_PARAMS, typeof LIFELINE_PARAMS>,
  Fits<typeof rankwire.lifeline.addressOfSocket, typeof addressOfSocket>,
  Fits<typeof rankwire.lifeline.readSocketAddress, typeof readSocketAddress>,
  Fits<typeof rankwire.lifeline.socketAddress, typeof socketAddress>,
  Fits<typeof rankwire.copyBytes, typeof copyBytes>,
  Fits<typeof rankwire.copyMemory, typeof copyMemory>,
  Fits<typeof rankwire.NO_BYTES, typeof NO_BYTES>,
  Fits<typeof rankwire.native.Block, Omit<typeof Block, 'prototype'>>,
  Fits<typeof rankwire.native.readPointer, typeof readPointer>,
  Fits<typeof rankwire.native.readString, typeof readString>,
  Fits<typeof rankwire.native.readUint32, typeof readUint32>,
  Fits<typeof rankwire.native.Cleanup, typeof Cleanup>,
  Fits<typeof rankwire.native.Epoll, typeof Epoll>,
  Fits<typeof rankwire.native.READABLE, typeof READABLE>,
  Fits<typeof rankwire.native.WRITABLE, typeof WRITABLE>,
  Fits<typeof rankwire.native.AF_UNIX, typeof AF_UNIX>,
  Fits<typeof rankwire.native.checked, typeof checked>,
  Fits<typeof rankwire.native.CLOSE_ON_EXEC, typeof CLOSE_ON_EXEC>,
  Fits<typeof rankwire.native.errnoName, typeof errnoName>,
  Fits<typeof rankwire.native.lastErrno, typeof lastErrno>,
  Fits<typeof rankwire.native.memlockLimit, typeof memlockLimit>,
  Fits<typeof rankwire.native.NON_BLOCKING, typeof NON_BLOCKING>,
  Fits<typeof rankwire.native.bindLibrary, typeof bindLibrary>,
  Fits<typeof rankwire.native.bindPointer, typeof bindPointer>,
  Fits<typeof rankwire.native.createMemoryFile, typeof createMemoryFile>,
  Fits<typeof rankwire.native.mapShared, typeof mapShared>,
  Fits<typeof rankwire.native.roundUp, typeof roundUp>,
  Fits<typeof rankwire.native.unmap, typeof unmap>,
  Fits<typeof rankwire.native.describeUserRealm, typeof describeUserRealm>,
  Fits<typeof rankwire.native.preservingSignalHandlers, typeof preservingSignalHandlers>,
  Fits<typeof rankwire.native.libc, typeof libc>,
  Fits<typeof rankwire.Queue, typeof Queue>,
  Fits<typeof rankwire.MEMORY, typeof MEMORY>,
  Fits<typeof conformance.runConformance, typeof runConformance>,
  Fits<typeof conformance.ConformanceSuite, typeof ConformanceSuite>,
  Fits<typeof conformance.checkMrCache, typeof checkMrCache>,
];

/** It finds in each type what it found there. The unions ErrorCode, ReduceOp and Capability may grow. */
export type Reading = [
  Fits<rankwire.Communicator, Communicator>,
  Fits<rankwire.Connection, Connection>,
  Fits<rankwire.Listener, Listener>,
  Fits<rankwire.Window, Window>,
  Fits<rankwire.Datatype, Datatype>,
  Fits<rankwire.Runtime, Runtime>,
  Fits<rankwire.Counters, Counters>,
  Fits<rankwire.CacheEntry<Date>, CacheEntry<Date>>,
  Fits<rankwire.lifeline.Lifeline, Lifeline>,
  Fits<rankwire.native.Block, Block>,
  Fits<rankwire.AllgatherOptions, AllgatherOptions>,
  Fits<rankwire.AllreduceOptions, AllreduceOptions>,
  Fits<rankwire.AlltoallOptions, AlltoallOptions>,
  Fits<rankwire.BroadcastOptions, BroadcastOptions>,
  Fits<rankwire.GatherOptions, GatherOptions>,
  Fits<rankwire.ReduceOptions, ReduceOptions>,
  Fits<rankwire.ScatterOptions, ScatterOptions>,
  Fits<rankwire.SplitOptions, SplitOptions>,
  Fits<rankwire.StridedOptions, StridedOptions>,
  Fits<rankwire.PlaceOptions, PlaceOptions>,
  Fits<rankwire.MatchOptions, MatchOptions>,
  Fits<rankwire.ReceiveMessageOptions, ReceiveMessageOptions>,
  Fits<rankwire.ReceiveOptions, ReceiveOptions>,
  Fits<rankwire.SendOptions, SendOptions>,
  Fits<rankwire.TransportReport, TransportReport>,
  Fits<rankwire.ReduceFunction<bigint>, ReduceFunction<bigint>>,
  Fits<rankwire.AtomicOptions, AtomicOptions>,
  Fits<rankwire.FlushOptions, FlushOptions>,
  Fits<rankwire.GetOptions, GetOptions>,
  Fits<rankwire.PutOptions, PutOptions>,
  Fits<rankwire.WindowOptions, WindowOptions>,
  Fits<rankwire.TargetLayout, TargetLayout>,
  Fits<rankwire.WindowRange, WindowRange>,
  Fits<rankwire.Data, Data>,
  Fits<rankwire.DeviceBuffer, DeviceBuffer>,
  Fits<rankwire.HostData, HostData>,
  Fits<rankwire.Message, Message>,
  Fits<rankwire.Status, Status>,
  Fits<rankwire.AsyncWaitOptions, AsyncWaitOptions>,
  Fits<rankwire.WaitOptions, WaitOptions>,
  Fits<rankwire.CopyOptions, CopyOptions>,
  Fits<rankwire.Packer, Packer>,
  Fits<rankwire.PackOptions, PackOptions>,
  Fits<rankwire.ElementKind, ElementKind>,
  Fits<rankwire.Layout, Layout>,
  Fits<rankwire.ComponentReport, ComponentReport>,
  Fits<rankwire.LaunchOptions, LaunchOptions>,
  Fits<rankwire.LaunchResult, LaunchResult>,
  Fits<rankwire.RankResult, RankResult>,
  Fits<rankwire.DeviceOptions, DeviceOptions>,
  Fits<rankwire.InitOptions, InitOptions>,
  Fits<rankwire.Report, Report>,
  Fits<rankwire.Param<number>, Param<number>>,
  Fits<rankwire.ParamValues<Table>, ParamValues<Table>>,
  Fits<rankwire.AcceleratorModule, AcceleratorModule>,
  Fits<rankwire.CopyDirection, CopyDirection>,
  Fits<rankwire.Device, Device>,
  Fits<rankwire.DriverAllocation, DriverAllocation>,
  Fits<rankwire.Fence, Fence>,
  Fits<rankwire.RowCopy, RowCopy>,
  Fits<rankwire.BootstrapModule, BootstrapModule>,
  Fits<rankwire.Availability, Availability>,
  Fits<rankwire.Component, Component>,
  Fits<rankwire.ComponentContext, ComponentContext>,
  Fits<rankwire.Framework, Framework>,
  Fits<rankwire.MemoryRegion, MemoryRegion>,
  Fits<rankwire.MrCache<Date>, MrCache<Date>>,
  Fits<rankwire.MrCacheEntry<Date>, MrCacheEntry<Date>>,
  Fits<rankwire.MrCacheModule, MrCacheModule>,
  Fits<rankwire.MrCacheOptions, MrCacheOptions>,
  Fits<rankwire.Registrar<Date>, Registrar<Date>>,
  Fits<rankwire.ProgressSource, ProgressSource>,
  Fits<rankwire.AtomicOperation, AtomicOperation>,
  Fits<rankwire.AtomicRequest, AtomicRequest>,
  Fits<rankwire.Endpoint, Endpoint>,
  Fits<rankwire.Registration, Registration>,
  Fits<rankwire.RemoteAccess, RemoteAccess>,
  Fits<rankwire.RemoteRegion, RemoteRegion>,
  Fits<rankwire.Transfer, Transfer>,
  Fits<rankwire.TransportAttributes, TransportAttributes>,
  Fits<rankwire.TransportHost, TransportHost>,
  Fits<rankwire.TransportModule, TransportModule>,
  Fits<rankwire.TransportPeer, TransportPeer>,
  Fits<rankwire.TransportRegistrar, TransportRegistrar>,
  Fits<rankwire.Kernel, Kernel>,
  Fits<rankwire.TyperepModule, TyperepModule>,
  Fits<rankwire.Shape, Shape>,
  Fits<rankwire.Counter, Counter>,
  Fits<rankwire.Logger, Logger>,
  Fits<rankwire.RegistrationPlan, RegistrationPlan>,
  Fits<rankwire.CacheLimits, CacheLimits>,
  Fits<rankwire.lifeline.LifelineListener, LifelineListener>,
  Fits<rankwire.lifeline.LifelineAddress, LifelineAddress>,
  Fits<rankwire.lifeline.LifelineParams, LifelineParams>,
  Fits<rankwire.lifeline.TcpAddress, TcpAddress>,
  Fits<rankwire.native.NativeFunction, NativeFunction>,
  Fits<rankwire.native.Mapping, Mapping>,
  Fits<rankwire.native.Realm, Realm>,
  Fits<conformance.ConformanceReport, ConformanceReport>,
  Fits<conformance.RunOptions, RunOptions>,
  Fits<conformance.ConformanceOptions, ConformanceOptions>,
  Fits<conformance.ScenarioResult, ScenarioResult>,
  Fits<conformance.MrCacheCheckOptions, MrCacheCheckOptions>,
];

/** What it made as one of these types is one still. Only the runtime makes a DeviceBuffer. */
export type Writing = [
  Fits<AllgatherOptions, rankwire.AllgatherOptions>,
  Fits<AllreduceOptions, rankwire.AllreduceOptions>,
  Fits<AlltoallOptions, rankwire.AlltoallOptions>,
  Fits<BroadcastOptions, rankwire.BroadcastOptions>,
  Fits<GatherOptions, rankwire.GatherOptions>,
  Fits<ReduceOptions, rankwire.ReduceOptions>,
  Fits<ScatterOptions, rankwire.ScatterOptions>,
  Fits<SplitOptions, rankwire.SplitOptions>,
  Fits<StridedOptions, rankwire.StridedOptions>,
  Fits<PlaceOptions, rankwire.PlaceOptions>,
  Fits<MatchOptions, rankwire.MatchOptions>,
  Fits<ReceiveMessageOptions, rankwire.ReceiveMessageOptions>,
  Fits<ReceiveOptions, rankwire.ReceiveOptions>,
  Fits<SendOptions, rankwire.SendOptions>,
  Fits<TransportReport, rankwire.TransportReport>,
  Fits<ReduceFunction<bigint>, rankwire.ReduceFunction<bigint>>,
  Fits<ReduceOp, rankwire.ReduceOp>,
  Fits<AtomicOptions, rankwire.AtomicOptions>,
  Fits<FlushOptions, rankwire.FlushOptions>,
  Fits<GetOptions, rankwire.GetOptions>,
  Fits<PutOptions, rankwire.PutOptions>,
  Fits<WindowOptions, rankwire.WindowOptions>,
  Fits<TargetLayout, rankwire.TargetLayout>,
  Fits<WindowRange, rankwire.WindowRange>,
  Fits<Data, rankwire.Data>,
  Fits<HostData, rankwire.HostData>,
  Fits<Message, rankwire.Message>,
  Fits<Status, rankwire.Status>,
  Fits<AsyncWaitOptions, rankwire.AsyncWaitOptions>,
  Fits<WaitOptions, rankwire.WaitOptions>,
  Fits<CopyOptions, rankwire.CopyOptions>,
  Fits<Packer, rankwire.Packer>,
  Fits<PackOptions, rankwire.PackOptions>,
  Fits<ElementKind, rankwire.ElementKind>,
  Fits<Layout, rankwire.Layout>,
  Fits<ErrorCode, rankwire.ErrorCode>,
  Fits<ComponentReport, rankwire.ComponentReport>,
  Fits<LaunchOptions, rankwire.LaunchOptions>,
  Fits<LaunchResult, rankwire.LaunchResult>,
  Fits<RankResult, rankwire.RankResult>,
  Fits<DeviceOptions, rankwire.DeviceOptions>,
  Fits<InitOptions, rankwire.InitOptions>,
  Fits<Report, rankwire.Report>,
  Fits<Param<number>, rankwire.Param<number>>,
  Fits<ParamValues<Table>, rankwire.ParamValues<Table>>,
  Fits<AcceleratorModule, rankwire.AcceleratorModule>,
  Fits<CopyDirection, rankwire.CopyDirection>,
  Fits<Device, rankwire.Device>,
  Fits<DriverAllocation, rankwire.DriverAllocation>,
  Fits<Fence, rankwire.Fence>,
  Fits<RowCopy, rankwire.RowCopy>,
  Fits<BootstrapModule, rankwire.BootstrapModule>,
  Fits<Availability, rankwire.Availability>,
  Fits<Component, rankwire.Component>,
  Fits<ComponentContext, rankwire.ComponentContext>,
  Fits<Framework, rankwire.Framework>,
  Fits<MemoryRegion, rankwire.MemoryRegion>,
  Fits<MrCache<Date>, rankwire.MrCache<Date>>,
  Fits<MrCacheEntry<Date>, rankwire.MrCacheEntry<Date>>,
  Fits<MrCacheModule, rankwire.MrCacheModule>,
  Fits<MrCacheOptions, rankwire.MrCacheOptions>,
  Fits<Registrar<Date>, rankwire.Registrar<Date>>,
  Fits<ProgressSource, rankwire.ProgressSource>,
  Fits<AtomicOperation, rankwire.AtomicOperation>,
  Fits<AtomicRequest, rankwire.AtomicRequest>,
  Fits<Capability, rankwire.Capability>,
  Fits<Endpoint, rankwire.Endpoint>,
  Fits<Registration, rankwire.Registration>,
  Fits<RemoteAccess, rankwire.RemoteAccess>,
  Fits<RemoteRegion, rankwire.RemoteRegion>,
  Fits<Transfer, rankwire.Transfer>,
  Fits<TransportAttributes, rankwire.TransportAttributes>,
  Fits<TransportHost, rankwire.TransportHost>,
  Fits<TransportModule, rankwire.TransportModule>,
  Fits<TransportPeer, rankwire.TransportPeer>,
  Fits<TransportRegistrar, rankwire.TransportRegistrar>,
  Fits<Kernel, rankwire.Kernel>,
  Fits<TyperepModule, rankwire.TyperepModule>,
  Fits<Shape, rankwire.Shape>,
  Fits<Counter, rankwire.Counter>,
  Fits<Logger, rankwire.Logger>,
  Fits<RegistrationPlan, rankwire.RegistrationPlan>,
  Fits<CacheLimits, rankwire.CacheLimits>,
  Fits<LifelineListener, rankwire.lifeline.LifelineListener>,
  Fits<LifelineAddress, rankwire.lifeline.LifelineAddress>,
  Fits<LifelineParams, rankwire.lifeline.LifelineParams>,
  Fits<TcpAddress, rankwire.lifeline.TcpAddress>,
  Fits<NativeFunction, rankwire.native.NativeFunction>,
  Fits<Mapping, rankwire.native.Mapping>,
  Fits<Realm, rankwire.native.Realm>,
  Fits<ConformanceReport, conformance.ConformanceReport>,
  Fits<RunOptions, conformance.RunOptions>,
  Fits<ConformanceOptions, conformance.ConformanceOptions>,
  Fits<ScenarioResult, conformance.ScenarioResult>,
  Fits<MrCacheCheckOptions, conformance.MrCacheCheckOptions>,
];
