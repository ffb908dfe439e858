import { MESSAGING, type MessageContext } from '../contracts/messaging';
import { NO_BYTES } from '../memory/bytes';
import { HostPayload } from '../memory/host-payload';
import { MEMORY } from '../memory/memory';
import type { Team } from '../peers/team';
import type { Operation } from '../progress/operation';
import type { Registry } from '../registry/registry';

const TAGS = { hello: 0, goodbye: 1 };

/** The empty messages that the two sides of a connection send each other, apart from the program's. */
export class Control {
  private readonly context: MessageContext;
  private readonly peer: number;

  constructor(
    private readonly registry: Registry,
    { group }: Team,
  ) {
    this.context = registry.resolve(MESSAGING).contextOf(group.twin('control'), 'internal');
    this.peer = 1 - group.rank;
  }

  say(word: keyof typeof TAGS): void {
    this.context.send(this.peer, TAGS[word], this.nothing());
  }

  hear(word: keyof typeof TAGS): Operation<unknown> {
    return this.context.receive(this.peer, TAGS[word], this.nothing(), null, 0);
  }

  private nothing(): HostPayload {
    return new HostPayload(this.registry.resolve(MEMORY), NO_BYTES, 0, 0);
  }
}
