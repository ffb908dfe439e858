import { describeOrigin, param, suggest, type Configuration } from '../../config';
import type { Framework } from '../contracts/component';
import { RankwireError } from '../errors';
import { VERBOSITY, type Verbosity } from '../logger';
import type { Entry } from './entry';

/** The components of one framework, and the user's selection among them. */
export class Catalogue<M extends object = object, Host = never> {
  readonly entries: Entry<M, Host>[] = [];
  private readonly params: { readonly select: readonly string[]; readonly baseVerbose: Verbosity };

  constructor(
    readonly framework: Framework<M, Host>,
    private readonly configuration: Configuration,
  ) {
    const { name, description, aliases } = framework;
    const table = {
      select: param.list({ default: [], help: `${description}. "a,b" uses only these; "^a,b" all but these.` }),
      baseVerbose: param.enum({
        values: VERBOSITY,
        default: 'warn',
        level: 'developer',
        help: `What the ${name} components print.`,
      }),
    };
    this.params = configuration.declare(name, table, aliases);
  }

  get verbosity(): Verbosity {
    return this.params.baseVerbose;
  }

  lookUp(name: string): Entry<M, Host> | undefined {
    const wanted = name.toLowerCase();
    return this.entries.find((entry) => entry.name === wanted || entry.component.aliases?.includes(wanted));
  }

  /** `parameter` is the one that gave the name. Without it, the name was an argument. */
  find(name: string, parameter?: string): Entry<M, Host> {
    const entry = this.lookUp(name);
    if (entry) return entry;
    const absence = new Map(Object.entries(this.framework.absentComponents ?? {})).get(name.toLowerCase());
    if (absence) throw new RankwireError('UNAVAILABLE', `${this.framework.name} ${name} is not available: ${absence}`);
    const problem = this.describeUnknown(name);
    throw parameter === undefined ? new RankwireError('INVALID_ARGUMENT', problem) : this.refusal(parameter, problem);
  }

  /** The components that the user asked for by name. */
  named(): Entry<M, Host>[] {
    return this.excluding ? [] : this.listed.map((name) => this.find(name, this.framework.name));
  }

  /** What the selection leaves, highest priority first. */
  selected(): Entry<M, Host>[] {
    const listed = this.excluding ? this.listed.map((name) => this.lookUp(name)) : this.named();
    return this.entries
      .filter((entry) => listed.length === 0 || listed.includes(entry) !== this.excluding)
      .sort((a, b) => b.priority - a.priority);
  }

  /** Excluding what does not exist is harmless, but is likely a slip. */
  warnings(): string[] {
    const unknown = this.excluding ? this.listed.filter((name) => !this.lookUp(name)) : [];
    return unknown.map((name) => this.refusal(this.framework.name, this.describeUnknown(name)).message);
  }

  /** Why each component is not in use, as far as is known without asking any of them. */
  describeRefusals(): string[] {
    const selected = this.selected();
    return this.entries.flatMap((entry) => {
      if (entry.module) return [];
      if (!selected.includes(entry)) return [`${entry.name}: left out by the parameter ${this.framework.name}`];
      const { state } = entry;
      return state.status === 'available' ? [] : [`${entry.name}: ${state.reason}`];
    });
  }

  private get excluding(): boolean {
    return this.params.select[0]?.startsWith('^') ?? false;
  }

  private get listed(): string[] {
    const { select } = this.params;
    if (!this.excluding && select.some((item) => item.startsWith('^'))) {
      const problem = `"${select.join()}" mixes including and excluding; write either "a,b" or "^a,b"`;
      throw this.refusal(this.framework.name, problem);
    }
    return select.map((item) => item.replace(/^\^+\s*/, '')).filter(Boolean);
  }

  private describeUnknown(name: string): string {
    const names = this.entries.map((entry) => entry.name);
    const guess = suggest(name, names);
    const advice = guess ? ` (did you mean ${guess}?)` : '';
    return `there is no ${this.framework.name} component "${name}"${advice}; there are: ${names.join(', ')}`;
  }

  private refusal(parameter: string, problem: string): RankwireError {
    const origin = describeOrigin(this.configuration.originOf(parameter));
    return new RankwireError('INVALID_PARAM', `${parameter} from ${origin}: ${problem}`);
  }
}
