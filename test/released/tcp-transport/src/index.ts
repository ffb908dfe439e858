import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { hostname } from 'node:os';
import { defineComponent, HEADER_BYTES, HEADER_WORDS, lifeline, param } from 'rankwire';
import type { Endpoint, TransportHost, TransportModule, TransportPeer } from 'rankwire';

interface Address {
  readonly host: string;
  readonly port: number;
  /** Set when `host` is loopback, which only this machine can reach. */
  readonly machine?: string;
}

// A frame is the data's length, the header and the data. A connection's first frame holds the greeting.
const PREFIX_BYTES = 4 + HEADER_BYTES;
const MAX_FRAGMENT = 64 * 1024;
const MAX_QUEUED = 4 * MAX_FRAGMENT;
const WELCOME = Uint8Array.of(1);
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 5000 };

function frameOf(header: Int32Array, data: Uint8Array): Buffer {
  const frame = Buffer.allocUnsafe(PREFIX_BYTES + data.length);
  frame.writeUInt32LE(data.length);
  header.forEach((word, index) => frame.writeInt32LE(word, 4 + 4 * index));
  frame.set(data, PREFIX_BYTES);
  return frame;
}

function readFrames(socket: Socket, onFrame: (header: Int32Array, data: Buffer) => void): void {
  const header = new Int32Array(HEADER_WORDS);
  let unread: Buffer = Buffer.alloc(0);
  socket.on('data', (chunk: Buffer) => {
    unread = unread.length > 0 ? Buffer.concat([unread, chunk]) : chunk;
    while (unread.length >= PREFIX_BYTES && !socket.destroyed) {
      const end = PREFIX_BYTES + unread.readUInt32LE();
      if (end > PREFIX_BYTES + MAX_FRAGMENT) return void socket.destroy(new Error('a frame is too long'));
      if (unread.length < end) return;
      for (let index = 0; index < HEADER_WORDS; index++) header[index] = unread.readInt32LE(4 + 4 * index);
      onFrame(header, unread.subarray(PREFIX_BYTES, end));
      unread = unread.subarray(end);
    }
  });
}

/** Sockets never keep the process alive: the runtime does, while an operation is pending. */
function watch(socket: Socket, onClose: (reason: string) => void): void {
  let reason = 'it hung up';
  socket.unref().on('error', (error) => (reason = error.message));
  socket.on('close', () => onClose(reason));
}

/** Each side sends on the connection that it dialled, so it does not matter who dials first. */
class Link implements Endpoint {
  incoming: Socket | null = null;
  private readonly outgoing: Socket;
  private welcomed = false;

  constructor(
    peer: TransportPeer<Address>,
    private readonly host: TransportHost,
  ) {
    this.outgoing = connect({ host: peer.address.host, port: peer.address.port, ...SOCKET_OPTIONS });
    this.outgoing.write(frameOf(new Int32Array(HEADER_WORDS), Buffer.from(peer.greeting)));
    this.outgoing.on('data', () => {
      this.welcomed = true;
      host.wake();
    });
    // A peer sends nothing until we welcome it. If we have, its loss must wait until all that it sent is read.
    watch(this.outgoing, (reason) => this.incoming ?? peer.lose(reason));
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    if (!this.welcomed || !this.outgoing.writable || this.outgoing.writableLength > MAX_QUEUED) return false;
    this.outgoing.write(frameOf(header, data.subarray(offset, offset + length)), this.onWritten);
    return true;
  }

  isFlushed(): boolean {
    return this.outgoing.writableLength === 0;
  }

  close(): void {
    this.outgoing.destroy();
    this.incoming?.destroy();
  }

  private readonly onWritten = () => this.isFlushed() && this.host.wake();
}

export default defineComponent({
  framework: 'transport',
  name: 'tcp',
  description: 'TCP on node:net',
  priority: 1,
  params: {
    eagerLimit: param.size({
      default: '32k',
      max: MAX_FRAGMENT,
      help: 'The largest message sent without a rendezvous.',
    }),
    interfaces: param.list({ default: [], help: 'Where to listen in a job of several hosts, by name or address.' }),
  },

  async open({ params }, host): Promise<TransportModule<Address>> {
    const links = new WeakMap<TransportPeer, Link>();
    const accepted = new Set<Socket>();

    function accept(socket: Socket): void {
      let peer: TransportPeer | null = null;
      accepted.add(socket);
      watch(socket, (reason) => {
        accepted.delete(socket);
        peer?.lose(reason);
      });
      readFrames(socket, (header, data) => {
        if (peer) return peer.deliver(header, data, 0, data.length);
        const caller = host.admit(data.toString('latin1'));
        const link = caller && links.get(caller);
        if (!link || link.incoming) return void socket.destroy();
        peer = caller;
        link.incoming = socket;
        socket.write(WELCOME);
      });
    }

    const [ip] = lifeline.listeningHosts(host.job.singleHost, params.interfaces);
    const server = createServer(SOCKET_OPTIONS, accept).listen(0, ip).unref();
    await once(server, 'listening');
    const { port } = server.address() as AddressInfo;
    const address: Address = { host: ip, port, machine: ip.startsWith('127.') ? hostname() : undefined };

    return {
      address,
      attributes: { maxFragment: MAX_FRAGMENT, eagerLimit: params.eagerLimit, capabilities: ['eventLoop'] },
      whyUnreachable: (other) => (other.machine === address.machine ? null : 'one side is on loopback only'),
      addPeer(peer) {
        const link = new Link(peer, host);
        links.set(peer, link);
        return link;
      },
      close() {
        server.close();
        for (const socket of accepted) socket.destroy();
      },
    };
  },
});
