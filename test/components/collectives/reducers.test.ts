import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { Reducers } from '../../../components/collectives/base/reducers';
import { ReducingPayload } from '../../../components/collectives/base/reducing-payload';
import { VectorUnit } from '../../../components/collectives/base/vector-unit';
import { ELEMENT_ARRAYS } from '../../../framework/contracts/memory';
import { HostPayload } from '../../../framework/memory/host-payload';

const reducers = new Reducers({ callProgram: (action) => action() });
const bytesOf = (array) => new Uint8Array(array.buffer, array.byteOffset, array.byteLength);
const payloadOf = (array) => new HostPayload(null, bytesOf(array), 0, array.byteLength);
const shifted = (bytes, by) => Uint8Array.from([...new Uint8Array(by), ...bytes]).subarray(by);

const ARITHMETIC = {
  sum: (a, b) => a + b,
  product: (a, b) => a * b,
  min: (a, b) => (a < b ? a : b),
  max: (a, b) => (a > b ? a : b),
};
const BITWISE = { and: (a, b) => a & b, or: (a, b) => a | b, xor: (a, b) => a ^ b };

/** Integers are worked out exactly, and then cut to the element's width. */
function reference(element, op, a, b) {
  if (element.startsWith('Float')) return { ...ARITHMETIC, min: Math.min, max: Math.max }[op](a, b);
  const exact = { ...ARITHMETIC, ...BITWISE }[op](BigInt(a), BigInt(b));
  return element.startsWith('Big') ? exact : Number(BigInt.asIntN(32, exact));
}

function receive(reducer, arriving, mine, { onLeft = true, cuts = [], shift = 0 }) {
  const target = shifted(bytesOf(mine), shift);
  const payload = new ReducingPayload(reducer, onLeft, payloadOf(target), payloadOf(target));
  const edges = [0, ...cuts.map((cut) => cut % (target.length + 1)).sort((a, b) => a - b), target.length];
  for (let i = 1; i < edges.length; i++)
    payload.write(edges[i - 1], bytesOf(arriving), edges[i - 1], edges[i] - edges[i - 1]);
  return new mine.constructor(target.slice().buffer);
}

it.each(Object.keys(ELEMENT_ARRAYS))(
  'reduces a %s exactly, however it is cut into fragments and aligned',
  (element) => {
    const Elements = ELEMENT_ARRAYS[element];
    const ops = Object.keys(element.startsWith('Float') ? ARITHMETIC : { ...ARITHMETIC, ...BITWISE });
    const anyBits = fc.uint8Array({ minLength: 168, maxLength: 168 }).map((bytes) => new Elements(bytes.buffer));
    const delivery = fc.record({ cuts: fc.array(fc.nat(), { maxLength: 6 }), shift: fc.constantFrom(0, 0, 1, 4) });
    const property = fc.property(fc.constantFrom(...ops), anyBits, anyBits, delivery, (op, left, right, how) => {
      const expected = left.map((value, index) => reference(element, op, value, right[index]));
      expect([...receive(reducers.get(op, element), left, right, how)]).toEqual([...expected]);
    });
    fc.assert(property, { seed: 7, numRuns: 100 });
  },
);

describe.each(Object.keys(ELEMENT_ARRAYS))('vector instructions on a %s', (element) => {
  const Elements = ELEMENT_ARRAYS[element];
  const ops = Object.keys(element.startsWith('Float') ? ARITHMETIC : { ...ARITHMETIC, ...BITWISE });
  const SPECIAL = element.startsWith('Float') ? [0, -0, NaN, Infinity, -Infinity, 1] : [];
  const operand = (seed, special) => {
    const elements = new Elements(createHash('shake128', { outputLength: 20_008 }).update(seed).digest().buffer);
    for (let i = 0; i < SPECIAL.length ** 2; i++) elements[i] = SPECIAL[special(i)];
    return elements;
  };

  it.each(ops)('give the same bits as the plain %s', (op) => {
    const [left, right] = [operand('a', (i) => i % 6), operand('b', (i) => Math.floor(i / 6))];
    const cuts = Array.from({ length: 20 }, (_, i) => 1000 * (i + 1));
    const [whole, inShortPieces] = [{ shift: 1 }, { cuts }].map((how) =>
      Buffer.from(receive(reducers.get(op, element), left, right, how).buffer),
    );
    expect(whole.equals(inShortPieces)).toBe(true);
  });

  it('are there for a sum', () => {
    expect(new VectorUnit(1).kernelAt(VectorUnit.indexOf({ op: 'sum', element }))).toHaveLength(4);
  });
});

it('reduces long misaligned data', () => {
  const data = new Float64Array(3000).map((_, index) => index);
  expect(receive(reducers.get('sum', 'Float64Array'), data, data, { shift: 3 })).toEqual(
    data.map((value) => 2 * value),
  );
});

it('counts no byte twice when a transfer starts again', () => {
  const [target, arriving] = [Int32Array.of(1, 2, 3), bytesOf(Int32Array.of(10, 20, 30))];
  const payload = new ReducingPayload(reducers.get('sum', 'Int32Array'), true, payloadOf(target), payloadOf(target));
  for (const length of [6, 2, 12]) payload.write(0, arriving, 0, length);
  expect([...target]).toEqual([11, 22, 33]);
});

it.each([
  [true, 0],
  [false, 0],
  [true, 1],
])('gives the same each time that a payload is used again (on the left: %s, shifted by %d)', (onLeft, shift) => {
  const [target, mine] = [0, 0].map(() => shifted(new Uint8Array(8), shift));
  const subtract = reducers.get((a, b) => a - b, 'Int32Array');
  const payload = new ReducingPayload(subtract, onLeft, payloadOf(target), payloadOf(mine));
  for (let round = 1; round < 5; round++) {
    mine.set(bytesOf(Int32Array.of(round, 0)));
    payload.write(0, bytesOf(Int32Array.of(0, 10, 20)), 4, 8);
    payload.finish();
    const expected = onLeft ? Int32Array.of(10 - round, 20) : Int32Array.of(round - 10, -20);
    expect([...target]).toEqual([...bytesOf(expected)]);
  }
});

it('gives a function the lower rank on the left', () => {
  const subtract = reducers.get((a, b) => a - b, 'Int32Array');
  expect(receive(subtract, Int32Array.of(5), Int32Array.of(3), { onLeft: true })[0]).toBe(2);
  expect(receive(subtract, Int32Array.of(5), Int32Array.of(3), { onLeft: false })[0]).toBe(-2);
});

it('makes one NaN of any two', () => {
  const [a, b] = [0x7ff8000000000001n, 0xfff8000000000002n].map(
    (bits) => new Float64Array(BigUint64Array.of(bits).buffer),
  );
  const sum = reducers.get('sum', 'Float64Array');
  expect(bytesOf(receive(sum, a, b, {}))).toEqual(bytesOf(receive(sum, b, a, {})));
});

it.each([
  ['xor', 'Float64Array'],
  ['mean', 'Int32Array'],
  ['constructor', 'Int32Array'],
  [undefined, 'Int32Array'],
])('refuses %s on a %s, and lists the operators', (op, element) => {
  expect(() => reducers.get(op, element)).toThrow(/`op` must be .* sum, product, min, max/);
});

it('refuses a function that returns no number', () => {
  const forgetful = reducers.get(() => undefined, 'Int32Array');
  expect(() => receive(forgetful, Int32Array.of(1), Int32Array.of(1), {})).toThrow(/`op` failed: it returned/);
});
