import convict from 'convict';
import { RankwireError, type ErrorCode } from './errors';
import { describeAllowed, FORMATS, spell } from './formats';
import type { Param } from './param';
import { describeOrigin, nameKey, show, type Setting } from './setting';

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

/** Every parameter of one runtime. It grows a table at a time, since parameters name the packages that declare more. */
export class Schema {
  readonly entries = new Map<string, SchemaEntry>();

  /** Has convict parse and validate the defaults, and then the settings over them. Gives the values in order. */
  add(table: readonly Declared[]): unknown[] {
    const refused: Declared[] = [];
    const properties = table.map((declared) => {
      const { declaration } = declared;
      return {
        format: formatName(declaration.kind),
        default: spell(declaration, declaration.default),
        nullable: declaration.default === null,
        check: (value: unknown) => FORMATS[declaration.kind].accepts(value, declaration) || refused.push(declared),
      };
    });
    // convict knows one spelling of a variable and no origins, so the environment comes as settings, like any source.
    const config = convict<Record<string, unknown>>(Object.fromEntries(properties.entries()), { env: {}, args: [] });
    const validated = (code: ErrorCode, describe: (declared: Declared) => string) => {
      config.validate({ allowed: 'strict' });
      if (refused.length > 0) throw new RankwireError(code, refused.map(describe).join('\n'));
      return Object.values(config.getProperties());
    };

    const defaults = validated('INVALID_COMPONENT', describeBadDefault);
    for (const [index, { declaration, setting }] of table.entries()) {
      if (setting) config.set(String(index), spell(declaration, setting.value));
    }
    const values = table.some(({ setting }) => setting) ? validated('INVALID_PARAM', describeBadSetting) : defaults;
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
