import { errorMonitor } from 'node:events';
import { Duplex } from 'node:stream';
import type { Message } from '../../framework/contracts/messaging';
import type { Group } from '../../framework/contracts/peers';
import type { Operation, Steps } from '../../framework/contracts/progress';
import { RankwireError } from '../../framework/errors';
import { RESOLVED } from '../../framework/progress/event-loop';
import { Latch } from '../../framework/progress/latch';
import { Procedure, waitFor } from '../../framework/progress/procedure';
import type { Progress } from '../../framework/progress/progress';
import { decodeFailure, encodeFailure } from './codec';
import { whenSettled, type Mailbox } from './mailbox';
import { Packet } from './packet';

/** A frame is one message. Its kind is its last byte, which leaves the data aligned. */
const Frame = {
  Data: 0,
  /** How much more the other side may send, as a uint32. */
  Credit: 1,
  /** No more data follows. */
  End: 2,
  /** The last frame of every stream, with the error that destroyed it, if any. */
  Close: 3,
} as const;
type Frame = (typeof Frame)[keyof typeof Frame];

/** How far a writer may be ahead of its reader, and how far before that has begun to read. */
const [WINDOW, FIRST_WINDOW] = [2 ** 20, 2 ** 16];
/** A frame within the eager limit needs no round trip. Past these bounds, fitting it gains nothing. */
const [LEAST_DATA_LIMIT, MOST_DATA_LIMIT] = [2 ** 12, 2 ** 15];
/** What a frame costs beyond its data, so that the window also bounds a flood of tiny ones. */
const FRAME_COST = 256;
const LONGEST_FRAME = 2 * WINDOW;

/** A group's streams. A tag may be used again once its stream is destroyed: the n-th of each side make a pair. */
export class Streams {
  private readonly latest = new Map<string, MessageStream>();

  constructor(
    private readonly group: Group,
    private readonly progress: Progress,
    private readonly mailbox: Mailbox,
  ) {}

  open(rank: number, tag: number, signal: AbortSignal | undefined): Duplex {
    const name = `stream with rank ${rank}, tag ${tag}`;
    const previous = this.latest.get(name);
    if (previous?.destroyed === false)
      throw new RankwireError('INVALID_ARGUMENT', `a ${name} is open already; destroy it, or use another tag`);
    const { progress, mailbox } = this;
    const { eagerLimit } = this.group.transportAt(rank).attributes;
    const dataLimit = Math.min(Math.max(eagerLimit - 1, LEAST_DATA_LIMIT), MOST_DATA_LIMIT);
    const stream = new MessageStream({ progress, mailbox, rank, tag, name, dataLimit }, previous?.peerClosed, signal);
    this.latest.set(name, stream);
    stream.once('close', async () => {
      await stream.peerClosed;
      if (this.latest.get(name) === stream) this.latest.delete(name);
    });
    return stream;
  }
}

interface Route {
  readonly progress: Progress;
  readonly mailbox: Mailbox;
  readonly rank: number;
  readonly tag: number;
  readonly name: string;
  /** The most data in one frame. */
  readonly dataLimit: number;
}

/**
 * Frames are received as they come, and a window of credit bounds them, as in HTTP/2. So a stream that nobody reads
 * holds up no other traffic, and an error gets past unread data.
 */
class MessageStream extends Duplex {
  /** Resolves once the other side's last frame has been received, even if this side was destroyed long before. */
  readonly peerClosed: Promise<void>;
  private credit = FIRST_WINDOW;
  private creditOwed = WINDOW - FIRST_WINDOW;
  private isBeingRead = false;
  private hasPeerEnded = false;
  /** Why nothing more can be written. */
  private peerFailure: Error | null = null;
  /** Only these waits keep the process alive. */
  private readWait: Latch | null = null;
  private creditWait: Latch | null = null;
  private sending: { readonly send: Operation; readonly packet: Packet } | null = null;

  constructor(
    private readonly route: Route,
    previousClosed: Promise<void> | undefined,
    signal: AbortSignal | undefined,
  ) {
    // With `autoDestroy`, reading to the end by `for await` would destroy the stream before it could answer.
    super({ signal, autoDestroy: false });
    this.on(errorMonitor, (error) => this.destroy(error));
    for (const event of ['end', 'finish']) {
      this.on(event, () => this.readableEnded && this.writableFinished && this.destroy());
    }
    this.peerClosed = this.receive(previousClosed);
    this.waitForData();
  }

  override _read(): void {
    this.isBeingRead = true;
    if (this.creditOwed >= WINDOW / 4) {
      this.sendControl(Frame.Credit, new Uint8Array(Uint32Array.of(this.creditOwed).buffer));
      this.creditOwed = 0;
    }
    this.waitForData();
  }

  override _writev(chunks: { chunk: Buffer }[], done: (error?: Error) => void): void {
    this.sendChunks(chunks).then(() => done(), done);
  }

  override _final(done: (error: Error | null) => void): void {
    // An end loses nothing, so it is no failure that the other side has finished first.
    if (this.peerFailure === null) this.sendControl(Frame.End);
    if (!this.isBeingRead) this.readWait?.succeed();
    done(null);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.readWait?.succeed();
    this.creditWait?.succeed();
    this.sending?.send.cancel(new RankwireError('ABORTED', `the ${this.route.name} was destroyed`));
    this.sending?.packet.release();
    this.sendControl(Frame.Close, error ? encodeFailure(error) : undefined);
    done(error);
  }

  private waitForData(): void {
    if (this.destroyed || this.readWait?.settled === false) return;
    this.readWait = new Latch(`read of a ${this.route.name}`);
    this.route.progress.promise(this.readWait).catch((error) => this.destroy(error));
  }

  private async sendChunks(chunks: { chunk: Buffer }[]): Promise<void> {
    const { dataLimit } = this.route;
    let parts: Uint8Array[] = [];
    let length = 0;
    for (const { chunk } of chunks) {
      for (let position = 0; position < chunk.length;) {
        const part = chunk.subarray(position, position + dataLimit - length);
        parts.push(part);
        position += part.length;
        length += part.length;
        if (length < dataLimit) continue;
        await this.sendData(parts);
        [parts, length] = [[], 0];
      }
    }
    if (length > 0) await this.sendData(parts);
  }

  /** The last frame may overdraw the credit. */
  private async sendData(parts: Uint8Array[]): Promise<void> {
    const { progress, mailbox, rank, tag, name } = this.route;
    while (this.credit <= 0 && this.peerFailure === null && !this.destroyed) {
      this.creditWait = new Latch(`write to a ${name}`);
      await progress.promise(this.creditWait);
    }
    if (this.peerFailure !== null) throw this.peerFailure;
    if (this.destroyed) throw new RankwireError('ABORTED', `the ${name} was destroyed`);
    const packet = new Packet([...parts, Uint8Array.of(Frame.Data)]);
    this.credit -= packet.size + FRAME_COST;
    this.sending = { packet, send: mailbox.send(rank, tag, packet) };
    try {
      await progress.promise(this.sending.send);
    } finally {
      this.sending = null;
    }
  }

  private sendControl(kind: Frame, body: Uint8Array = new Uint8Array(0)): void {
    const { mailbox, rank, tag } = this.route;
    try {
      mailbox.send(rank, tag, Buffer.concat([body, Uint8Array.of(kind)]));
    } catch (error) {
      this.destroy(error as Error);
    }
  }

  private async receive(previousClosed: Promise<void> | undefined): Promise<void> {
    await previousClosed;
    const frames = new Procedure(this.route.name, this.receiveFrames());
    await whenSettled(frames);
    this.onPeerGone(frames.error ?? frames.result);
  }

  /** Gives the reason of the last. It runs inside progress, so that a receive is always posted, and defers the rest. */
  private *receiveFrames(): Steps<Error> {
    const { mailbox, rank, tag } = this.route;
    let gap: RankwireError | null = null;
    for (;;) {
      let frame: Message;
      try {
        frame = yield* waitFor(mailbox.context.receiveMessage(rank, tag, LONGEST_FRAME));
      } catch (error) {
        // A writer that is destroyed breaks off its frame. Its reason comes next, and no data may follow the gap.
        gap = error as RankwireError;
        if (gap.code === 'TRANSFER_FAILED') continue;
        throw error;
      }
      const kind = frame.data.at(-1);
      const body = Buffer.from(frame.data.buffer, frame.data.byteOffset, frame.data.length - 1);
      if (kind === Frame.Close) return this.reasonOfClose({ ...frame, data: body });
      const precedingGap = gap;
      void RESOLVED.then(() => (precedingGap ? this.destroy(precedingGap) : this.onFrame(kind, body)));
    }
  }

  private onFrame(kind: number | undefined, body: Buffer): void {
    if (this.destroyed) return;
    if (kind === Frame.Credit) {
      this.credit += body.readUInt32LE();
      this.creditWait?.succeed();
      return;
    }
    this.creditOwed += body.length + 1 + FRAME_COST;
    this.hasPeerEnded = kind === Frame.End;
    this.readWait?.succeed();
    this.push(this.hasPeerEnded ? null : body);
  }

  private reasonOfClose(message: Message): Error {
    if (message.data.length > 0) return decodeFailure(message) as Error;
    return new RankwireError('ABORTED', `the other end of the ${this.route.name} was destroyed`);
  }

  private onPeerGone(reason: Error): void {
    this.peerFailure = reason;
    this.creditWait?.succeed();
    // After `pipeline` has written everything, nobody listens any more, and an error would end the process.
    const isDoneWith = this.writableFinished && !this.isBeingRead && this.listenerCount('error') === 0;
    if (!this.hasPeerEnded) this.destroy(isDoneWith ? undefined : reason);
  }
}
