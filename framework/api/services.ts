import type { Token } from '../contracts/component';
import { MESSAGING, type Messaging } from '../contracts/messaging';
import { TYPEREP, type Typerep } from '../contracts/typerep';
import { MEMORY, type Memory } from '../memory/memory';
import { PROGRESS, type Progress } from '../progress/progress';
import type { Registry } from '../registry/registry';

/** What the objects that users hold delegate to. The services on a message's way are resolved once, here. */
export class Services {
  readonly memory: Memory;
  readonly progress: Progress;
  readonly typerep: Typerep;
  readonly messaging: Messaging;

  constructor(private readonly registry: Registry) {
    this.memory = registry.resolve(MEMORY);
    this.progress = registry.resolve(PROGRESS);
    this.typerep = registry.resolve(TYPEREP);
    this.messaging = registry.resolve(MESSAGING);
  }

  resolve<T>(token: Token<T>): T {
    return this.registry.resolve(token);
  }
}
