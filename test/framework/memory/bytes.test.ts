import { copyBytes } from '../../../framework/memory/bytes';
import { Block } from '../../../framework/platform/block';

const [source, target] = [0, 1].map(() => Block.allocate(2 ** 20 + 8192, 4096).bytes);
source.forEach((_, index) => (source[index] = index % 251));

it.each([0, 1, 48, 49, 32768, 32769, 100_001, 2 ** 20])(
  'copies exactly %d bytes, however the two lie in their pages',
  (length) => {
    for (const lead of [0, 1, 16, 31, 32, 4095]) {
      target.fill(255);
      copyBytes(target, 7 + lead, source, 7, length);
      expect(Buffer.compare(target.subarray(7 + lead, 7 + lead + length), source.subarray(7, 7 + length))).toBe(0);
      expect([target[6 + lead], target[7 + lead + length]]).toEqual([255, 255]);
    }
  },
);

it('refuses a long copy that leaves an array', () => {
  expect(() => copyBytes(target, 0, source, 9000, 2 ** 20)).toThrow(RangeError);
  expect(() => copyBytes(target, 9000, source, 0, 2 ** 20)).toThrow(RangeError);
});
