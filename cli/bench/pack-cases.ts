import { types, type Datatype } from '../../index';
import type { BenchCase } from './workbench';

type Run = readonly [offset: number, length: number];

const range = (length: number) => Array.from({ length }, (_, index) => index);

/** `runs` states the expected result without the help of datatypes. */
function pack(name: string, makeType: () => Datatype, runs: () => Run[]): BenchCase {
  return {
    name: `pack-${name}`,
    prepare({ runtime: { typerep }, world, source, target }) {
      const type = makeType();
      return {
        run(repeats) {
          if (world.rank === 0) for (let i = 0; i < repeats; i++) typerep.pack(source, target, { type, count: 1 });
        },
        verify() {
          const expected = Buffer.concat(runs().map(([offset, length]) => source.subarray(offset, offset + length)));
          return world.rank !== 0 || expected.equals(target.subarray(0, type.size));
        },
      };
    },
  };
}

const { float64, float32, int32 } = types;
const scattered = () => range(8192).map((i) => (i * 7919) % 65536);

export const PACK_CASES: readonly BenchCase[] = [
  pack(
    'column',
    () => types.vector({ count: 1024, blockLength: 1, stride: 1026, of: float64 }),
    () => range(1024).map((row) => [row * 1026 * 8, 8]),
  ),
  pack(
    'face',
    () => types.subarray({ sizes: [66, 66, 66], subsizes: [64, 64, 2], starts: [1, 1, 1], order: 'c', of: float64 }),
    () => range(64).flatMap((x) => range(64).map((y): Run => [(((x + 1) * 66 + y + 1) * 66 + 1) * 8, 16])),
  ),
  pack(
    'records',
    () => {
      const fields = [
        { offset: 0, count: 3, of: float64 },
        { offset: 48, count: 1, of: int32 },
      ];
      return types.contiguous({
        count: 4096,
        of: types.resized({ lowerBound: 0, extent: 56, of: types.struct({ fields }) }),
      });
    },
    () =>
      range(4096).flatMap((record): Run[] => [
        [record * 56, 24],
        [record * 56 + 48, 4],
      ]),
  ),
  pack(
    'gather',
    () => types.indexedBlock({ blockLength: 1, displacements: scattered(), of: float32 }),
    () => scattered().map((element) => [element * 4, 4]),
  ),
];
