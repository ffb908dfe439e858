import { createHash } from 'node:crypto';
import type { ComponentContext } from '../../framework/contracts/component';
import type {
  Capability,
  Endpoint,
  TransportHost,
  TransportModule,
  TransportPeer,
} from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { whyMalformed } from '../../framework/peers/guards';
import { Block, libc, type Cleanup } from '../../framework/platform';
import { clock, createKeepAlive, delay } from '../../framework/progress/event-loop';
import { ConnectedEndpoints } from '../base/lifeline';
import { openOnLibrary } from '../base/open';
import { GNI } from './abi';
import { openDevice, type Device } from './device';
import { UGNI_ADDRESS, UgniEndpoint, type EndpointOwner, type UgniAddress } from './endpoint';
import { describeFailure } from './library';
import type { UgniParams } from './params';
import type { UgniRegistrar } from './registrar';

const EVENTS_PER_ROUND = 64;
const PUT_LIMIT = 512 * 2 ** 20;
const GET_LIMIT = 2 ** 20;
const GET_ALIGNMENT = 4;
const CLOSE_TIMEOUT_MS = 5000;
const DESCRIPTOR_OFFSET = 8;

/** libugni has no descriptor to sleep on, so there is no `prepareToSleep`: the runtime polls at growing intervals. */
class UgniModule implements TransportModule<UgniAddress>, EndpointOwner {
  readonly attributes: TransportModule['attributes'];
  readonly address: UgniAddress;
  readonly descriptors: readonly number[];
  readonly registrar: UgniRegistrar;
  readonly device: Device;
  readonly endpoints: ConnectedEndpoints;
  readonly byId: (UgniEndpoint | undefined)[] = [];
  private readonly overruns: Counter;
  /** Where the library stores an event, and the descriptor that it is about. */
  private readonly results = Block.allocate(16);
  private nextSwept = 0;

  constructor(
    { params, counters }: ComponentContext<UgniParams>,
    host: TransportHost,
    private readonly cleanup: Cleanup,
  ) {
    this.device = openDevice(params, cleanup);
    const { credentials, nicAddress, instance, isAries, registrar } = this.device;
    this.registrar = registrar;
    this.overruns = counters.counter('queue_overruns');
    this.endpoints = cleanup.add(new ConnectedEndpoints('ugni', host, params), (opened) => opened.close());
    const { lifelines } = this.endpoints;
    this.descriptors = [lifelines.fd];

    const { credits, maxFragment } = params;
    const domain = createHash('sha256').update(`${credentials.ptag}:${credentials.cookie}`).digest('base64url');
    this.address = { nicAddress, instance, domain, credits, maxFragment, lifeline: lifelines.address };
    const ariesOnly: Capability[] = isAries ? ['atomic32'] : [];
    this.attributes = {
      maxFragment,
      eagerLimit: Math.min(params.eagerLimit, maxFragment),
      rdmaMinimum: params.rdmaMinimum,
      putLimit: PUT_LIMIT,
      getLimit: GET_LIMIT,
      getAlignment: GET_ALIGNMENT,
      putLocalRegistrationThreshold: params.fmaPutLimit,
      getLocalRegistrationThreshold: 0,
      registrationGranularity: libc.getpagesize(),
      capabilities: ['put', 'get', 'atomic64', ...ariesOnly],
    };
  }

  whyUnreachable(address: UgniAddress): string | null {
    const flaw = whyMalformed(address, UGNI_ADDRESS, 'address');
    if (flaw !== null || address.domain === this.address.domain) return flaw;
    return 'the two have different credentials (PMI_GNI_PTAG, PMI_GNI_COOKIE)';
  }

  addPeer(peer: TransportPeer<UgniAddress>): Endpoint {
    const vacant = this.byId.indexOf(undefined);
    const id = vacant < 0 ? this.byId.length : vacant;
    this.byId[id] = new UgniEndpoint(peer, peer.address, id, this);
    return this.byId[id].start(peer.address.lifeline);
  }

  progress(): number {
    const events = this.endpoints.isEmpty ? 0 : this.takeArrivals() + this.takeCompletions();
    return events + this.endpoints.progress();
  }

  onReadable(): void {
    this.endpoints.lifelines.dispatch();
  }

  async close(): Promise<void> {
    this.endpoints.close();
    const deadline = clock() + CLOSE_TIMEOUT_MS;
    const keepAlive = createKeepAlive();
    keepAlive.ref();
    try {
      while (!this.endpoints.isEmpty && clock() < deadline) if (this.progress() === 0) await delay(1);
    } finally {
      keepAlive.close();
    }
    // Destroying the domain ends whatever the NIC has still not finished.
    this.cleanup.run();
    for (const open of this.device.transactions.all) open.endpoint?.onCompleted(open, 'the transport was closed');
  }

  /** An event can be lost in an overrun, or come before its message, so each round also looks at one mailbox in turn. */
  private takeArrivals(): number {
    const { results, byId } = this;
    const { gni, remoteQueue } = this.device;
    let count = 0;
    for (let i = 0; i < EVENTS_PER_ROUND; i++) {
      const code = gni.cqGetEvent(remoteQueue, results.address);
      if (code === GNI.RC_NOT_DONE) break;
      if (code === GNI.RC_SUCCESS) {
        count += 1 + (byId[gni.eventInstance(results.view.getBigUint64(0, true))]?.receive() ?? 0);
        continue;
      }
      if (code === GNI.RC_ERROR_RESOURCE) this.overruns.value++;
      for (const endpoint of byId) count += endpoint?.receive() ?? 0;
      break;
    }
    this.nextSwept = (this.nextSwept + 1) % byId.length;
    return count + (byId[this.nextSwept]?.receive() ?? 0);
  }

  private takeCompletions(): number {
    const { gni, localQueue, transactions } = this.device;
    let count = 0;
    for (; count < EVENTS_PER_ROUND && !transactions.isIdle; count++) {
      const code = gni.cqGetEvent(localQueue, this.results.address);
      if (code === GNI.RC_NOT_DONE) break;
      if (code !== GNI.RC_SUCCESS && code !== GNI.RC_TRANSACTION_ERROR) {
        this.endpoints.failAll(describeFailure(code, 'GNI_CqGetEvent'));
        break;
      }
      this.onCompletion(this.results.view.getBigUint64(0, true), code === GNI.RC_SUCCESS);
    }
    return count;
  }

  private onCompletion(event: bigint, succeeded: boolean): void {
    const { results } = this;
    const { gni, localQueue, transactions } = this.device;
    let transaction;
    if (gni.eventType(event) === GNI.CQ_EVENT_TYPE_SMSG) transaction = transactions.all[gni.eventMessageId(event)];
    else {
      results.setSize(DESCRIPTOR_OFFSET, 0);
      gni.getCompleted(localQueue, event, results.address + DESCRIPTOR_OFFSET);
      transaction = transactions.atDescriptor(results.getSize(DESCRIPTOR_OFFSET));
    }
    transaction?.endpoint?.onCompleted(transaction, succeeded ? null : this.describeError(event));
  }

  private describeError(event: bigint): string {
    const text = Buffer.alloc(512);
    this.device.gni.cqErrorStr(event, text, text.length - 1);
    return `a transaction failed: ${text.toString('latin1', 0, text.indexOf(0))}`;
  }
}

export function openUgni(context: ComponentContext<UgniParams>, host: TransportHost): TransportModule {
  return openOnLibrary((cleanup) => new UgniModule(context, host, cleanup));
}
