import { Configuration, param, type ConfigurationOptions } from '../../config';
import { checkOptions, invalidArgument } from '../arguments';
import type { ComponentContext, Framework, Module, Service, Token } from '../contracts/component';
import { Counters } from '../counters';
import { RankwireError } from '../errors';
import { createLogger, printWarning, type Verbosity } from '../logger';
import { Catalogue } from './catalogue';
import { Container } from './container';
import { Entry } from './entry';
import { checkComponent, checkFramework, invalidComponent } from './validate';

export type RegistryOptions = Partial<ConfigurationOptions>;

export interface Opened<M> {
  readonly name: string;
  readonly module: M;
}

export const REGISTRY: Token<Registry> = 'registry';

/** Frameworks, their components and the shared services of one runtime. It opens nothing until asked. */
export class Registry {
  readonly counters = new Counters();
  /** @internal */
  readonly configuration: Configuration;
  private readonly container: Container;
  private readonly byFramework = new Map<string, Catalogue>();
  private readonly renamed = new Map<object, string>();
  private readonly warn: (message: string) => void;

  constructor(options?: RegistryOptions) {
    const { params, commandLine, env = process.env, warn = printWarning } = checkOptions(options);
    if (typeof env !== 'object' || env === null) throw invalidArgument('env', 'an object', env);
    if (typeof warn !== 'function') throw invalidArgument('warn', 'a function', warn);
    this.warn = warn;
    this.configuration = new Configuration({ params, commandLine, env, warn });
    this.container = new Container(warn);
    this.container.addInstance(REGISTRY, this);
  }

  /** @internal For a built-in framework, whose own name the program may have taken. */
  addFrameworkAs(name: string, framework: Framework): void {
    this.addFramework({ ...framework, name });
    this.renamed.set(framework, name);
  }

  addFramework(framework: Framework): void {
    const { name } = checkFramework(framework);
    if (this.byFramework.has(name)) throw new RankwireError('INVALID_ARGUMENT', `the framework ${name} already exists`);
    this.byFramework.set(name, new Catalogue(framework, this.configuration));
  }

  /** `source` says in errors where the component came from. */
  register(candidate: unknown, source = 'the program'): void {
    const component = checkComponent(candidate, source);
    const { name, aliases = [] } = component;
    const catalogue = this.byFramework.get(component.framework);
    if (!catalogue) {
      const known = [...this.byFramework.keys()].join(', ');
      throw invalidComponent(
        source,
        `"${name}" is for the unknown framework "${component.framework}"; there are: ${known}`,
      );
    }
    const { framework } = catalogue;
    const twin = [name, ...aliases].map((spelling) => catalogue.lookUp(spelling)).find(Boolean);
    if (twin?.component === component) return;
    if (twin) throw invalidComponent(source, `${twin.title} is already registered, from ${twin.source}`);

    const [prefix, ...aliasPrefixes] = [framework.name, ...(framework.aliases ?? [])].flatMap((frameworkName) =>
      [name, ...aliases].map((componentName) => `${frameworkName}_${componentName}`),
    );
    const priority = param.integer({
      default: component.priority ?? 0,
      min: Number.MIN_SAFE_INTEGER,
      level: 'developer',
      help: 'Among usable components, the highest priority wins.',
    });
    const table = { ...component.params, ...framework.componentParams, priority };
    const params = this.configuration.declare(prefix, table, aliasPrefixes);
    const context = this.contextFor(prefix, params, () => catalogue.verbosity);
    catalogue.entries.push(new Entry(component, source, context, this.container));
  }

  /** @internal */
  addService(service: Service): void {
    const { token, params = {} } = service;
    this.container.addService(
      service,
      this.contextFor(token, this.configuration.declare(token, params), () => 'warn'),
    );
  }

  /** @internal */
  resolve<T>(token: Token<T>): T {
    return this.container.resolve(token);
  }

  /** @internal Adds something to what `close` closes. */
  closeLater<T extends Module>(resource: T): T {
    return this.container.closeLater(resource);
  }

  /** Once everything is registered: refuses selections of what does not exist, and warns of unknown parameters. */
  checkConfiguration(): void {
    for (const catalogue of this.byFramework.values()) {
      catalogue.named();
      if (this.configuration.speaksForJob) for (const warning of catalogue.warnings()) this.warn(warning);
    }
    this.configuration.warnAboutUnknown();
  }

  /** @internal */
  catalogues(): Catalogue[] {
    return [...this.byFramework.values()];
  }

  /** @internal */
  catalogueOf<M extends object, Host>(framework: Framework<M, Host>): Catalogue<M, Host> {
    const name = this.renamed.get(framework) ?? framework.name;
    const catalogue = this.byFramework.get(name);
    if (!catalogue) throw new RankwireError('INVALID_ARGUMENT', `the framework ${name} was not added to this registry`);
    return catalogue as unknown as Catalogue<M, Host>;
  }

  /** The usable component of highest priority. One that fails is an error, never a reason to take the next. */
  async openBest<M extends object, Host = void>(framework: Framework<M, Host>, host?: Host): Promise<Opened<M>> {
    for (const entry of this.candidatesFor(framework)) {
      try {
        return { name: entry.name, module: await entry.open(host as Host) };
      } catch (error) {
        this.rethrowUnlessSkippable(framework, entry, error);
      }
    }
    throw this.noneUsable(framework);
  }

  openBestSync<M extends object>(framework: Framework<M, void>): Opened<M> {
    for (const entry of this.candidatesFor(framework)) {
      try {
        return { name: entry.name, module: entry.openSync() };
      } catch (error) {
        this.rethrowUnlessSkippable(framework, entry, error);
      }
    }
    throw this.noneUsable(framework);
  }

  /** Every usable component, highest priority first. */
  openAllSync<M extends object>(framework: Framework<M, void>): Opened<M>[] {
    return this.candidatesFor(framework).flatMap((entry) => {
      try {
        return [{ name: entry.name, module: entry.openSync() }];
      } catch (error) {
        this.carryOnWithout(framework, entry, error);
        return [];
      }
    });
  }

  /** `parameter` is the one that gave the name, if one did, for the error that an unknown name gives. */
  openNamedSync<M extends object>(framework: Framework<M, void>, name: string, parameter?: string): Opened<M> {
    const entry = this.catalogueOf(framework).find(name, parameter);
    return { name: entry.name, module: entry.openSync() };
  }

  /** @internal Where others can stand in, a failure is a warning, unless the user named or misconfigured the component. */
  carryOnWithout<M extends object, Host>(framework: Framework<M, Host>, entry: Entry<M, Host>, error: unknown): void {
    const { code, message } = error as RankwireError;
    const isNamed = this.catalogueOf(framework).named().includes(entry);
    if (isNamed || code === 'INVALID_PARAM' || code === 'CLOSED') throw error;
    if (code !== 'UNAVAILABLE') this.warn(`${message}; carrying on without it`);
  }

  /** Closes modules and services in the reverse order of their opening. One that throws does not stop the rest. */
  close(): Promise<void> {
    return this.container.close();
  }

  private candidatesFor<M extends object, Host>(framework: Framework<M, Host>): Entry<M, Host>[] {
    const catalogue = this.catalogueOf(framework);
    for (const entry of catalogue.named()) entry.checkUsable();
    return catalogue.selected();
  }

  private rethrowUnlessSkippable<M extends object, H>(framework: Framework<M, H>, entry: Entry<M, H>, error: unknown) {
    if ((error as RankwireError).code !== 'UNAVAILABLE') throw error;
    this.carryOnWithout(framework, entry, error);
  }

  private noneUsable(framework: Framework): RankwireError {
    const reasons = this.catalogueOf(framework).describeRefusals().join('; ');
    return new RankwireError('UNAVAILABLE', `no ${framework.name} component can run here (${reasons})`);
  }

  private contextFor<P>(prefix: string, params: P, verbosity: () => Verbosity): ComponentContext<P> {
    return {
      params,
      get log() {
        return createLogger(prefix, verbosity());
      },
      counters: this.counters.scoped(prefix),
      resolve: (token) => this.resolve(token),
    };
  }
}
