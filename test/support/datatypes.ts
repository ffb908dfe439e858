import fc from 'fast-check';
import { ELEMENT_SIZES, types } from '../../framework/datatype';

// A description is what a line of datatypes.jsonl holds: a basic type's name, or { kind, ...arguments }.

export function build(description) {
  if (typeof description === 'string') return types[description];
  const { kind, of, fields, ...rest } = description;
  if (kind === 'struct') return types.struct({ fields: fields.map((field) => ({ ...field, of: build(field.of) })) });
  return types[kind]({ ...rest, of: build(of) });
}

const range = (length) => Array.from({ length }, (_, i) => i);

/** The displacement of every byte, in packing order, straight from MPI's definitions. Only extents come from `build`. */
export function naiveBytes(description, count = 1): number[] {
  const { extent } = build(description);
  const item = naiveItem(description);
  return range(count).flatMap((i) => item.map((at) => at + i * extent));
}

function naiveItem(description): number[] {
  if (typeof description === 'string') return range(ELEMENT_SIZES[description]);
  const { kind, of, count, blockLength, blockLengths, stride, displacements } = description;
  const block = (type, length, offset) => naiveBytes(type, length).map((at) => at + offset);
  if (kind === 'struct') return description.fields.flatMap((field) => block(field.of, field.count, field.offset));
  if (kind === 'resized') return naiveItem(of);
  if (kind === 'contiguous') return naiveBytes(of, count);
  const unit = kind.startsWith('h') ? 1 : build(of).extent;
  if (kind.endsWith('vector')) return range(count).flatMap((i) => block(of, blockLength, i * stride * unit));
  if (kind === 'subarray') return subarrayIndices(description).flatMap((index) => block(of, 1, index * unit));
  return displacements.flatMap((at, i) => block(of, blockLength ?? blockLengths[i], at * unit));
}

function subarrayIndices({ sizes, subsizes, starts, order }): number[] {
  const slowestFirst = order === 'c' ? range(sizes.length) : range(sizes.length).reverse();
  return slowestFirst.reduce(
    (outer, d) => outer.flatMap((index) => range(subsizes[d]).map((i) => index * sizes[d] + starts[d] + i)),
    [0],
  );
}

const between = (min, max) => fc.integer({ min, max });

/** Mostly multiples of a word, so that every width of loop is reached. */
const byteOffset = fc.tuple(between(-40, 40), fc.constantFrom(8, 8, 8, 4, 1)).map(([n, unit]) => n * unit);

const dimension = between(1, 5)
  .chain((size) => fc.tuple(fc.constant(size), between(0, size)))
  .chain(([size, subsize]) => fc.tuple(fc.constant(size), fc.constant(subsize), between(0, size - subsize)));

/** `most` bounds the counts, and `longest` the block lengths. */
function constructorsOver(of, most, longest) {
  const count = between(0, most);
  const blockLength = fc.oneof(between(0, 3), between(0, longest));
  const list = (item) => fc.array(item, { maxLength: most, size: 'max' });
  const of_ = (kind, fields) => fc.record({ kind: fc.constant(kind), of, ...fields }, { noNullPrototype: true });
  const indexed = (kind, at) =>
    of_(kind, { blocks: list(fc.tuple(blockLength, at)) }).map(({ blocks, ...rest }: never) => ({
      ...rest,
      blockLengths: blocks.map(([length]) => length),
      displacements: blocks.map(([, displacement]) => displacement),
    }));
  return fc.oneof(
    of_('contiguous', { count }),
    of_('vector', { count, blockLength, stride: between(-6, 9) }),
    of_('hvector', { count, blockLength, stride: byteOffset }),
    indexed('indexed', between(-9, 30)),
    indexed('hindexed', byteOffset),
    of_('indexedBlock', { blockLength, displacements: list(between(-9, 30)) }),
    of_('hindexedBlock', { blockLength, displacements: list(byteOffset) }),
    of_('resized', { lowerBound: byteOffset, extent: byteOffset }),
    list(fc.record({ offset: byteOffset, count: blockLength, of })).map((fields) => ({ kind: 'struct', fields })),
    of_('subarray', {
      order: fc.constantFrom('c', 'fortran'),
      dimensions: fc.array(dimension, { minLength: 1, maxLength: 3 }),
    }).map(({ dimensions, ...rest }: never) => {
      const [sizes, subsizes, starts] = range(3).map((i) => dimensions.map((numbers) => numbers[i]));
      return { ...rest, sizes, subsizes, starts };
    }),
  );
}

const basic = fc.constantFrom('byte', 'int16', 'int32', 'float32', 'int64', 'float64');
const wide = constructorsOver(basic, 40, 200);
const narrow = (of) => constructorsOver(fc.oneof(basic, of, of), 4, 3);

/** Wide types, which reach unrolled loops, tables and memcpy; deep ones; and each within the other. */
export const anyDescription = fc
  .oneof(wide, narrow(wide), constructorsOver(narrow(basic), 40, 3), narrow(narrow(narrow(basic))))
  .filter((description) => build(description).size <= 20_000 && build(description).trueExtent <= 2 ** 18);
