import type { ByteStream, HandedStream } from '../../framework/contracts/sockets';
import type { Endpoint, TransportHost, TransportPeer } from '../../framework/contracts/transport';
import { explainSocketError } from '../base/socket-errors';
import { FrameType, type BufferPool } from './frames';
import { FrameReader, type FrameSink } from './reader';
import { FrameWriter } from './writer';

const NONE = -1;

/** What a module's endpoints share. */
export interface EndpointHost extends Pick<TransportHost, 'mayBatch'> {
  readonly pool: BufferPool;
  readonly lossTimeout: number;
  onClosed(peer: TransportPeer): void;
}

/** The way to one peer. It has no room until it is given its stream. */
export class TcpEndpoint implements Endpoint, FrameSink {
  shortSender: FrameWriter | undefined = undefined;
  shortReceiver: FrameReader | undefined = undefined;
  private stream: ByteStream | null = null;
  /** Counts of fragments: those known to have arrived, those last asked about, and those the peer has asked about. */
  private acknowledged = 0;
  private requested = 0;
  private owed = NONE;

  constructor(
    private readonly peer: TransportPeer,
    private readonly host: EndpointHost,
  ) {}

  start({ stream, unread }: HandedStream): void {
    const { pool, lossTimeout } = this.host;
    this.stream = stream;
    this.shortReceiver = new FrameReader(stream, pool, this, unread);
    this.shortSender = new FrameWriter(stream, pool, this.shortReceiver, this.host);
    stream.setLossTimeout(lossTimeout);
    stream.watch(() => this.onReady());
    stream.revisit();
  }

  send(header: Int32Array, data: Uint8Array, offset: number, length: number): boolean {
    return this.shortSender !== undefined && this.shortSender.send(header, data, offset, length);
  }

  /**
   * Bytes that are only in this host's buffers are dropped if the socket closes while more arrive. The peer's kernel
   * acknowledges them even while the peer computes, but takes its time, and not every stream can tell. So the peer is asked too.
   */
  isFlushed(): boolean {
    const writer = this.shortSender;
    if (writer === undefined || this.acknowledged === writer.fragments) return true;
    const { fragments } = writer;
    if (writer.flush() && this.stream!.isAcknowledged()) this.acknowledged = fragments;
    else if (this.requested !== fragments && writer.sendControl(FrameType.AckRequest, fragments))
      this.requested = fragments;
    return this.acknowledged === fragments;
  }

  close(): void {
    this.stream?.close();
    this.host.onClosed(this.peer);
  }

  destinationOf(header: Int32Array, length: number): Uint8Array | null {
    return this.peer.destinationOf!(header, length);
  }

  onFrame(type: number, header: Int32Array, data: Uint8Array, offset: number, length: number): void {
    if (type === FrameType.Fragment) this.peer.deliver(header, data, offset, length);
    else if (type === FrameType.AckRequest) this.owed = header[0];
    else if (header[0] === this.shortSender!.fragments) this.acknowledged = header[0];
  }

  private onReady(): number {
    const [reader, writer] = [this.shortReceiver!, this.shortSender!];
    const hasFlushed = writer.hasUnsent && writer.flush();
    const hasRead = reader.deliver();
    if (this.owed !== NONE && writer.sendControl(FrameType.Ack, this.owed)) this.owed = NONE;
    if (reader.ending === null) return hasRead || hasFlushed ? 1 : 0;
    const isDamaged = reader.ending === 'damaged';
    this.peer.lose(isDamaged ? 'it sent bytes that are no frame' : explainSocketError(this.stream!.failure));
    return 1;
  }
}
