import type { ComponentContext } from '../../framework/contracts/component';
import type {
  Capability,
  Endpoint,
  TransportHost,
  TransportModule,
  TransportPeer,
} from '../../framework/contracts/transport';
import { messageOf } from '../../framework/errors';
import { Block, checked, libc, NON_BLOCKING, readUint32, type Cleanup } from '../../framework/platform';
import { ConnectedEndpoints } from '../base/lifeline';
import { openOnLibrary } from '../base/open';
import { IBV, ibv_async_event, ibv_context, ibv_wc } from './abi';
import { openDevice, type Device } from './device';
import { VerbsEndpoint, type EndpointOwner } from './endpoint';
import type { VerbsParams } from './params';
import { whyUnreachable, type VerbsAddress } from './port-address';
import type { VerbsRegistrar } from './registrar';
import { SEND_MARK } from './work-request';

const F_SETFL = 4;
/** Lengths are 32 bits wide, and not every driver takes them as unsigned. */
const MAX_TRANSFER = 2 ** 30;
const QUEUE_PAIR_ERRORS: number[] = [IBV.EVENT_QP_FATAL, IBV.EVENT_QP_REQ_ERR, IBV.EVENT_QP_ACCESS_ERR];
const DEVICE_ERRORS: number[] = [IBV.EVENT_CQ_ERR, IBV.EVENT_SRQ_ERR, IBV.EVENT_DEVICE_FATAL];

class VerbsModule implements TransportModule<VerbsAddress>, EndpointOwner {
  readonly attributes: TransportModule['attributes'];
  readonly address: VerbsAddress;
  readonly registrar: VerbsRegistrar;
  readonly descriptors: readonly number[];
  readonly device: Device;
  readonly endpoints: ConnectedEndpoints;
  readonly byQueuePair = new Map<number, VerbsEndpoint>();
  private readonly event = Block.allocate(ibv_async_event.sizeof);

  constructor(
    { params, log }: ComponentContext<VerbsParams>,
    host: TransportHost,
    private readonly cleanup: Cleanup,
  ) {
    this.device = openDevice(params, host.job.size, log, cleanup);
    const { port, pool, inline, completions, registrar } = this.device;
    this.registrar = registrar;
    this.endpoints = cleanup.add(new ConnectedEndpoints('verbs', host, params), (opened) => opened.close());
    const { lifelines } = this.endpoints;
    this.address = { port: port.address, lifeline: lifelines.address };

    const deviceDescriptors = [completions.fd, readUint32(port.context + ibv_context.async_fd)];
    for (const fd of deviceDescriptors) checked(libc.fcntl(fd, F_SETFL, NON_BLOCKING), 'fcntl');
    this.descriptors = [...deviceDescriptors, lifelines.fd];

    const atomics: Capability[] = port.limits.hasAtomics ? ['atomic64'] : [];
    this.attributes = {
      maxFragment: pool.maxFragment,
      eagerLimit: Math.min(params.eagerLimit, pool.maxFragment),
      rdmaMinimum: params.rdmaMinimum,
      putLimit: Math.min(port.maxMessage, MAX_TRANSFER),
      getLimit: Math.min(port.maxMessage, MAX_TRANSFER),
      putLocalRegistrationThreshold: inline.granted,
      getLocalRegistrationThreshold: 0,
      capabilities: ['put', 'get', ...atomics],
    };
  }

  whyUnreachable(address: VerbsAddress): string | null {
    return whyUnreachable(this.address.port, address);
  }

  addPeer(peer: TransportPeer<VerbsAddress>): Endpoint {
    return new VerbsEndpoint(peer, peer.address.port, this).start(peer.address.lifeline);
  }

  progress(): number {
    return this.poll() + this.endpoints.progress();
  }

  /** Handles every completion that is there now, and stops even if more keep coming. */
  drain(): void {
    for (let left = this.device.completions.capacity; left > 0;) {
      const count = this.poll();
      if (count === 0) return;
      left -= count;
    }
  }

  prepareToSleep(): number {
    return !this.endpoints.isWindingDown && this.device.completions.arm() ? Infinity : 0;
  }

  onReadable(): void {
    this.device.completions.acknowledge();
    this.takeDeviceEvent();
    this.endpoints.lifelines.dispatch();
  }

  close(): void {
    this.cleanup.run();
  }

  private poll(): number {
    const { completions, receiveQueue } = this.device;
    const count = completions.poll();
    if (count === 0) return 0;
    if (count < 0) this.endpoints.failAll('polling the completion queue failed');
    for (let i = 0; i < count; i++) this.onCompletion(completions.entries.view, i * ibv_wc.sizeof);
    try {
      receiveQueue.repost();
    } catch (thrown) {
      this.endpoints.failAll(messageOf(thrown), thrown);
    }
    return Math.max(count, 0);
  }

  private onCompletion(view: DataView, at: number): void {
    const { receiveQueue, verbs } = this.device;
    const id = view.getInt32(at + ibv_wc.wr_id, true);
    const isSend = view.getInt32(at + ibv_wc.wr_id + 4, true) === SEND_MARK;
    const status = view.getInt32(at + ibv_wc.status, true);
    const endpoint = this.byQueuePair.get(view.getInt32(at + ibv_wc.qp_num, true));
    if (status !== IBV.WC_SUCCESS) endpoint?.fail(`its queue pair failed: ${verbs.describeStatus(status)}`);
    else if (isSend) endpoint?.onCompleted(id);
    else {
      const length = view.getInt32(at + ibv_wc.byte_len, true);
      endpoint?.onReceived(receiveQueue.buffers[id], length, view.getUint32(at + ibv_wc.imm_data, false));
    }
    if (!isSend) receiveQueue.recycle(id);
  }

  private takeDeviceEvent(): void {
    const { verbs, port } = this.device;
    if (verbs.getAsyncEvent(port.context, this.event.address) !== 0) return;
    const type = this.event.view.getInt32(ibv_async_event.event_type, true);
    const element = this.event.getSize(ibv_async_event.element);
    verbs.ackAsyncEvent(this.event.address);
    const reason = `${port.deviceName} reported: ${verbs.describeEvent(type)}`;
    if (DEVICE_ERRORS.includes(type)) this.endpoints.failAll(reason);
    else if (QUEUE_PAIR_ERRORS.includes(type)) {
      [...this.byQueuePair.values()].find(({ queuePair }) => queuePair?.qp === element)?.fail(reason);
    }
  }
}

export function openVerbs(context: ComponentContext<VerbsParams>, host: TransportHost): TransportModule {
  return openOnLibrary((cleanup) => new VerbsModule(context, host, cleanup));
}
