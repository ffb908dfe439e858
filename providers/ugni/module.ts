import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ComponentContext } from '../../framework/contracts/component';
import type {
  Capability,
  Endpoint,
  TransportHost,
  TransportModule,
  TransportPeer,
} from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { Connections, Lifelines } from '../../framework/lifeline';
import { Block } from '../../framework/native/block';
import { Cleanup } from '../../framework/native/cleanup';
import { libc } from '../../framework/native/libc';
import { GNI } from './abi';
import { readCredentials } from './credentials';
import { attachDomain, createQueue } from './domain';
import { UgniEndpoint, type EndpointOwner, type UgniAddress } from './endpoint';
import { describeFailure, loadGni, type Gni } from './library';
import type { UgniParams } from './params';
import { UgniRegistrar } from './registrar';
import { Transactions } from './transactions';

const EVENTS_PER_ROUND = 64;
const PUT_LIMIT = 512 * 2 ** 20;
const GET_LIMIT = 2 ** 20;
const GET_ALIGNMENT = 4;
const CLOSING_PATIENCE_MS = 5000;
const DESCRIPTOR_OFFSET = 8;

/** libugni has no descriptor to sleep on, so there is no `prepareToSleep`: the runtime polls at growing intervals. */
class UgniModule implements TransportModule<UgniAddress>, EndpointOwner {
  readonly attributes: TransportModule['attributes'];
  readonly address: UgniAddress;
  readonly descriptors: readonly number[];
  readonly gni: Gni;
  readonly params: UgniParams;
  readonly nic: number;
  readonly localQueue: number;
  readonly remoteQueue: number;
  readonly registrar: UgniRegistrar;
  readonly transactions: Transactions;
  readonly connections: Connections;
  readonly endpoints: (UgniEndpoint | undefined)[] = [];
  private readonly overruns: Counter;
  /** Where the library stores an event, and the descriptor that it is about. */
  private readonly results = Block.allocate(16);
  private nextSwept = 0;

  constructor(
    { params, counters }: ComponentContext<UgniParams>,
    host: TransportHost,
    private readonly cleanup: Cleanup,
  ) {
    const gni = (this.gni = loadGni(params.library));
    const credentials = readCredentials(process.env);
    const { nic, nicAddress, instance, isAries } = attachDomain(gni, credentials, cleanup);
    this.params = params;
    this.nic = nic;
    this.overruns = counters.counter('queue_overruns');
    this.localQueue = createQueue(gni, nic, params.localQueueSize, cleanup);
    this.remoteQueue = createQueue(gni, nic, params.remoteQueueSize, cleanup);
    this.registrar = cleanup.add(new UgniRegistrar(gni, nic), (opened) => opened.close());
    this.transactions = new Transactions(this.registrar, this.localQueue, params.localQueueSize);
    const lifelines = cleanup.add(new Lifelines(host, params), (opened) => opened.close());
    this.connections = new Connections(lifelines);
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

  whyUnreachable({ domain }: UgniAddress): string | null {
    return domain === this.address.domain ? null : 'the two have different credentials (PMI_GNI_PTAG, PMI_GNI_COOKIE)';
  }

  addPeer(peer: TransportPeer<UgniAddress>): Endpoint {
    const vacant = this.endpoints.indexOf(undefined);
    const id = vacant < 0 ? this.endpoints.length : vacant;
    this.endpoints[id] = new UgniEndpoint(peer, peer.address, id, this);
    return this.endpoints[id].start(peer.address.lifeline);
  }

  progress(): number {
    const events = this.connections.all.size === 0 ? 0 : this.takeArrivals() + this.takeCompletions();
    return events + this.connections.progress();
  }

  onReadable(): void {
    this.connections.lifelines.dispatch();
  }

  async close(): Promise<void> {
    const { connections, transactions } = this;
    connections.closeAll();
    const deadline = performance.now() + CLOSING_PATIENCE_MS;
    while (connections.all.size > 0 && performance.now() < deadline) if (this.progress() === 0) await sleep(1);
    // Destroying the domain ends whatever the NIC has still not finished.
    this.cleanup.run();
    for (const open of transactions.all) open.endpoint?.onCompleted(open, 'the transport was closed');
  }

  /** An event can be lost in an overrun, or come before its message, so each round also looks at one mailbox in turn. */
  private takeArrivals(): number {
    const { gni, results, endpoints } = this;
    let count = 0;
    for (let i = 0; i < EVENTS_PER_ROUND; i++) {
      const code = gni.cqGetEvent(this.remoteQueue, results.address);
      if (code === GNI.RC_NOT_DONE) break;
      if (code === GNI.RC_SUCCESS) {
        count += 1 + (endpoints[gni.eventInstance(results.view.getBigUint64(0, true))]?.receive() ?? 0);
        continue;
      }
      if (code === GNI.RC_ERROR_RESOURCE) this.overruns.value++;
      for (const endpoint of endpoints) count += endpoint?.receive() ?? 0;
      break;
    }
    this.nextSwept = (this.nextSwept + 1) % endpoints.length;
    return count + (endpoints[this.nextSwept]?.receive() ?? 0);
  }

  private takeCompletions(): number {
    let count = 0;
    for (; count < EVENTS_PER_ROUND && !this.transactions.isIdle; count++) {
      const code = this.gni.cqGetEvent(this.localQueue, this.results.address);
      if (code === GNI.RC_NOT_DONE) break;
      if (code !== GNI.RC_SUCCESS && code !== GNI.RC_TRANSACTION_ERROR) {
        this.connections.failAll(describeFailure(code, 'GNI_CqGetEvent'));
        break;
      }
      this.onCompletion(this.results.view.getBigUint64(0, true), code === GNI.RC_SUCCESS);
    }
    return count;
  }

  private onCompletion(event: bigint, succeeded: boolean): void {
    const { gni, results, transactions } = this;
    let transaction;
    if (gni.eventType(event) === GNI.CQ_EVENT_TYPE_SMSG) transaction = transactions.all[gni.eventMessageId(event)];
    else {
      results.setSize(DESCRIPTOR_OFFSET, 0);
      gni.getCompleted(this.localQueue, event, results.address + DESCRIPTOR_OFFSET);
      transaction = transactions.atDescriptor(results.getSize(DESCRIPTOR_OFFSET));
    }
    transaction?.endpoint?.onCompleted(transaction, succeeded ? null : this.describeError(event));
  }

  private describeError(event: bigint): string {
    const text = Buffer.alloc(512);
    this.gni.cqErrorStr(event, text, text.length - 1);
    return `a transaction failed: ${text.toString('latin1', 0, text.indexOf(0))}`;
  }
}

export function openUgni(context: ComponentContext<UgniParams>, host: TransportHost): TransportModule {
  const cleanup = new Cleanup();
  return cleanup.guard(() => new UgniModule(context, host, cleanup));
}
