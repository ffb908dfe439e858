import assert from 'node:assert/strict';
import type { Communicator } from '../../index';
import { range } from './tools';

type Kind = Parameters<Communicator['algorithmFor']>[0];
type Numbers = Int32Array | Float64Array | Uint8Array;

const UNTOUCHED = -7;
const sum = (values: readonly number[]) => values.reduce((total, value) => total + value, 0);

/** Compares as `Object.is` does, so that NaN and the sign of zero count. */
function assertSame(actual: Numbers, expected: ArrayLike<number>, what: string): void {
  assert.equal(actual.length, expected.length, what);
  for (let i = 0; i < actual.length; i++)
    if (!Object.is(actual[i], expected[i])) assert.fail(`${what}: element ${i} is ${actual[i]}, not ${expected[i]}`);
}

/** Runs every collective on blocks of `length` elements, and compares each result with one worked out serially. */
export async function checkAgainstSerialModel(group: Communicator, length: number, blocking: boolean): Promise<void> {
  const { rank, size } = group;
  const ranks = range(size);
  const root = (length + Number(blocking)) % size;
  const calls = group as unknown as Record<string, (...args: unknown[]) => unknown>;
  const call = (kind: Kind, ...args: unknown[]) => calls[blocking ? `${kind}Sync` : kind](...args);
  const same = (kind: string, actual: Numbers, expected: ArrayLike<number>) =>
    assertSame(actual, expected, `${kind} of ${length} on ${size} ranks`);
  const block = (owner: number, count = length) => new Int32Array(count).map((_, index) => 100_000 * owner + index);
  const blank = (count: number) => new Int32Array(count).fill(UNTOUCHED);
  const joined = (blocks: Int32Array[]) => new Int32Array(Uint8Array.from(Buffer.concat(blocks.map(bytesOf))).buffer);

  await call('barrier');
  const shared = block(rank);
  await call('broadcast', shared, { root });
  same('broadcast', shared, block(root));

  async function checkReductions<T extends Numbers>(
    name: string,
    operandOf: (rank: number) => T,
    options: object,
    combine: (left: T, right: T) => T,
  ) {
    const prefixes = [operandOf(0)];
    for (const next of ranks.slice(1)) prefixes.push(combine(prefixes[next - 1], operandOf(next)));
    const [own, total] = [operandOf(rank), prefixes[size - 1]];
    const expected = {
      allreduce: total,
      reduce: rank === root ? total : own,
      scan: prefixes[rank],
      exscan: prefixes[rank - 1] ?? own,
    };
    for (const [kind, result] of Object.entries(expected)) {
      const data = own.slice();
      await call(kind as Kind, data, { ...options, ...(kind === 'reduce' && { root }) });
      same(`${kind} by ${name}`, data, result);
    }
    const into = own.slice().fill(0);
    await call('allreduce', own, { ...options, into });
    same(`allreduce by ${name}, into`, into, total);
  }
  const each =
    <T extends Numbers>(operator: (left: number, right: number) => number) =>
    (left: T, right: T) =>
      left.map((value, index) => operator(value, right[index])) as T;
  const wrapping = (owner: number) => block(owner).map((value) => value + 2 ** 30);
  await checkReductions(
    'sum',
    wrapping,
    { op: 'sum' },
    each((a, b) => a + b),
  );
  const odd = (owner: number) =>
    new Float64Array(length).map((_, i) => [0, -0, 0, 1, NaN, 2, 3][(i % 5) + (owner % 3) * (i % 2)]);
  await checkReductions('min', odd, { op: 'min' }, each(Math.min));

  // Composing the functions ax + b is associative, and not commutative. A record has a third element, to be of odd size.
  const compose = ([a, b, n]: Numbers, [c, d, m]: Numbers) => [Math.imul(a, c), Math.imul(b, c) + d, n + m];
  const functions = (owner: number) => block(owner + 1, 3 * Math.min(length, 400)).map((value) => value | 1);
  await checkReductions('a function of records', functions, { op: compose, recordLength: 3 }, (left, right) => {
    const result = left.slice();
    for (let at = 0; at < left.length; at += 3) result.set(compose(left.subarray(at), right.subarray(at)), at);
    return result;
  });
  const pairs = (owner: number) =>
    new Float64Array(2 * Math.min(length, 400)).map((_, i) => (i % 2 ? size - owner : (owner + i) % 3));
  await checkReductions('maxloc', pairs, { op: 'maxloc' }, (left, right) =>
    left.map((value, i) => (right[i & ~1] >= left[i & ~1] ? right[i] : value)),
  );

  for (const counts of [undefined, ranks.map((owner) => (owner % 3) * length)]) {
    const blocks = ranks.map((owner) => block(owner, counts?.[owner]));
    const all = joined(blocks);
    const own = blocks[rank];
    const atRoot = rank === root ? { counts } : {};
    const [everywhere, gathered, dealt, reduced] = [all, all, own, own].map((like) =>
      blank(like.length + Number(like === all)),
    );
    await call('allgather', own, { into: everywhere, counts });
    await call('gather', own, { root, into: rank === root ? gathered : undefined, ...atRoot });
    await call('scatter', rank === root ? all : null, { root, into: dealt, ...atRoot });
    await call(
      'reduceScatter',
      all.map((value) => value + rank),
      { op: 'sum', into: reduced, counts },
    );
    same('allgather', everywhere, joined([all, blank(1)]));
    if (rank === root) same('gather', gathered, everywhere);
    same('scatter', dealt, own);
    same(
      'reduceScatter',
      reduced,
      own.map((value) => size * value + sum(ranks)),
    );

    const between = (from: number, to: number) => block(from * size + to, counts && ((from + 2 * to) % 3) * length);
    const [outgoing, incoming] = [ranks.map((to) => between(rank, to)), ranks.map((from) => between(from, rank))];
    const countsOf = (list: Int32Array[]) => list.map((part) => part.length);
    const uneven = counts && { counts: countsOf(outgoing), intoCounts: countsOf(incoming) };
    const arrived = blank(sum(countsOf(incoming)));
    await call('alltoall', joined(outgoing), { into: arrived, ...uneven });
    same('alltoall', arrived, joined(incoming));
    if (!counts) continue;

    // The same again, with the blocks in reverse order and a gap before each.
    const spread = (list: Int32Array[]) => joined(list.toReversed().flatMap((part) => [blank(1), part]));
    const placesOf = (list: Int32Array[]) =>
      list.map((_, owner) => sum(countsOf(list.slice(owner + 1))) + size - owner);
    const placed = { counts, displacements: placesOf(blocks) };
    const [sparse, sparseAtRoot, sparseArrived] = [blocks, blocks, incoming].map((list) => blank(spread(list).length));
    await call('allgather', own, { into: sparse, ...placed });
    await call('gather', own, { root, ...(rank === root && { into: sparseAtRoot, ...placed }) });
    await call('scatter', sparse, { root, into: dealt.fill(0), ...(rank === root && placed) });
    const displaced = { displacements: placesOf(outgoing), intoDisplacements: placesOf(incoming) };
    await call('alltoall', spread(outgoing), { into: sparseArrived, ...uneven, ...displaced });
    same('allgather with displacements', sparse, spread(blocks));
    if (rank === root) same('gather with displacements', sparseAtRoot, sparse);
    same('scatter with displacements', dealt, own);
    same('alltoall with displacements', sparseArrived, spread(incoming));
  }

  const rounded = new Float64Array(length).fill(Math.sqrt(rank + 2) * 10 ** (rank % 5));
  await call('allreduce', rounded, { op: 'sum' });
  const ofRoot = rounded.slice();
  await call('broadcast', ofRoot, { root });
  same("the bits of a sum, against the root's", rounded, ofRoot);
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}
