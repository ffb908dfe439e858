import 'reflect-metadata/lite';
import { container as root, instanceCachingFactory } from 'tsyringe';
import type { ComponentContext, Module, Needs, Service, Token } from '../contracts/component';
import { messageOf, RankwireError } from '../errors';

/** One runtime's services. Each is made on first use, after those that it needs, and so closes before them. */
export class Container {
  private readonly child = root.createChildContainer();
  /** In order of opening. tsyringe's own dispose() neither keeps an order nor sees what factories made. */
  private readonly opened: Module[] = [];
  private isClosed = false;

  constructor(private readonly warn: (message: string) => void) {}

  addInstance<T>(token: Token<T>, instance: T): void {
    this.child.registerInstance(token, instance);
  }

  addService({ token, needs, create }: Service, context: ComponentContext<Record<string, unknown>>): void {
    const useFactory = instanceCachingFactory(() => this.closeLater(create(this.inject(needs, context)) as Module));
    this.child.register(token, { useFactory });
  }

  resolve<T>(token: Token<T>): T {
    if (this.child.isRegistered(token)) return this.child.resolve(token);
    throw new RankwireError('INVALID_ARGUMENT', `there is no service "${token}"`);
  }

  /** The context, and beside it the services that `needs` names. */
  inject<Context>(needs: Needs | undefined, context: Context): Context {
    const services = Object.entries(needs ?? {}).map(([name, token]) => [name, this.resolve(token)]);
    return { ...Object.fromEntries(services), ...context };
  }

  closeLater<T extends Module>(resource: T): T {
    this.opened.push(resource);
    // It was still opening when the rest closed.
    if (this.isClosed) setImmediate(() => void this.close());
    return resource;
  }

  async close(): Promise<void> {
    while (this.opened.length > 0) {
      try {
        await this.opened.pop()!.close?.();
      } catch (thrown) {
        this.warn(`a module failed to close: ${messageOf(thrown)}`);
      }
    }
    this.isClosed = true;
  }
}
