import type { ByteStream } from '../../framework/contracts/sockets';
import type { TransportHost, TransportPeer } from '../../framework/contracts/transport';
import { isShortage, messageOf } from '../../framework/errors';
import type { TcpAddress } from '../../framework/platform/tcp';
import { Greeter, type GreeterOwner } from './greeter';

const KEEP = 'keep';

/**
 * Finds the one socket that two ranks will use. Either may call, at several addresses, and both may at once. On each
 * socket the caller greets and the other answers. The side with the lower greeting then says `KEEP` on the first that
 * gets so far, and both close the rest.
 */
export class Connector implements GreeterOwner {
  /** Our calls that have not been answered, each with where it went. */
  private readonly calls = new Map<Greeter, string>();
  /** Sockets on which both have greeted. */
  private readonly candidates = new Set<Greeter>();
  private readonly failures: string[] = [];

  constructor(
    private readonly peer: TransportPeer,
    private readonly host: Pick<TransportHost, 'admit'>,
    private readonly onConnected: (stream: ByteStream) => void,
  ) {}

  /** Calls every address at once: a stranger that stays silent cannot be told from the peer while it computes. */
  call(addresses: readonly TcpAddress[], connect: (address: TcpAddress) => ByteStream): void {
    for (const address of addresses) {
      const place = `${address.host} port ${address.port}`;
      try {
        this.calls.set(new Greeter(connect(address), this), place);
      } catch (thrown) {
        if (isShortage(thrown)) {
          this.close();
          throw thrown;
        }
        this.failures.push(`${place}: ${messageOf(thrown)}`);
      }
    }
    if (this.calls.size === 0) throw new Error(this.failures.join('; ') || 'it does not listen');
    for (const greeter of this.calls.keys()) greeter.say(this.peer.greeting);
  }

  /** Takes over a socket on which the peer has called, and proved itself with `greeting`. */
  answer(greeter: Greeter, greeting: string): void {
    greeter.owner = this;
    greeter.say(this.peer.greeting);
    this.consider(greeter, greeting);
  }

  onRecord(greeter: Greeter, text: string): void {
    if (this.candidates.has(greeter) && text === KEEP) return this.keep(greeter);
    if (this.calls.has(greeter) && this.host.admit(text) === this.peer) return this.consider(greeter, text);
    greeter.stream.close();
    this.onEnd(greeter, 'someone else answered');
  }

  onEnd(greeter: Greeter, reason: string): void {
    this.failures.push(`${this.calls.get(greeter) ?? 'after its greeting'}: ${reason}`);
    this.calls.delete(greeter);
    this.candidates.delete(greeter);
    if (this.calls.size + this.candidates.size === 0)
      this.peer.lose(`cannot connect to it (${this.failures.join('; ')})`);
  }

  close(): void {
    for (const { stream } of [...this.calls.keys(), ...this.candidates]) stream.close();
  }

  private consider(greeter: Greeter, theirGreeting: string): void {
    this.calls.delete(greeter);
    this.candidates.add(greeter);
    if (this.peer.greeting < theirGreeting && greeter.say(KEEP)) this.keep(greeter);
  }

  private keep(greeter: Greeter): void {
    this.candidates.delete(greeter);
    this.close();
    this.onConnected(greeter.stream);
  }
}
