import { rmSync } from 'node:fs';
import { hostname } from 'node:os';
import { performance } from 'node:perf_hooks';
import type { ComponentContext } from '../../framework/contracts/component';
import type { Endpoint, TransportHost, TransportModule, TransportPeer } from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import { preservingSignalHandlers } from '../../framework/platform';
import { Lifelines, listeningHosts } from '../base/lifeline';
import { openOnLibrary } from '../base/open';
import { RetryBudget } from '../base/retry-budget';
import { findShortage } from '../base/shortage';
import { whyUnreachable, type OfiAddress } from './address';
import { ConnectionManager, type ManagerHost } from './connection-manager';
import { discover } from './discovery';
import { setEfaDefaults } from './efa';
import { OfiEndpoint, type EndpointHost } from './endpoint';
import { Fabric } from './fabric';
import { loadLibfabric } from './library';
import { isHostOnly, isOverTcp } from './offer';
import type { Outbox } from './outbox';
import { ENDPOINT_MASK, PREFIX_BYTES } from './packet';
import type { OfiParams } from './params';
import { Port, type PortListener } from './port';
import { OfiRegistrar } from './registrar';
import type { Slot } from './slots';
import type { Watch } from './stall-watch';
import { listenEverywhere } from './tcp-sockets';

const LONGEST_BACK_OFF_MS = 20;
const WATCH_INTERVAL_MS = 10;

export function openOfi(context: ComponentContext<OfiParams>, host: TransportHost): OfiModule {
  return openOnLibrary((cleanup, hideNewDescriptors) => {
    // Both loading Debian's build and opening a shm endpoint take over Node's signal handlers.
    const fabric = preservingSignalHandlers(() => openFabric(context.params, host));
    cleanup.add(fabric, () => fabric.close());
    return new OfiModule(fabric, context, host, hideNewDescriptors);
  });
}

function openFabric(params: OfiParams, { job, hasOwnSocket }: TransportHost): Fabric {
  const library = loadLibfabric(params.library);
  const hosts = listeningHosts(job.singleHost, params.interfaces);
  setEfaDefaults(library, params.provider);
  const offer = discover(library, params, hosts);
  if (hasOwnSocket && isOverTcp(offer) && params.provider === null) {
    library.freeinfo(offer.info);
    throw new RankwireError('UNAVAILABLE', 'it has only TCP here, which a connection has already');
  }
  const isUnrestricted = params.interfaces.length === 0 && params.domain === null;
  if (isOverTcp(offer) && hosts.length > 1 && isUnrestricted) listenEverywhere(offer);
  return new Fabric(library, offer, job.size);
}

class OfiModule implements TransportModule<OfiAddress>, EndpointHost, ManagerHost, PortListener {
  readonly attributes: TransportModule['attributes'];
  readonly address: OfiAddress;
  readonly registrar?: OfiRegistrar;
  readonly descriptors: number[];
  readonly lifelines: Lifelines;
  readonly lossTimeout: number;
  readonly watched = new Set<Watch>();
  readonly behind = new Set<Outbox>();
  readonly batchAfter: number;
  readonly mayBatch: () => boolean;
  readonly port: Port;
  private readonly log: Logger;
  private readonly receiveRetries: RetryBudget;
  private readonly strays: Counter;
  private readonly endpoints: (OfiEndpoint | undefined)[] = [];
  private readonly freeNumbers: number[] = [];
  /** One of the descriptors has, or may have, something to say. */
  private isSignalled = false;
  private idleSleeps = 0;
  private hasWarnedOfProvider = false;

  constructor(
    readonly fabric: Fabric,
    { params, counters, log }: ComponentContext<OfiParams>,
    host: TransportHost,
    readonly onConnected: () => void,
  ) {
    const { offer, waitFd } = fabric;
    const registrar = new OfiRegistrar(fabric, log);
    const port = (this.port = new Port(fabric, registrar, params, counters, log, this));
    port.postReceives();
    this.lifelines = new Lifelines(host, params);
    this.log = log;
    this.batchAfter = params.batchAfter;
    this.mayBatch = () => host.mayBatch();
    this.strays = counters.counter('stray_packets');
    this.lossTimeout = params.lossTimeout;
    this.receiveRetries = new RetryBudget(params.lossTimeout);
    this.descriptors = waitFd === null ? [this.lifelines.fd] : [this.lifelines.fd, waitFd];
    const { provider, protocol } = offer;
    this.address = {
      provider,
      protocol,
      host: isHostOnly(offer) ? hostname() : null,
      pid: process.pid,
      lifelines: this.lifelines.address,
    };
    const { registersLocally } = registrar;
    if (port.rdma) this.registrar = registrar;
    this.attributes = {
      maxFragment: port.maxFragment,
      eagerLimit: Math.min(params.eagerLimit, port.maxFragment),
      ...(port.rdma && {
        rdmaMinimum: params.rdmaMinimum,
        putLimit: offer.maxMessage,
        getLimit: offer.maxMessage,
        putLocalRegistrationThreshold: registersLocally ? port.copiedPutLimit : Infinity,
        getLocalRegistrationThreshold: registersLocally ? 0 : Infinity,
        capabilities: port.rdma.capabilities,
      }),
    };
    // Such a provider's file in /dev/shm goes only when its endpoint closes, and a program need not call `close`.
    if (isHostOnly(offer)) process.on('exit', this.removeFile);
    log.info(`provider ${provider}, domain ${offer.domain}, mr_mode 0x${offer.mrMode.toString(16)}`);
  }

  whyUnreachable(address: OfiAddress): string | null {
    const obstacle = whyUnreachable(this.address, address);
    // The peer is then likely to be reached by tcp, and nothing else would tell why that is slow.
    if (obstacle !== null && address?.provider !== this.address.provider && !this.hasWarnedOfProvider) {
      this.hasWarnedOfProvider = true;
      this.log[isOverTcp(this.fabric.offer) ? 'info' : 'warn'](`it does not reach a peer: ${obstacle}`);
    }
    return obstacle;
  }

  addPeer(peer: TransportPeer<OfiAddress>): Endpoint {
    const number = this.freeNumbers.pop() ?? this.endpoints.length;
    return (this.endpoints[number] = new OfiEndpoint(number, peer, this));
  }

  createManager(endpoint: OfiEndpoint): ConnectionManager {
    return new ConnectionManager(this, endpoint, (endpoint.peer.address as OfiAddress).lifelines);
  }

  remove(endpoint: OfiEndpoint): void {
    this.endpoints[endpoint.number] = undefined;
    this.freeNumbers.push(endpoint.number);
    this.behind.delete(endpoint.outbox);
  }

  hasOpenOperations(): boolean {
    return this.endpoints.some((endpoint) => endpoint && (endpoint.hasOpenRequests || endpoint.outbox.hasOpenSends));
  }

  progress(): number {
    let events = this.isSignalled ? this.lifelines.dispatch() : this.lifelines.progress();
    // Polling can cost a system call, which a rank that only uses other transports should not pay.
    if (this.endpoints.length === 0 && !this.isSignalled) return events;
    this.isSignalled = false;
    events += this.port.poll();
    if (this.behind.size > 0) this.catchUp();
    if (events > 0) this.idleSleeps = 0;
    else if (this.watched.size > 0) events = this.checkWatched();
    return events;
  }

  onReadable(): void {
    this.isSignalled = true;
  }

  prepareToSleep(): number {
    const { fabric, port } = this;
    const isStalled = !this.postReceives() || port.wasRefused;
    port.wasRefused = false;
    if (fabric.waitFd !== null && !fabric.maySleep()) {
      this.isSignalled = true;
      return 0;
    }
    const mustPoll = isStalled || (fabric.waitFd === null && this.endpoints.length > this.freeNumbers.length);
    const sleepMs = mustPoll ? Math.min(1 + (this.idleSleeps++ >> 3), LONGEST_BACK_OFF_MS) : Infinity;
    return this.watched.size > 0 ? Math.min(sleepMs, WATCH_INTERVAL_MS) : sleepMs;
  }

  onPacket(slot: Slot, length: number): void {
    const { words } = slot;
    const endpoint = this.endpoints[words[0] & ENDPOINT_MASK];
    if (length < PREFIX_BYTES || !endpoint || endpoint.ticket[0] !== words[0] || endpoint.ticket[1] !== words[1]) {
      this.strays.value++;
      return;
    }
    endpoint.onPacket(slot, length);
  }

  onAnonymousError(problem: string): void {
    this.log.info(`libfabric reported an error without saying whose: ${problem}`);
    for (const endpoint of this.endpoints) endpoint?.manager.doubt();
  }

  close(): void {
    process.off('exit', this.removeFile);
    this.fabric.close();
    this.port.failRequests();
    this.lifelines.close();
  }

  /** Closing instead would pull the endpoint from under the program's own exit listeners. */
  private readonly removeFile = (): void => {
    const file = /^fi_\w+:\/\/([\d:]+)/.exec(this.fabric.name.toString())?.[1];
    if (file) rmSync(`/dev/shm/${file}`, { force: true });
  };

  /** Returns whether all are posted. With none, no peer can be heard. */
  private postReceives(): boolean {
    const isComplete = this.port.postReceives();
    const failure = this.port.receiveFailure;
    if (failure === null) this.receiveRetries.reset();
    else if (!this.receiveRetries.mayRetry()) {
      const shortage = failure.shortage ?? findShortage();
      const reason = `libfabric takes no receive buffers (${failure.problem})`;
      for (const endpoint of this.endpoints) endpoint?.manager.giveUp(reason, shortage);
    }
    return isComplete;
  }

  private catchUp(): void {
    for (const outbox of this.behind) if (outbox.catchUp()) this.behind.delete(outbox);
  }

  private checkWatched(): number {
    const now = performance.now();
    return [...this.watched].filter((watch) => watch.check(now)).length;
  }
}
