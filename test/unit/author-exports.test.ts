import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const ROOT = join(__dirname, '../..');
const FROM_FRAMEWORK = /^import \{([^}]*)\} from '(?:\.\.\/)+(?:framework|config)[^']*';/gm;

it('exports for authors every value that a built-in provider takes from the framework', () => {
  const rankwire = require('../../dist');
  const exported = new Set([rankwire, rankwire.native, rankwire.lifeline].flatMap(Object.keys));
  const sources = (readdirSync(join(ROOT, 'providers'), { recursive: true }) as string[])
    .filter((file) => file.endsWith('.ts'))
    .map((file) => readFileSync(join(ROOT, 'providers', file), 'utf8'));
  const used = sources
    .flatMap((source) => [...source.matchAll(FROM_FRAMEWORK)])
    .flatMap(([, names]) => names.split(','))
    .map((name) => name.trim())
    .filter((name) => name !== '' && !name.startsWith('type '));
  expect(used).toContain('defineComponent');
  expect([...new Set(used)].filter((name) => !exported.has(name))).toEqual([]);
});
