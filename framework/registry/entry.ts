import type { Component, ComponentContext } from '../contracts/component';
import { asRankwireError, isShortage, messageOf, RankwireError } from '../errors';
import type { Container } from './container';
import { areDescriptorsScarce } from './descriptors';

export type ComponentState =
  { status: 'available' } | { status: 'unavailable' | 'failed'; reason: string; missingLibrary?: string };

/** One registered component, and what has become of it in one registry. */
export class Entry<M = object, Host = never> {
  module: M | null = null;
  /** Whether its failure may not last, as in a shortage, so that the next use tries again. */
  mayRecover = false;
  private queried = false;
  private problem: RankwireError | null = null;

  constructor(
    readonly component: Component<M, Host>,
    readonly source: string,
    readonly context: ComponentContext<Record<string, unknown>>,
    private readonly container: Container,
  ) {}

  get name(): string {
    return this.component.name;
  }

  get priority(): number {
    return this.context.params.priority as number;
  }

  get title(): string {
    return `${this.component.framework} ${this.name}`;
  }

  /** Asks the component once, and remembers the last failure to open too. */
  query(): ComponentState {
    if (!this.queried) {
      this.queried = true;
      try {
        const answer = this.component.query?.(this.context) ?? { available: true };
        if (!answer.available) this.record(new RankwireError('UNAVAILABLE', answer.reason ?? 'it gave no reason'));
      } catch (thrown) {
        this.recordThrown(thrown);
      }
    }
    return this.state;
  }

  get state(): ComponentState {
    if (!this.problem) return { status: 'available' };
    const { missingLibrary } = Object(this.problem.cause);
    return {
      status: this.problem.code === 'UNAVAILABLE' ? 'unavailable' : 'failed',
      reason: messageOf(this.problem.cause),
      ...(missingLibrary && { missingLibrary }),
    };
  }

  checkUsable(): void {
    if (this.mayRecover) {
      this.mayRecover = this.queried = false;
      this.problem = null;
    }
    this.query();
    if (this.problem) throw this.problem;
  }

  /** Gives a promise only if the component does. An open module is given again. */
  open(host: Host): M | Promise<M> {
    return this.module ?? this.openNew(host);
  }

  openNew(host: Host): M | Promise<M> {
    this.checkUsable();
    const fail = (thrown: unknown) => {
      throw this.recordThrown(thrown);
    };
    try {
      const opening = this.component.open(this.container.inject(this.component.needs, this.context), host);
      if (!isThenable(opening)) return this.adopt(opening);
      return opening.then((module) => this.adopt(module)).catch(fail);
    } catch (thrown) {
      return fail(thrown);
    }
  }

  openSync(host: Host): M {
    const module = this.open(host);
    if (!isThenable(module)) return module;
    module.catch(() => {});
    throw this.record(
      new RankwireError('INVALID_COMPONENT', 'its open() gave a promise, but must not be asynchronous'),
    );
  }

  private adopt(module: M): M {
    if (typeof module !== 'object' || module === null) {
      throw new RankwireError('INVALID_COMPONENT', `its open() (from ${this.source}) gave no module`);
    }
    this.container.closeLater(module);
    this.context.log.info('opened');
    this.module = module;
    return this.module;
  }

  private recordThrown(thrown: unknown): RankwireError {
    const error = asRankwireError(thrown, 'COMPONENT_FAILED', 'a system call failed');
    this.mayRecover = isShortage(error) || areDescriptorsScarce();
    return this.record(isShortage(error) ? error : thrown);
  }

  private record(thrown: unknown): RankwireError {
    const { code } = asRankwireError(thrown, 'COMPONENT_FAILED', this.title);
    const verdict = code === 'UNAVAILABLE' ? 'is not available here' : 'failed';
    this.context.log.info(`${verdict}: ${messageOf(thrown)}`);
    this.problem = new RankwireError(code, `${this.title} ${verdict}: ${messageOf(thrown)}`, {
      cause: thrown,
    });
    return this.problem;
  }
}

function isThenable<T>(value: T | Promise<T>): value is Promise<T> {
  return typeof (value as Promise<T> | null)?.then === 'function';
}
