import { types } from 'node:util';
import { checkInteger, checkOptions, invalidArgument } from '../arguments';
import type { BootstrapModule } from '../contracts/bootstrap';
import type { Connections, PlaceOptions } from '../contracts/connections';
import type { Data, DeviceBuffer } from '../contracts/memory';
import type { AsyncWaitOptions, PendingOperation, WaitOptions } from '../contracts/progress';
import type { Packer } from '../contracts/typerep';
import { RankwireError } from '../errors';
import { printDiagnostic } from '../logger';
import { ACCELERATORS, type DeviceOptions } from '../memory/device-buffer';
import { checkCloseTimeout, type Membership } from '../peers/namespace';
import { MAX_VIEW_BYTES } from '../platform/mapping';
import type { Registry } from '../registry/registry';
import { Communicator } from './communicator';
import { CONNECTIONS, type Connection, type Listener } from './connection';
import type { Services } from './services';
import { showOnly } from './show-only';

interface LocalPlace {
  readonly rank: number;
  readonly size: number;
}

/** One process's part in a job, and the owner of everything that rankwire holds for it. */
export class Runtime implements AsyncDisposable {
  readonly world: Communicator;
  readonly typerep: Packer;
  private readonly connections: Connections<Connection>;
  private localPlace: LocalPlace | null = null;
  private closing: Promise<void> | null = null;

  constructor(
    /** For opening the components of a program's own frameworks. */
    readonly registry: Registry,
    private readonly services: Services,
    private readonly job: Membership,
    private readonly bootstrap: BootstrapModule,
  ) {
    this.typerep = this.services.typerep;
    this.connections = services.resolve(CONNECTIONS);
    this.world = new Communicator(this.services, job.group);
  }

  /** This rank's place among the job's ranks on its host, from 0. It suits the choice of a GPU. */
  get localRank(): number {
    return (this.localPlace ??= this.findLocalPlace()).rank;
  }

  /** How many of the job's ranks are on this host. */
  get localSize(): number {
    return (this.localPlace ??= this.findLocalPlace()).size;
  }

  /** Zeroed memory that peers on this host can map, so that a message from it is copied only once. */
  alloc(bytes: number): Uint8Array {
    this.checkOpen();
    return this.services.memory.allocate(checkInteger('bytes', bytes, 0, MAX_VIEW_BYTES));
  }

  /** Zeroed memory on an accelerator. The first call loads its driver. */
  allocDevice(bytes: number, options?: DeviceOptions): DeviceBuffer {
    this.checkOpen();
    return this.services.resolve(ACCELERATORS).allocate(bytes, options);
  }

  /** A buffer over device memory that another library allocated, and still owns. */
  wrapDevice(pointer: bigint | number, bytes: number): DeviceBuffer {
    this.checkOpen();
    return this.services.resolve(ACCELERATORS).wrap(pointer, bytes);
  }

  /** Frees what `alloc` or `allocDevice` gave, given any view of it. Host views become empty, and device views unusable. */
  free(data: Data): void {
    if (this.closing) return;
    const buffer = ArrayBuffer.isView(data) ? data.buffer : data;
    if (types.isAnyArrayBuffer(buffer) && this.services.memory.free(buffer)) return;
    if (this.services.resolve(ACCELERATORS).free(data)) return;
    throw invalidArgument('data', "memory from this runtime's alloc or allocDevice", data);
  }

  /** Listens for unrelated processes, on a TCP port or at a Unix socket's path. */
  async listen(options: PlaceOptions): Promise<Listener> {
    this.checkOpen();
    return this.connections.listen(options);
  }

  /** Connects to a listener. `timeout` is 30 s unless given. */
  async connect(options: PlaceOptions & AsyncWaitOptions): Promise<Connection> {
    this.checkOpen();
    return this.connections.connect(options);
  }

  stats(): Record<string, number> {
    return this.registry.counters.snapshot();
  }

  /** The promise calls that have not settled, oldest first. */
  pending(): PendingOperation[] {
    return this.services.progress.pendingOperations();
  }

  /** Delivers what was sent, for up to `timeout` (10 s), and rejects what is pending with `CLOSED`. */
  async close(options?: WaitOptions): Promise<void> {
    const timeout = checkCloseTimeout(checkOptions(options).timeout);
    await (this.closing ??= this.shutDown(timeout));
  }

  /** Prints `message`, and ends every rank of the job. Its launcher, or with none each rank, exits with `status`. */
  abort(status = 1, message = ''): never {
    checkInteger('status', status, 0, 255);
    if (typeof message !== 'string') throw invalidArgument('message', 'a string', message);
    printDiagnostic(`rank ${this.world.rank} aborts the job with status ${status}${message && `: ${message}`}`);
    try {
      this.bootstrap.abort?.(status, message);
    } finally {
      process.exit(status);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async shutDown(timeout: number): Promise<void> {
    this.bootstrap.launcher?.send({ type: 'leave' });
    await Promise.all([this.job.close(timeout), this.connections.closeAll(timeout)]);
    const error = new RankwireError('CLOSED', 'the runtime was closed before the operation could finish');
    await this.registry.close();
    this.services.progress.failPending(error);
  }

  /** Across hosts it fetches every rank's address record, so it waits until a program wants to know. */
  private findLocalPlace(): LocalPlace {
    const { rank, size, singleHost } = this.bootstrap;
    if (singleHost) return { rank, size };
    const local = [...Array(size).keys()].filter((other) => this.job.hostOf(other) === this.job.hostOf(rank));
    return { rank: local.indexOf(rank), size: local.length };
  }

  private checkOpen(): void {
    if (this.closing) throw new RankwireError('CLOSED', 'the runtime is closed');
  }
}

showOnly(Runtime, 'Runtime', ['world']);
