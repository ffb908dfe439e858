import { types } from '../../../framework/datatype';

const { byte, int16, int32, float32, float64 } = types;

const bounds = (type) => [type.size, type.lowerBound, type.extent, type.trueLowerBound, type.trueExtent];
const struct = (...fields) => types.struct({ fields: fields.map(([offset, of, count]) => ({ offset, of, count })) });
const invalid = (text) => expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(text) });

const S = struct([0, float64], [8, byte]);
const R = types.resized({ lowerBound: -3, extent: 9, of: int32 });
const N = types.resized({ lowerBound: 6, extent: -9, of: int32 });
const empty = types.contiguous({ count: 0, of: int32 });
const box = { sizes: [4, 6], subsizes: [2, 3], starts: [1, 2], of: int32 };

describe('bounds', () => {
  test.each([
    ['an empty type', empty, [0, 0, 0, 0, 0]],
    ['a padded struct', S, [9, 0, 16, 0, 9]],
    ['a row of padded structs', types.contiguous({ count: 3, of: S }), [27, 0, 48, 0, 41]],
    ['a negative stride', types.vector({ count: 3, blockLength: 1, stride: -2, of: S }), [27, -64, 80, -64, 73]],
    ['a nested struct', struct([0, float32, 2], [16, S], [26, byte, 3]), [20, 0, 32, 0, 29]],
    ['an empty block', types.hindexed({ blockLengths: [0, 2], displacements: [100, 8], of: int32 }), [8, 8, 8, 8, 8]],
    ['an empty member', struct([100, empty], [8, int16]), [2, 8, 2, 8, 2]],
    ['a resized member', types.vector({ count: 3, blockLength: 4, stride: -5, of: R }), [48, -93, 126, -90, 121]],
    ['a negative extent', types.contiguous({ count: 3, of: N }), [12, -12, 9, -18, 22]],
    ['resized nothing', types.contiguous({ count: 3, of: types.resized({ extent: 8, of: empty }) }), [0, 0, 24, 0, 0]],
    ['a subarray in C order', types.subarray(box), [24, 0, 96, 32, 36]],
    ['a subarray in Fortran order', types.subarray({ ...box, order: 'fortran' }), [24, 0, 96, 36, 40]],
    ['an empty subarray', types.subarray({ ...box, subsizes: [0, 3] }), [0, 0, 96, 0, 0]],
  ])('of %s', (_, type, expected) => expect(bounds(type)).toEqual(expected));

  test('follow the standard where Open MPI and MPICH disagree', () => {
    expect(types.hvector({ count: 2, blockLength: 1, stride: 5, of: int32 }).extent).toBe(12);
    expect(struct([0, types.resized({ extent: 6, of: int32 })], [20, byte]).extent).toBe(6);
  });

  test('stay exact past 2^32, for a description of a few numbers', () => {
    const row = types.vector({ count: 2 ** 24 + 1, blockLength: 1, stride: 3, of: byte });
    const plane = types.hvector({ count: 2 ** 24 + 1, blockLength: 1, stride: -(2 ** 27), of: row });
    const extent = 2 ** 51 + 3 * 2 ** 24 + 1;
    expect(bounds(plane)).toEqual([2 ** 48 + 2 ** 25 + 1, -(2 ** 51), extent, -(2 ** 51), extent]);
  });
});

test('a type knows its one element kind', () => {
  expect(types.subarray(box).element).toBe('int32');
  expect(struct([0, float32], [8, float64, 0], [16, float32, 2]).element).toBe('float32');
  expect(struct([0, float32], [4, int32], [8, float32]).element).toBeNull();
  expect(types.contiguous({ count: 2, of: S }).element).toBeNull();
});

test('a type is immutable, and keeps nothing of its arguments', () => {
  const displacements = Int32Array.of(5, 1, 9);
  const type = types.indexedBlock({ blockLength: 2, displacements, of: int16 });
  displacements.fill(0);
  expect(() => Object.assign(type, { extent: 1 })).toThrow();
  expect(bounds(types.contiguous({ count: 1, of: type }))).toEqual([12, 2, 20, 2, 20]);
});

test('nesting is refused beyond 128 levels', () => {
  let type = int32;
  for (let level = 0; level < 128; level++) type = struct([4, type], [0, byte]);
  expect(() => types.contiguous({ count: 1, of: type })).toThrow(invalid('128 levels'));
  expect(() => struct([0, type])).toThrow(invalid('128 levels'));
});

test.each([
  ['contiguous', undefined, '`options`'],
  ['contiguous', { count: -1, of: byte }, '`count`'],
  ['contiguous', { count: 1, of: 'int32' }, '`of`'],
  ['contiguous', { count: 1, of: { ...int32 } }, '`of`'],
  ['contiguous', { count: 2 ** 50, of: float64 }, '2^53'],
  ['vector', { count: 1, blockLength: 1.5, stride: 1, of: byte }, '`blockLength`'],
  ['vector', { count: 2, blockLength: 1, stride: '1', of: byte }, '`stride`'],
  ['hvector', { count: 2 ** 52, blockLength: 1, stride: 0, of: int32 }, '2^53'],
  ['indexed', { blockLengths: [1], displacements: [1, 2], of: byte }, '`blockLengths`'],
  ['hindexed', { blockLengths: [1, 1], displacements: [1, NaN], of: byte }, '`displacements[1]`'],
  ['hindexedBlock', { blockLength: 1, displacements: [-(2 ** 52), 2 ** 52], of: byte }, '2^53'],
  ['indexedBlock', { blockLength: 1, displacements: new Array(2 ** 30), of: byte }, '`displacements[0]`'],
  ['indexedBlock', { blockLength: 1, displacements: '12', of: byte }, '`displacements`'],
  ['struct', { fields: [null] }, '`fields[0]`'],
  ['struct', { fields: [{ of: byte }] }, '`fields[0].offset`'],
  ['resized', { extent: Infinity, of: byte }, '`extent`'],
  ['subarray', { ...box, starts: [3, 2] }, '`starts[0]`'],
  ['subarray', { ...box, subsizes: [2, 7] }, '`subsizes[1]`'],
  ['subarray', { ...box, sizes: [] }, '`sizes`'],
  ['subarray', { ...box, order: 'C' }, '`order`'],
])('%s names a bad argument (%#)', (kind, options, text) => {
  expect(() => types[kind](options)).toThrow(invalid(text));
});
