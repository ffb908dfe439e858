import { END_OF_STREAM, type ByteStream } from '../../framework/contracts/sockets';
import { NO_BYTES } from '../../framework/memory/bytes';
import { explainSocketError } from '../base/socket-errors';

/** Greetings have at most this many characters, and are padded to it. */
const RECORD_BYTES = 128;

export interface GreeterOwner {
  onRecord(greeter: Greeter, text: string): void;
  /** The stream is closed already. */
  onEnd(greeter: Greeter, reason: string): void;
}

/** A new socket, while it carries the fixed-size records by which two ranks know each other. It never reads past one. */
export class Greeter {
  private readonly record = Buffer.alloc(RECORD_BYTES);
  private filled = 0;
  private unsent: Uint8Array = NO_BYTES;

  constructor(
    readonly stream: ByteStream,
    public owner: GreeterOwner,
  ) {
    stream.watch(() => this.onReady());
  }

  /** Returns whether it has gone already, as it has on any socket that is connected and sound. */
  say(text: string): boolean {
    this.unsent = Buffer.concat([this.unsent, Buffer.from(text.padEnd(RECORD_BYTES), 'latin1')]);
    return this.flush();
  }

  private flush(): boolean {
    const { unsent } = this;
    if (unsent.length > 0) this.unsent = unsent.subarray(this.stream.write(unsent, 0, unsent.length, false));
    return this.unsent.length === 0;
  }

  private onReady(): number {
    this.flush();
    const count = this.stream.read(this.record, this.filled, RECORD_BYTES - this.filled);
    if (count === END_OF_STREAM) {
      this.stream.close();
      this.owner.onEnd(this, explainSocketError(this.stream.failure));
      return 1;
    }
    this.filled = (this.filled + count) % RECORD_BYTES;
    if (count > 0 && this.filled === 0) this.owner.onRecord(this, this.record.toString('latin1').trimEnd());
    return count > 0 ? 1 : 0;
  }
}
