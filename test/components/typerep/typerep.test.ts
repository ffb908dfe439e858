import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { defineComponent, init, types } from '../../../index';
import { anyDescription, build, naiveBytes } from '../../support/datatypes';

const cases = readFileSync(join(__dirname, '../../data/datatypes.jsonl'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

const failure = (code, text = '') => expect.objectContaining({ code, message: expect.stringContaining(text) });
const same = (actual, expected) => expect(Buffer.compare(actual, expected)).toBe(0);

function patterned(length) {
  const bytes = new Uint8Array(length);
  for (let i = 0; i < length; i++) bytes[i] = i % 251;
  return bytes;
}

/** A view that starts `skew` bytes past a word, with bytes on both sides that must stay 0. */
function guarded(length, skew) {
  const all = new Uint8Array(8 + skew + length + 8);
  const view = all.subarray(8 + skew, 8 + skew + length);
  return { view, spilt: () => [...all.subarray(0, 8 + skew), ...all.subarray(-8)].some(Boolean) };
}

const column = types.vector({ count: 4, blockLength: 1, stride: 3, of: types.int32 });

describe.each([
  ['compiled', { typerep: 'compiled', typerep_compiled_threshold: 0 }],
  ['interpreted', { typerep: 'interpreted' }],
])('%s', (_, params) => {
  let runtime, typerep;
  beforeAll(async () => ({ typerep } = runtime = await init({ job: false, params })));
  afterAll(() => runtime.close());

  test('gives the bounds and bytes on which Open MPI and MPICH agree', () => {
    const source = patterned(2 ** 20);
    expect(cases).toHaveLength(200);
    for (const expected of cases) {
      const { type: description, count } = expected;
      const type = build(description);
      const { size, lowerBound, extent, trueLowerBound, trueExtent } = type;
      const packed = new Uint8Array(size * count);
      typerep.pack(source, packed, { type, count, base: 2 ** 19 });
      const packedSha1 = createHash('sha1').update(packed).digest('hex');
      expect({ type: description, count, size, lowerBound, extent, trueLowerBound, trueExtent, packedSha1 }).toEqual(
        expected,
      );
    }
  });

  test('packs and unpacks any range at any alignment as the naive reference does', () => {
    const skew = fc.constantFrom(0, 0, 0, 4, 1, 6);
    const cut = fc.oneof(
      fc.constant(0),
      fc.nat(),
      fc.nat().map((n) => n * 8),
    );
    const check = (description, count, dataSkew, packedSkew, head, tail) => {
      const type = build(description);
      const displacements = naiveBytes(description, count);
      const base = -8 * Math.floor(displacements.reduce((a, b) => Math.min(a, b), 0) / 8);
      const length = base + displacements.reduce((a, b) => Math.max(a, b + 1), 0);
      fc.pre(length <= 2 ** 20);
      const packedOffset = head % (displacements.length + 1);
      const wanted = displacements.slice(packedOffset);
      wanted.length -= tail % (wanted.length + 1);
      const options = { type, count, base, packedOffset };

      const data = guarded(length, dataSkew);
      const packed = guarded(wanted.length, packedSkew);
      data.view.set(patterned(length));
      expect(typerep.pack(data.view, packed.view, options)).toBe(wanted.length);
      same(
        packed.view,
        Uint8Array.from(wanted, (at) => data.view[base + at]),
      );

      const expected = new Uint8Array(length);
      packed.view.set(patterned(wanted.length));
      wanted.forEach((at, i) => (expected[base + at] = packed.view[i]));
      expect(typerep.unpack(packed.view, data.view.fill(0), options)).toBe(wanted.length);
      same(data.view, expected);
      expect(data.spilt() || packed.spilt()).toBe(false);
    };
    const count = fc.constantFrom(1, 1, 2, 3, 19, 0);
    fc.assert(fc.property(anyDescription, count, skew, skew, cut, cut, check), { seed: 3, numRuns: 300 });
  });

  test('keeps the bits of signalling NaNs, before and after the loop is optimised', () => {
    const type = types.vector({ count: 64, blockLength: 1, stride: 2, of: types.float64 });
    const bits = BigUint64Array.from({ length: 128 }, (_, i) => 0x7ff0_0000_7f80_0001n + BigInt(i));
    bits[2] = 0xfff7_ffff_fff7_ffffn;
    const expected = new Uint8Array(bits.filter((_, i) => i % 2 === 0).buffer);
    const doubles = new Float64Array(bits.buffer);
    for (const packed of [0, 4, 1].map((skew) => guarded(512, skew).view)) {
      for (const repeats of [1, 5000]) {
        for (let i = 0; i < repeats; i++) typerep.pack(doubles, packed, { type });
        same(packed, expected);
      }
    }
  });

  test('copies between different layouts, in pieces or at once', () => {
    const n = 300;
    const matrix = Float64Array.from({ length: n * n }, (_, i) => i);
    const type = types.vector({ count: n, blockLength: n, stride: -n, of: types.float64 });
    const of = types.vector({ count: n, blockLength: 1, stride: n, of: types.float64 });
    const options = { type, base: (n - 1) * n * 8, targetType: types.resized({ extent: 8, of }), targetCount: n };
    const rotated = new Uint8Array(matrix.map((_, i) => matrix[(n - 1 - (i % n)) * n + Math.floor(i / n)]).buffer);
    for (const maxBytes of [Infinity, 50_001]) {
      const into = new Uint8Array(matrix.byteLength);
      let packedOffset = 0;
      while (packedOffset < into.length)
        packedOffset += typerep.copy(matrix, into, { ...options, packedOffset, maxBytes });
      same(into, rotated);
    }
  });

  test('resumes past 2^32 in the stream', () => {
    const type = types.hvector({ count: 2 ** 40, blockLength: 1, stride: 0, of: column });
    const packed = new Int32Array(6);
    expect(typerep.pack(Int32Array.from(patterned(10)), packed, { type, packedOffset: 2 ** 43 + 4 })).toBe(24);
    expect([...packed]).toEqual([3, 6, 9, 0, 3, 6]);
  });

  test('reaches bytes past 2^31 in a buffer', () => {
    const data = new Uint8Array(2 ** 31 + 64);
    for (const of of [types.byte, types.int32, types.int64]) {
      const type = types.hindexedBlock({ blockLength: 1, displacements: [0, 2 ** 31 + 16, 8], of });
      const [sent, received] = [patterned(type.size), new Uint8Array(type.size)];
      typerep.unpack(sent, data, { type });
      typerep.pack(data, received, { type });
      expect(data[2 ** 31 + 16]).toBe(of.size);
      same(received, sent);
    }
  });

  test('handles the deepest type, and one that is exponentially larger than its description', () => {
    const struct = (...members) => types.struct({ fields: members.map(([offset, of]) => ({ offset, of })) });
    let [deep, doubled] = [types.byte, types.byte];
    for (let level = 0; level < 128; level++) deep = struct([1, deep], [0, types.byte]);
    for (let level = 0; level < 48; level++) doubled = struct([0, doubled], [1, types.byte], [0, doubled]);
    const packed = new Uint8Array(129);
    typerep.pack(patterned(129), packed, { type: deep });
    same(packed, patterned(129).reverse());
    typerep.pack(patterned(2), packed, { type: doubled, packedOffset: doubled.size - 129 });
    same(
      packed,
      packed.map((_, i) => i % 2),
    );
  });

  test('follows a buffer that is resized between calls', () => {
    const buffer = new ArrayBuffer(40, { maxByteLength: 80 });
    const bytes = new Uint8Array(buffer);
    const packed = new Int32Array(8);
    expect(typerep.pack(bytes, packed, { type: column })).toBe(16);
    buffer.resize(80);
    bytes[76] = 7;
    typerep.pack(bytes, packed, { type: column, count: 2 });
    expect(packed[7]).toBe(7);
    buffer.resize(39);
    expect(() => typerep.pack(bytes, packed, { type: column })).toThrow(failure('OUT_OF_BOUNDS'));
  });
});

describe('the service', () => {
  let runtime, typerep;
  beforeAll(async () => ({ typerep } = runtime = await init({ job: false })));
  afterAll(() => runtime.close());

  test('takes one item of a derived type, and all that fit of a basic one', () => {
    const [data, packed] = [new Int32Array(25), new Uint8Array(200)];
    expect(typerep.pack(data, packed)).toBe(100);
    expect(typerep.pack(data, packed, { type: column })).toBe(16);
    expect(typerep.pack(data, packed, { type: types.float64, base: 8 })).toBe(88);
    expect(typerep.pack(data, packed, { count: 3 })).toBe(12);
    expect(typerep.pack(data.buffer, packed, { count: 3 })).toBe(3);
    expect(typerep.pack(data, packed, { base: 100 })).toBe(0);
  });

  test('copies a column within one array, and contiguous bytes that overlap', () => {
    const grid = Int32Array.from(patterned(12));
    typerep.copy(grid, grid, { type: column, targetBase: 8 });
    expect([...grid]).toEqual([0, 1, 0, 3, 4, 3, 6, 7, 6, 9, 10, 9]);
    const bytes = patterned(5);
    typerep.copy(bytes, bytes, { count: 4, targetBase: 1 });
    expect([...bytes]).toEqual([0, 0, 1, 2, 3]);
  });

  test.each([
    [{ type: column, base: 1 }],
    [{ type: column, base: -1 }],
    [{ type: column, count: 2 }],
    [{ type: column, count: 2 ** 52 }],
    [{ type: types.vector({ count: 2, blockLength: 1, stride: -1, of: types.byte }) }],
    [{ type: types.byte, count: 1, base: 2 ** 32 }],
    [{ base: 41 }],
    [{ base: -1 }],
  ])('refuses a layout that leaves its buffer before a byte moves (%#)', (options) => {
    const into = new Uint8Array(40);
    expect(() => typerep.unpack(Uint8Array.of(1), into, options)).toThrow(failure('OUT_OF_BOUNDS', '`into` has 40'));
    same(into, new Uint8Array(40));
  });

  test('refuses a copy to a layout that is too short', () => {
    const options = { type: column, targetType: types.int32 };
    expect(() => typerep.copy(new Int32Array(10), new Int32Array(3), options)).toThrow(failure('TRUNCATED'));
  });

  test.each([
    [{ type: 'int32' }, '`type`'],
    [{ count: -1 }, '`count`'],
    [{ base: 0.5 }, '`base`'],
    [{ packedOffset: 41 }, '`packedOffset`'],
    [{ maxBytes: '1' }, '`maxBytes`'],
    [{ h2h: 1 }, '`h2h`'],
    [{ targetType: null }, '`targetType`'],
    [{ targetCount: NaN }, '`targetCount`'],
    [{ targetBase: '0' }, '`targetBase`'],
    [null, '`options`'],
  ])('names the bad option in %j', (options, name) => {
    expect(() => typerep.copy(new Uint8Array(40), new Uint8Array(40), options)).toThrow(
      failure('INVALID_ARGUMENT', name),
    );
  });

  test('refuses what is not memory, or no longer is', () => {
    const data = new Int32Array(10);
    expect(() => typerep.pack(data, [0, 0])).toThrow(failure('INVALID_ARGUMENT', '`packed`'));
    expect(() => typerep.pack(data, {}, { h2h: true })).toThrow(failure('INVALID_ARGUMENT', '`h2h`'));
    typerep.pack(data, new Int32Array(4), { type: column });
    structuredClone(data.buffer, { transfer: [data.buffer] });
    expect(() => typerep.pack(data, new Int32Array(4), { type: column })).toThrow(
      failure('INVALID_ARGUMENT', 'detached'),
    );
  });

  test('asks no driver about typed arrays', () => {
    const before = runtime.stats().typerep_pointer_queries;
    for (const h2h of [false, true]) typerep.pack(new Int32Array(10), new Int32Array(4), { type: column, h2h });
    expect(runtime.stats().typerep_pointer_queries - before).toBe(0);
  });

  test('generates a loop only for a type that keeps being used, and only once', () => {
    const type = types.vector({ count: 128, blockLength: 1, stride: 2, of: types.float64 });
    const [data, packed] = [new Float64Array(256), new Float64Array(128)];
    const loopsAfter = (calls) => {
      for (let i = 0; i < calls; i++) typerep.pack(data, packed, { type });
      return runtime.stats().typerep_compiled_loops;
    };
    const before = loopsAfter(1);
    expect([loopsAfter(60), loopsAfter(10), loopsAfter(200)]).toEqual([before, before + 1, before + 1]);
  });
});

test("a program's own component gets each strided datatype once, no contiguous data, and nothing after close", async () => {
  const pack = jest.fn();
  const prepare = jest.fn(() => ({ pack, unpack: jest.fn() }));
  const component = defineComponent({ framework: 'typerep', name: 'own', priority: 99, open: () => ({ prepare }) });
  const runtime = await init({ job: false, components: [component] });
  const [data, packed] = [new Uint8Array(100), new Uint8Array(5)];
  runtime.typerep.pack(data, packed, { type: types.int32 });
  runtime.typerep.pack(data, packed, { type: column });
  runtime.typerep.pack(data, packed, { type: column, count: 2, base: 4, packedOffset: 30 });
  await runtime.close();
  expect(() => runtime.typerep.pack(data, packed, { type: column })).toThrow(failure('CLOSED'));
  expect(prepare.mock.calls).toEqual([
    [{ kind: 'loop', size: 16, count: 4, stride: 12, body: { kind: 'run', size: 4 } }, 40],
  ]);
  expect(pack).toHaveBeenLastCalledWith(data, 4, 30, packed, 0, 2);
});
