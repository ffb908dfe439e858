import { checkInteger, invalidArgument } from '../arguments';
import { RankwireError } from '../errors';
import { Datatype, ELEMENT_SIZES, type ElementKind, type Typemap } from './datatype';
import { basic, exact, extentOf, joined, padded, repeated, withBounds } from './typemap';

/** Copies recurse through a type's levels, so their number is bounded well within the stack. */
const MAX_DEPTH = 128;

type Integers = ArrayLike<number>;

interface Strided {
  count: number;
  blockLength: number;
  stride: number;
  of: Datatype;
}

interface Indexed {
  blockLengths: Integers;
  displacements: Integers;
  of: Datatype;
}

interface IndexedBlock {
  blockLength: number;
  displacements: Integers;
  of: Datatype;
}

interface Field {
  offset: number;
  /** 1 unless given. */
  count?: number;
  of: Datatype;
}

interface Subarray {
  sizes: Integers;
  subsizes: Integers;
  starts: Integers;
  /** In `c` order, the default, the last dimension varies fastest; in `fortran` order the first. */
  order?: 'c' | 'fortran';
  of: Datatype;
}

function checkObject<T>(name: string, value: T): T {
  if (typeof value === 'object' && value !== null) return value;
  throw invalidArgument(name, 'an object', value);
}

function checkSigned(name: string, value: unknown): number {
  return checkInteger(name, value, Number.MIN_SAFE_INTEGER);
}

function checkIntegers(name: string, values: Integers, min: number, length?: number): number[] {
  if (!Array.isArray(values) && !(ArrayBuffer.isView(values) && 'length' in values)) {
    throw invalidArgument(name, 'an array of integers', values);
  }
  if (length !== undefined && values.length !== length) throw invalidArgument(name, `${length} long`, values);
  const checked = [];
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    checked.push(Number.isSafeInteger(value) && value >= min ? value : checkInteger(`${name}[${i}]`, value, min));
  }
  return checked;
}

function checkMember(name: string, value: unknown): Typemap {
  const member = Datatype.typemapOf(name, value);
  if (member.depth < MAX_DEPTH) return member;
  throw new RankwireError(
    'INVALID_ARGUMENT',
    `\`${name}\` is nested too deeply: datatypes have ${MAX_DEPTH} levels at most`,
  );
}

function complete(typemap: Typemap, memberDepth: number): Datatype {
  const type = new Datatype({ ...padded(typemap), depth: memberDepth + 1 });
  [type.size, type.extent, type.trueExtent].forEach(exact);
  return type;
}

/** A constructor that builds on the one type `of`. */
function derived<Options extends { of: Datatype }>(build: (options: Options, old: Typemap) => Typemap) {
  return (options: Options): Datatype => {
    const old = checkMember('of', checkObject('options', options).of);
    return complete({ ...build(options, old), element: old.element }, old.depth);
  };
}

function strided({ count, blockLength, stride }: Strided, old: Typemap, unit: number): Typemap {
  const block = repeated(old, checkInteger('blockLength', blockLength));
  return repeated(block, checkInteger('count', count), exact(checkSigned('stride', stride) * unit));
}

function checkDisplacements(displacements: Integers, unit: number): number[] {
  return checkIntegers('displacements', displacements, Number.MIN_SAFE_INTEGER).map((at) => exact(at * unit));
}

function indexed({ blockLengths, displacements }: Indexed, old: Typemap, unit: number): Typemap {
  const places = checkDisplacements(displacements, unit);
  // Blocks of one length share a shape, and so whatever is prepared for it.
  const byLength = new Map<number, Typemap>();
  const blocks = checkIntegers('blockLengths', blockLengths, 0, places.length).map((length) => {
    if (!byLength.has(length)) byLength.set(length, repeated(old, length));
    return byLength.get(length)!;
  });
  return joined(blocks, places);
}

function indexedBlock({ blockLength, displacements }: IndexedBlock, old: Typemap, unit: number): Typemap {
  const places = checkDisplacements(displacements, unit);
  const block = repeated(old, checkInteger('blockLength', blockLength));
  return joined(new Array<Typemap>(places.length).fill(block), places);
}

function struct(options: { fields: readonly Field[] }): Datatype {
  const { fields } = checkObject('options', options);
  if (!Array.isArray(fields)) throw invalidArgument('fields', 'an array of { offset, count, of }', fields);
  const blocks = [];
  const offsets = [];
  let depth = 0;
  for (let i = 0; i < fields.length; i++) {
    const name = `fields[${i}]`;
    const { offset, count = 1, of } = checkObject<Field>(name, fields[i]);
    const member = checkMember(`${name}.of`, of);
    blocks.push(repeated(member, checkInteger(`${name}.count`, count)));
    offsets.push(checkSigned(`${name}.offset`, offset));
    depth = Math.max(depth, member.depth);
  }
  return complete(joined(blocks, offsets), depth);
}

function subarray({ order = 'c', ...options }: Subarray, old: Typemap): Typemap {
  if (order !== 'c' && order !== 'fortran') throw invalidArgument('order', "'c' or 'fortran'", order);
  const sizes = checkIntegers('sizes', options.sizes, 1);
  if (sizes.length === 0) throw invalidArgument('sizes', 'at least one dimension', sizes);
  const subsizes = checkIntegers('subsizes', options.subsizes, 0, sizes.length);
  const starts = checkIntegers('starts', options.starts, 0, sizes.length);
  const fastestFirst = order === 'c' ? [...sizes.keys()].reverse() : sizes.keys();
  let block = old;
  let stride = extentOf(old);
  let corner = 0;
  for (const i of fastestFirst) {
    block = repeated(block, checkInteger(`subsizes[${i}]`, subsizes[i], 0, sizes[i]), stride);
    corner += checkInteger(`starts[${i}]`, starts[i], 0, sizes[i] - subsizes[i]) * stride;
    stride = exact(stride * sizes[i]);
  }
  return withBounds(joined([block], [corner]), 0, stride);
}

const basicTypes = Object.fromEntries(
  Object.keys(ELEMENT_SIZES).map((element) => [element, new Datatype(basic(element as ElementKind))]),
) as Record<ElementKind, Datatype>;

/** The basic datatypes, and MPI's constructors. */
export const types = Object.freeze({
  ...basicTypes,
  contiguous: derived<{ count: number; of: Datatype }>(({ count }, old) => repeated(old, checkInteger('count', count))),
  /** `count` blocks of `blockLength` items, `stride` extents of `of` apart. */
  vector: derived<Strided>((options, old) => strided(options, old, extentOf(old))),
  /** Like `vector`, with `stride` in bytes. */
  hvector: derived<Strided>((options, old) => strided(options, old, 1)),
  /** Blocks of any lengths, at `displacements` counted in extents of `of`. */
  indexed: derived<Indexed>((options, old) => indexed(options, old, extentOf(old))),
  /** Like `indexed`, with `displacements` in bytes. */
  hindexed: derived<Indexed>((options, old) => indexed(options, old, 1)),
  /** Blocks of one length, at `displacements` counted in extents of `of`. */
  indexedBlock: derived<IndexedBlock>((options, old) => indexedBlock(options, old, extentOf(old))),
  /** Like `indexedBlock`, with `displacements` in bytes. */
  hindexedBlock: derived<IndexedBlock>((options, old) => indexedBlock(options, old, 1)),
  /** Fields of any types at offsets in bytes, packed in the order given. */
  struct,
  /** The same data with other bounds, and so another step between items. */
  resized: derived<{ lowerBound?: number; extent: number; of: Datatype }>(({ lowerBound = 0, extent }, old) =>
    withBounds(old, checkSigned('lowerBound', lowerBound), checkSigned('extent', extent)),
  ),
  /** A box within an array of any number of dimensions. Its extent is the whole array's. */
  subarray: derived(subarray),
});
