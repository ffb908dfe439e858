import { dirname, resolve } from 'node:path';
import { RankwireError } from './errors';
import { describeAllowed, isParamKind } from './formats';
import { describeOpenMpiOnly, isOpenMpiOnly } from './open-mpi';
import { param, type Param, type ParamKind, type ParamLevel, type ParamTable, type ParamValues } from './param';
import { readParamFile } from './param-file';
import { Schema, type Declared } from './schema';
import { childName, describeOrigin, nameKey, show, snakeCase, type Origin, type Setting } from './setting';
import * as sources from './sources';
import { suggest } from './suggest';

export interface ConfigurationOptions {
  readonly params?: sources.ProgramParams;
  /** @internal */
  readonly commandLine?: sources.CommandLineParams;
  /** `process.env` unless given. */
  readonly env?: sources.Environment;
  /** Receives each warning, such as that of an unknown parameter. */
  readonly warn: (message: string) => void;
}

/** A declared parameter and its value here. Values may be `Infinity`: serialise with `infinityAsText`. */
export interface ParamReport extends Origin {
  readonly name: string;
  readonly prefix: string;
  readonly kind: ParamKind;
  readonly value: unknown;
  readonly default: unknown;
  readonly allowed: string;
  readonly help: string;
  readonly level: ParamLevel;
  readonly synonyms: readonly string[];
  readonly deprecated?: string | boolean;
}

const MAX_UNKNOWN_WARNINGS = 20;
const DEFAULT: Origin = { source: 'default' };

const PARAM_FILES = param.list({
  default: [],
  help: 'Parameter files to read, in "name = value" form or JSON. An earlier file outranks a later one.',
});

/** One runtime's parameters. It reads every source when made; a value is checked when its parameter is declared. */
export class Configuration {
  private readonly warn: (message: string) => void;
  /** False on all ranks of a job but the first, for what is harmless enough to be said once. */
  readonly speaksForJob: boolean;
  /** Weakest first. */
  private readonly settings: { readonly key: string; readonly setting: Setting }[];
  private readonly schema = new Schema();
  private readonly unsettled: { keys: string[]; entries: Declared[]; values: Record<string, unknown> }[] = [];
  private isGathering = false;
  private readonly knownKeys = new Set<string>();
  private readonly reportedUnknown = new Set<Setting>();

  /** @internal */
  constructor({ params = {}, commandLine = [], env = process.env, warn }: ConfigurationOptions) {
    const keyed = (settings: Setting[]) => settings.map((setting) => ({ key: nameKey(setting.name), setting }));
    const weaker = keyed([...sources.systemSettings(env), ...sources.userSettings(env)]);
    const stronger = keyed([
      ...sources.programSettings(params),
      ...sources.environmentSettings(env),
      ...sources.commandLineSettings(commandLine, env),
      ...sources.overrideSettings(env),
    ]);
    this.warn = warn;
    this.speaksForJob = (env.RANKWIRE_RANK ?? env.PMI_RANK ?? env.PMIX_RANK ?? '0') === '0';
    this.settings = [...weaker, ...stronger];

    const { files } = this.declare('param', { files: PARAM_FILES });
    const listedIn = this.originOf('param_files').file;
    const listed = keyed(
      files
        .toReversed()
        .map((file) => file.replace(/^~(?=\/)/, () => env.HOME ?? '~'))
        .flatMap((file) => readParamFile(resolve(listedIn ? dirname(listedIn) : '', file), 'param-file')),
    );
    for (const { key, setting } of listed) {
      if (key === nameKey('param_files'))
        warn(`param_files in ${describeOrigin(setting.origin)} is ignored: files do not nest`);
    }
    this.settings = [...weaker, ...listed, ...stronger];
  }

  /**
   * Declares a table and returns its values. The key `eagerLimit` under the prefix `transport_shm` is named
   * `transport_shm_eager_limit`; the key `select` is named as the prefix itself. Each alias prefix gives synonyms.
   */
  declare<P extends ParamTable>(prefix: string, table: P, aliasPrefixes: readonly string[] = []): ParamValues<P> {
    const entries = Object.entries(table).map(([key, declaration]) => {
      const [name, ...aliases] = [prefix, ...aliasPrefixes].map((start) => childName(start, snakeCase(key)));
      if (!isParamKind(declaration?.kind)) {
        const problem = `${name} is not a parameter: declare it with param.size() or the like`;
        throw new RankwireError('INVALID_COMPONENT', problem);
      }
      const synonyms = [...aliases, ...(declaration.synonyms ?? [])];
      return { name, prefix, declaration, synonyms, setting: this.choose(name, synonyms, declaration) };
    });
    const values = {};
    this.unsettled.push({ keys: Object.keys(table), entries, values });
    if (!this.isGathering) this.settle();
    return values as ParamValues<P>;
  }

  /** The tables that `declareAll` declares make one schema, so their values are there only once it has returned. */
  together(declareAll: () => void): void {
    this.isGathering = true;
    try {
      declareAll();
    } finally {
      this.isGathering = false;
    }
    this.settle();
  }

  originOf(name: string): Origin {
    return this.schema.entries.get(nameKey(name))?.setting?.origin ?? DEFAULT;
  }

  report(): ParamReport[] {
    return [...this.schema.entries.values()].map(
      ({ name, prefix, declaration, synonyms, value, default: initial, setting }) => ({
        name,
        prefix,
        kind: declaration.kind,
        value: declaration.secret && setting ? '<hidden>' : value,
        default: initial,
        ...(setting?.origin ?? DEFAULT),
        allowed: describeAllowed(declaration),
        help: declaration.help,
        level: declaration.level ?? 'user',
        synonyms,
        deprecated: declaration.deprecated,
      }),
    );
  }

  /** Warns, once each, of the settings that no declaration has claimed. */
  warnAboutUnknown(): void {
    const all = this.settings.filter(
      ({ key, setting }) => !this.knownKeys.has(key) && !this.reportedUnknown.has(setting),
    );
    if (all.length === 0) return;
    for (const { setting } of all) this.reportedUnknown.add(setting);
    const names = [...this.schema.entries.values()].flatMap(({ name, synonyms }) => [name, ...synonyms]);
    const foreign = new Set(all.map(({ setting }) => setting).filter(({ name }) => isOpenMpiOnly(name, names)));
    if (foreign.size > 0 && this.speaksForJob) this.warn(describeOpenMpiOnly([...foreign]));
    const unknown = all.filter(({ setting }) => !foreign.has(setting));
    for (const { setting } of unknown.slice(0, MAX_UNKNOWN_WARNINGS)) {
      const guess = suggest(setting.name, names);
      const advice = guess ? `did you mean ${guess}?` : '"rankwire info" lists the parameters';
      this.warn(`unknown parameter ${show(setting.name)} from ${describeOrigin(setting.origin)} is ignored; ${advice}`);
    }
    if (unknown.length > MAX_UNKNOWN_WARNINGS) {
      this.warn(`${unknown.length - MAX_UNKNOWN_WARNINGS} more unknown parameters are ignored`);
    }
  }

  private settle(): void {
    const tables = this.unsettled.splice(0);
    const all = this.schema.add(tables.flatMap(({ entries }) => entries)).values();
    for (const { keys, values } of tables) {
      for (const key of keys) values[key] = all.next().value;
      Object.freeze(values);
    }
  }

  /** The strongest setting under any of a parameter's names. */
  private choose(name: string, synonyms: readonly string[], { deprecated }: Param<unknown>): Setting | undefined {
    const keys = [name, ...synonyms].map(nameKey);
    for (const key of keys) this.knownKeys.add(key);
    const candidates = this.settings.filter(({ key }) => keys.includes(key)).map(({ setting }) => setting);
    const chosen = candidates.at(-1);
    if (!chosen) return undefined;

    const from = describeOrigin(chosen.origin);
    if (deprecated) this.warn(`${name} (from ${from}) is deprecated${deprecated === true ? '' : `: ${deprecated}`}`);
    const outranked = candidates.findLast(({ origin }) => origin.source !== 'override');
    if (chosen.origin.source === 'override' && outranked && outranked.origin.source !== 'system-file') {
      this.warn(`${name} from ${describeOrigin(outranked.origin)} is ignored: the administrator fixed it in ${from}`);
    }
    return chosen;
  }
}
