import { checkGrid } from '../../../framework/api/grid';
import { NO_RANK } from '../../../framework/contracts/messaging';

// What MPI_Dims_create gives in MPICH 5.0.2. Open MPI 5.0.11 is less even on some: 12 by 6 for 72.
it.each([
  [1, [0, 0], [1, 1]],
  [6, [0, 0], [3, 2]],
  [7, [0, 0], [7, 1]],
  [6, [0, 3, 0], [2, 3, 1]],
  [16, [0, 0, 0], [4, 2, 2]],
  [20, [0, 0, 0, 0], [5, 2, 2, 1]],
  [72, [0, 0], [9, 8]],
  [360, [0, 0, 0], [10, 6, 6]],
  [432, [0, 0, 0], [9, 8, 6]],
  [1008, [0, 0, 0], [12, 12, 7]],
  [2520, [0, 0, 0, 0], [10, 7, 6, 6]],
  [4620, [0, 0, 0], [22, 15, 14]],
])('lays out %i ranks with dims %j as %j', (ranks, dims, expected) => {
  expect(checkGrid({ dims }, ranks).dims).toEqual(expected);
});

it('numbers ranks in row-major order, and wraps only where it is periodic', () => {
  const grid = checkGrid({ dims: Int32Array.of(2, 3, 4), periodic: [false, true, false] }, 24);
  expect(grid.coordsOf(17)).toEqual([1, 1, 1]);
  for (let rank = 0; rank < 24; rank++) expect(grid.rankAt(grid.coordsOf(rank))).toBe(rank);
  expect(grid.rankAt([1, -7, 0])).toBe(20);
  expect(grid.rankAt([0, 3, 0])).toBe(0);
  expect(grid.rankAt([2, 0, 0])).toBe(NO_RANK);
  expect(grid.rankAt([0, 0, -1])).toBe(NO_RANK);
});

it('slices through a rank along any dimensions, or none', () => {
  const whole = checkGrid({ dims: [2, 3, 4], periodic: [true, false, false] }, 24);
  const slice = (kept) => {
    const { grid, rank, rankInParent } = whole.slice([1, 2, 1], kept);
    return [grid.dims, grid.periodic, rank, Array.from({ length: grid.size }, (_, each) => rankInParent(each))];
  };
  expect(slice([true, false, true])).toEqual([[2, 4], [true, false], 5, [8, 9, 10, 11, 20, 21, 22, 23]]);
  expect(slice([false, false, false])).toEqual([[], [], 0, [21]]);
});

it.each([
  [{}, '`dims` must be a list'],
  [{ dims: new Array(1e9) }, '`dims` must be a list of at most 32'],
  [{ dims: [2, 2] }, "multiply to the communicator's size, 6"],
  [{ dims: [] }, 'multiply to'],
  [{ dims: [4, 0] }, 'divide'],
  [{ dims: [12, 0] }, 'divide'],
  [{ dims: [...new Array(31).fill(2 ** 52), 0] }, 'divide'],
  [{ dims: [-2, -3] }, '`dims[0]`'],
  [{ dims: [0, 1.5] }, '`dims[1]`'],
  [{ dims: [0, 0], periodic: [true] }, '`periodic` must be a list of length 2'],
  [{ dims: [0, 0], periodic: [true, 1] }, '`periodic[1]`'],
])('refuses bad grid %#', (options, message) => {
  const refusal = expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringContaining(message) });
  expect(() => checkGrid(options as never, 6)).toThrow(refusal);
});
