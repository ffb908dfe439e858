import convict from 'convict';
import { RankwireError, type ErrorCode } from './errors';
import { describeAllowed, FORMATS, spell } from './formats';
import type { Param } from './param';
import { describeOrigin, nameKey, show, type Setting } from './setting';
import { variableOf } from './sources';

export interface Declared {
  readonly name: string;
  readonly prefix: string;
  readonly synonyms: readonly string[];
  readonly declaration: Param<unknown>;
  /** The strongest, if there is any. */
  readonly setting?: Setting;
}

export interface SchemaEntry extends Declared {
  readonly default: unknown;
  readonly value: unknown;
}

// convict's own formats read "64k" as 64 and "off" as true. Ours share one table with the host program's.
const formatName = (kind: string) => `rankwire-${kind}`;

for (const [kind, { parse }] of Object.entries(FORMATS)) {
  convict.addFormat({ name: formatName(kind), coerce: parse, validate: (value, { check }) => check(value) });
}

/** Every parameter of one runtime. */
export class Schema {
  readonly entries = new Map<string, SchemaEntry>();

  /**
   * Has convict parse and validate the defaults, and then the settings over them. Gives the values in order. A runtime
   * adds all its parameters at once, but for the two that name further files and packages.
   */
  add(table: readonly Declared[]): unknown[] {
    const refused: Declared[] = [];
    const properties = table.map((declared) => {
      const { name, declaration } = declared;
      return {
        format: formatName(declaration.kind),
        default: spell(declaration, declaration.default),
        nullable: declaration.default === null,
        env: variableOf(name),
        check: (value: unknown) => FORMATS[declaration.kind].accepts(value, declaration) || refused.push(declared),
      };
    });
    const env: Record<string, string> = {};
    const config = convict<Record<string, unknown>>(Object.fromEntries(properties.entries()), { env, args: [] });
    const validated = (code: ErrorCode, describe: (declared: Declared) => string) => {
      config.validate({ allowed: 'strict' });
      if (refused.length > 0) throw new RankwireError(code, refused.map(describe).join('\n'));
      return Object.values(config.getProperties());
    };

    const defaults = validated('INVALID_COMPONENT', describeBadDefault);
    const given: Record<string, unknown> = {};
    for (const [index, { name, declaration, setting }] of table.entries()) {
      if (!setting) continue;
      const value = spell(declaration, setting.value);
      // A variable may be spelt in many ways, and convict gets it under the one name that it knows.
      if (setting.origin.source === 'environment') env[variableOf(name)] = value as string;
      else given[index] = value;
    }
    const isAnySet = table.some(({ setting }) => setting);
    if (isAnySet) config.load(given);
    const values = isAnySet ? validated('INVALID_PARAM', describeBadSetting) : defaults;
    for (const [index, declared] of table.entries()) {
      this.entries.set(nameKey(declared.name), { ...declared, default: defaults[index], value: values[index] });
    }
    return values.map(Object.freeze);
  }
}

function describeBadDefault({ name, declaration }: Declared): string {
  return `${name} has the default ${show(declaration.default)}: expected ${describeAllowed(declaration)}`;
}

function describeBadSetting({ name, declaration, setting }: Declared): string {
  const { name: spelt, value, origin } = setting!;
  const spelling = nameKey(spelt) === nameKey(name) ? '' : ` (as ${spelt})`;
  const given = `${name}${spelling} = ${show(value)} from ${describeOrigin(origin)}`;
  const meansNoLimit = /^(none|no|off|never)$/i.test(String(value).trim());
  const hint =
    meansNoLimit && FORMATS[declaration.kind].accepts(Infinity, declaration) ? '; for no limit, give inf' : '';
  return `${given} is not allowed: expected ${describeAllowed(declaration)}${hint}`;
}
