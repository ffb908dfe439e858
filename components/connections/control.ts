import { MESSAGING, type MessageContext } from '../../framework/contracts/messaging';
import type { Operation } from '../../framework/contracts/progress';
import { NO_BYTES } from '../../framework/memory/bytes';
import { HostPayload } from '../../framework/memory/host-payload';
import { MEMORY } from '../../framework/memory/memory';
import type { Membership } from '../../framework/peers/namespace';
import type { Registry } from '../../framework/registry/registry';

const TAGS = { hello: 0, goodbye: 1 };

/** The empty messages that the two sides of a connection send each other, apart from the program's. */
export class Control {
  private readonly context: MessageContext;
  private readonly peer: number;

  constructor(
    private readonly registry: Registry,
    { group }: Membership,
  ) {
    this.context = registry.resolve(MESSAGING).contextOf(group.twin('control'), 'internal');
    this.peer = 1 - group.rank;
  }

  send(word: keyof typeof TAGS): void {
    this.context.send(this.peer, TAGS[word], this.nothing());
  }

  receive(word: keyof typeof TAGS): Operation<unknown> {
    return this.context.receive(this.peer, TAGS[word], this.nothing(), null, 0);
  }

  private nothing(): HostPayload {
    return new HostPayload(this.registry.resolve(MEMORY), NO_BYTES, 0, 0);
  }
}
