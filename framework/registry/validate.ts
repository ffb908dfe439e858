import { CONTRACT_VERSION, type Component, type Framework } from '../contracts/component';
import { RankwireError } from '../errors';
import { dictionaryOf, isString } from '../peers/guards';

const RESERVED_NAMES = ['select', 'base'];

function isValidName(name: unknown): name is string {
  return typeof name === 'string' && /^[a-z][a-z0-9]*$/.test(name) && !RESERVED_NAMES.includes(name);
}

const NAME_RULE = 'must match [a-z][a-z0-9]* and be neither "select" nor "base"';

const areValidNames = (names: unknown) => Array.isArray(names) && names.every(isValidName);

export function checkFramework(framework: Framework): Framework {
  const { name, aliases = [] } = framework ?? {};
  if (isValidName(name) && areValidNames(aliases)) return framework;
  throw new RankwireError('INVALID_ARGUMENT', `the framework name "${name}", and each of its aliases, ${NAME_RULE}`);
}

export function invalidComponent(source: string, problem: string): RankwireError {
  return new RankwireError('INVALID_COMPONENT', `cannot register a component from ${source}: ${problem}`);
}

/** Components come from plain JavaScript and from other releases, so nothing about them is assumed. */
export function checkComponent(candidate: unknown, source: string): Component {
  const problem = findProblem(candidate as Partial<Component> | null);
  if (problem) throw invalidComponent(source, problem);
  return candidate as Component;
}

function findProblem(component: Partial<Component> | null): string | null {
  const { name, framework, contractVersion, priority, params, needs, aliases, query, open } = component ?? {};
  if (typeof component !== 'object' || (name === undefined && open === undefined))
    return 'it is not an object made by defineComponent()';
  if (!isValidName(name)) return `its name "${String(name)}" ${NAME_RULE}`;
  if (contractVersion === undefined) return `"${name}" has no contract version; make it with defineComponent()`;
  if (contractVersion !== CONTRACT_VERSION) {
    return `"${name}" was built for contract version ${contractVersion}, and this rankwire has version ${CONTRACT_VERSION}; upgrade the older of the two`;
  }
  if (typeof framework !== 'string') return `"${name}" names no framework`;
  if (typeof open !== 'function') return `"${name}" has no open() function`;
  if (query !== undefined && typeof query !== 'function') return `the query of "${name}" is not a function`;
  if (priority !== undefined && !Number.isSafeInteger(priority)) return `the priority of "${name}" is not an integer`;
  if (params !== undefined && typeof params !== 'object') return `the params of "${name}" are not an object`;
  if (needs !== undefined && !dictionaryOf(isString)(needs))
    return `the needs of "${name}" are not an object of tokens`;
  if (aliases !== undefined && !areValidNames(aliases)) return `each alias of "${name}" ${NAME_RULE}`;
  return null;
}
