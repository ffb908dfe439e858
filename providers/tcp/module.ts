import type { HandedStream, Sockets, StreamListener } from '../../framework/contracts/sockets';
import type { TransportHost, TransportModule, TransportPeer } from '../../framework/contracts/transport';
import { NO_BYTES } from '../../framework/memory/bytes';
import { arrayOf, whyMalformed } from '../../framework/peers/guards';
import { isTcpAddress, type TcpAddress } from '../../framework/platform/tcp';
import { listeningHosts } from '../base/lifeline/interfaces';
import { Connector } from './connector';
import { TcpEndpoint, type EndpointHost } from './endpoint';
import { BufferPool } from './frames';
import { Greeter, type GreeterOwner } from './greeter';
import type { TcpParams } from './params';

/** Beyond one call from each rank, this many callers may wait without having greeted. One more displaces the oldest. */
const MAX_STRANGERS = 64;
const [EAGER_LIMIT_IN_JOB, EAGER_LIMIT_OUTSIDE_JOB] = [256 * 1024, 1024 * 1024];

interface Address {
  /** Empty outside a job, since a connection brings its own socket. */
  readonly listeners: TcpAddress[];
}

export async function openTcp(params: TcpParams, sockets: Sockets, host: TransportHost): Promise<TransportModule> {
  const module = new TcpModule(params, sockets, host);
  try {
    if (host.job.size > 1)
      for (const ip of listeningHosts(host.job.singleHost, params.interfaces)) await module.listen(ip);
    return module;
  } catch (error) {
    module.close();
    throw error;
  }
}

/** It has no `progress` of its own: the runtime's sockets call each stream's handler. */
class TcpModule implements TransportModule<Address>, EndpointHost, GreeterOwner {
  readonly attributes: TransportModule['attributes'];
  readonly address: Address = { listeners: [] };
  readonly pool: BufferPool;
  readonly lossTimeout: number;
  readonly mayBatch: () => boolean;
  private readonly listeners: StreamListener[] = [];
  private readonly strangers = new Set<Greeter>();
  private readonly connectors = new Map<TransportPeer, Connector>();
  /** `addPeer` is being called because the peer has called. */
  private isAnswering = false;

  constructor(
    { maxFragment, eagerLimit, lossTimeout }: TcpParams,
    private readonly sockets: Sockets,
    private readonly host: TransportHost,
  ) {
    const wanted = eagerLimit ?? (host.job.size > 1 ? EAGER_LIMIT_IN_JOB : EAGER_LIMIT_OUTSIDE_JOB);
    this.attributes = { maxFragment, eagerLimit: Math.min(wanted, maxFragment) };
    this.pool = new BufferPool(maxFragment);
    this.lossTimeout = lossTimeout;
    this.mayBatch = host.mayBatch;
  }

  async listen(ip: string): Promise<void> {
    const listener = await this.sockets.listenForPeers(ip, this.lossTimeout, (stream) => {
      this.strangers.add(new Greeter(stream, this));
      if (this.strangers.size <= MAX_STRANGERS + this.host.job.size) return;
      const [oldest] = this.strangers;
      this.strangers.delete(oldest);
      oldest.stream.close();
    });
    this.listeners.push(listener);
    this.address.listeners.push({ host: ip, port: listener.port });
  }

  whyUnreachable(address: Address): string | null {
    return whyMalformed(address, { listeners: arrayOf(isTcpAddress) }, 'address');
  }

  addPeer(peer: TransportPeer<Address>): TcpEndpoint {
    const endpoint = new TcpEndpoint(peer, this);
    const connector = new Connector(peer, this.host, (stream) => {
      this.connectors.delete(peer);
      endpoint.start({ stream, unread: NO_BYTES });
    });
    const connect = ({ host, port }: TcpAddress) => this.sockets.connectToPeer(host, port, this.lossTimeout);
    if (!this.isAnswering) connector.call(peer.address.listeners, connect);
    this.connectors.set(peer, connector);
    return endpoint;
  }

  addPeerOn(peer: TransportPeer<Address>, socket: HandedStream): TcpEndpoint {
    const endpoint = new TcpEndpoint(peer, this);
    endpoint.start(socket);
    return endpoint;
  }

  onRecord(greeter: Greeter, greeting: string): void {
    this.strangers.delete(greeter);
    this.isAnswering = true;
    const peer = this.host.admit(greeting);
    this.isAnswering = false;
    const connector = peer && this.connectors.get(peer);
    if (connector) connector.answer(greeter, greeting);
    else greeter.stream.close();
  }

  onEnd(greeter: Greeter): void {
    this.strangers.delete(greeter);
  }

  onClosed(peer: TransportPeer): void {
    this.connectors.get(peer)?.close();
    this.connectors.delete(peer);
  }

  close(): void {
    for (const listener of this.listeners) listener.close();
    for (const { stream } of this.strangers) stream.close();
  }
}
