import type { ParamTable, ParamValues } from '../../config';
import type { Counters } from '../counters';
import type { Logger } from '../logger';

/** Raised when a change to any contract would break existing components. */
export const CONTRACT_VERSION = 1;

/** The name of a service. A string, so that a second installed copy of rankwire asks for the same one. */
export type Token<T> = string & { readonly type?: T };

/** The services that something needs, each under the name by which it wants to find it in its context. */
export type Needs = Readonly<Record<string, Token<unknown>>>;
export type NoNeeds = Record<never, never>;
export type Resolved<N extends Needs> = { readonly [Name in keyof N]: N[Name] extends Token<infer T> ? T : never };

export interface ComponentContext<Params = object> {
  readonly params: Params;
  readonly log: Logger;
  /** Already prefixed, like the parameters: `framework_component_`. */
  readonly counters: Counters;
  /** Gives a service that is wanted too seldom to be among the `needs`. Never call it per message. */
  resolve<T>(token: Token<T>): T;
}

/** What a component opens. Modules close in the reverse order of their opening. */
export interface Module {
  close?(): void | Promise<void>;
}

/** "Not available" is ordinary and quiet; a component that throws has failed, and that is reported. */
export type Availability = { available: true } | { available: false; reason: string };

/** A kind of component. `Host` is what the framework offers to the modules it opens. */
export interface Framework<M extends object = object, Host = never> {
  readonly name: string;
  readonly description: string;
  readonly aliases?: readonly string[];
  /** Declared again for each component, beside the component's own. */
  readonly componentParams?: ParamTable;
  /** Names that users may try and that no component has, each with what to say. */
  readonly absentComponents?: Readonly<Record<string, string>>;
  /** Only carries the types. */
  readonly types?: (host: Host) => M;
}

export interface ComponentDefinition<M, Host, P extends ParamTable, N extends Needs = NoNeeds> {
  /** `[a-z][a-z0-9]*`, and neither `select` nor `base`. */
  readonly name: string;
  readonly description?: string;
  readonly aliases?: readonly string[];
  /** The highest wins. The parameter `<framework>_<name>_priority` overrides it. */
  readonly priority?: number;
  readonly params?: P;
  /** Services that are made before `open` is called, are in its context, and close after its module. */
  readonly needs?: N;
  /** Says cheaply whether the component can run here. Without it, it can. */
  query?(context: ComponentContext<ParamValues<P>>): Availability;
  /**
   * Throwing an `UNAVAILABLE` error means the same as a refusal by `query`. Transports, bootstraps and a program's
   * own frameworks may open asynchronously; the other kinds may not.
   */
  open(context: ComponentContext<ParamValues<P>> & Resolved<N>, host: Host): M | Promise<M>;
}

export interface Component<M = object, Host = never> extends ComponentDefinition<M, Host, ParamTable> {
  readonly framework: string;
  readonly contractVersion: number;
}

/** A shared part with one implementation, such as messaging. The container makes it on first use. */
export interface Service<T = unknown, P extends ParamTable = ParamTable, N extends Needs = NoNeeds> {
  /** Also the prefix of its parameters and counters. */
  readonly token: Token<T>;
  readonly params?: P;
  readonly needs?: N;
  /** If the result has a `close` method, it is closed in order with the modules. */
  create(context: ComponentContext<ParamValues<P>> & Resolved<N>): T;
}

export function defineFramework<M extends object, Host = void>(framework: Framework<M, Host>): Framework<M, Host> {
  return framework;
}

export function defineService<T, P extends ParamTable, N extends Needs = NoNeeds>(
  service: Service<T, P, N>,
): Service<T> {
  return service as Service<T>;
}
