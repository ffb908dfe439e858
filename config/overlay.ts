import convict from 'convict';
import { RankwireError } from './errors';
import { describeAllowed, FORMATS, spell } from './formats';
import type { Param } from './param';
import { describeOrigin, nameKey, show, type Setting } from './setting';

export interface Slot {
  readonly name: string;
  readonly declaration: Param<unknown>;
  readonly default: unknown;
  /** The strongest, if there is any. */
  readonly setting?: Setting;
}

type Schema = convict.SchemaObj & { check(value: unknown): void };

// convict's own formats read "64k" as 64 and "off" as true. Ours share one table with the host program's.
const formatName = (kind: string) => `rankwire-${kind}`;

for (const [kind, { parse }] of Object.entries(FORMATS)) {
  convict.addFormat({
    name: formatName(kind),
    coerce: parse,
    validate: (value, schema) => (schema as Schema).check(value),
  });
}

function describeRefusal({ name, declaration }: Slot, setting: Setting): string {
  const spelling = nameKey(setting.name) === nameKey(name) ? '' : ` (as ${setting.name})`;
  const given = `${name}${spelling} = ${show(setting.value)} from ${describeOrigin(setting.origin)}`;
  return `${given} is not allowed: expected ${describeAllowed(declaration)}`;
}

/** Lays a table's settings over its defaults, and gives the typed values in order. */
export function overlay(slots: readonly Slot[]): unknown[] {
  const refusals: string[] = [];
  const schemas = slots.map((slot): Schema => {
    const { declaration, setting } = slot;
    return {
      format: formatName(declaration.kind),
      default: slot.default,
      nullable: slot.default === null,
      check(value) {
        if (setting && !FORMATS[declaration.kind].accepts(value, declaration))
          refusals.push(describeRefusal(slot, setting));
      },
    };
  });
  const table = convict<Record<string, unknown>>(Object.fromEntries(schemas.entries()), { env: {}, args: [] });
  for (const [index, { declaration, setting }] of slots.entries()) {
    if (setting) table.set(String(index), spell(declaration, setting.value));
  }
  table.validate({ allowed: 'strict' });
  if (refusals.length > 0) throw new RankwireError('INVALID_PARAM', refusals.join('\n'));
  return Object.values(table.getProperties());
}
