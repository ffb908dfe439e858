import { Words } from '../../../components/onesided/words';

test('an offset past 2^32 does not wrap round to the start of a part', () => {
  const bytes = new Uint8Array(16);
  const words = new Words(bytes, 4 + 8);
  expect(words.apply('swap', 2 ** 32 + 8, 1n, 1n)).toBeUndefined();
  expect(words.apply('swap', 2 ** 32 + 4, 1, 1)).toBeUndefined();
  expect(bytes).toEqual(new Uint8Array(16));
});
