import assert from 'node:assert/strict';
import { types, type Communicator } from '../../../index';
import type { Scenario } from '../scenario';
import { checkAgainstSerialModel } from '../serial-model';
import {
  assertBytes,
  assertPattern,
  die,
  largeSize,
  outcomeOf,
  pattern,
  range,
  rejectsWith,
  throwsWith,
} from '../tools';

const RANKS = 3;

async function checkAllreduce(world: Communicator, length: number): Promise<void> {
  const data = new Float64Array(length).map((_, index) => index * (world.rank + 1));
  await world.allreduce(data, { op: 'sum' });
  const weight = (world.size * (world.size + 1)) / 2;
  const wrong = data.findIndex((value, index) => value !== index * weight);
  assert.equal(wrong, -1, `element ${wrong} of ${length} is ${data[wrong]}`);
}

export const COLLECTIVES: readonly Scenario[] = [
  {
    name: 'collectives: each gives the serial result, for small data and large',
    needs: { ranks: RANKS },
    async run({ world, attributes }) {
      const { rank } = world;
      for (const size of [0, 24, attributes.eagerLimit + 1, largeSize(attributes)]) {
        const blocksOf = (seedOf: (rank: number) => number) =>
          Buffer.concat(range(RANKS).map((each) => pattern(size, seedOf(each))));
        const all = blocksOf((each) => each);
        const one = pattern(size, rank);
        const many = new Uint8Array(RANKS * size);

        await world.barrier();
        await world.allgather(one, { into: many });
        assertBytes(many, all, 'allgather');
        await world.gather(one, { root: 2, into: many.fill(0) });
        if (rank === 2) assertBytes(many, all, 'gather');
        await world.broadcast(one, { root: 1 });
        assertPattern(one, 1, 'broadcast');
        await world.scatter(rank === 0 ? all : null, { root: 0, into: one });
        assertPattern(one, rank, 'scatter');
        const outgoing = blocksOf((to) => rank * RANKS + to);
        const incoming = blocksOf((from) => from * RANKS + rank);
        await world.alltoall(outgoing, { into: many });
        assertBytes(many, incoming, 'alltoall');
        await checkAllreduce(world, Math.ceil(size / 8));
        const marks = new Int32Array(size).fill(1 << rank);
        await world.reduce(marks, { op: 'or', root: 1 });
        assert.ok(marks.every((mark) => mark === (rank === 1 ? 7 : 1 << rank)));
      }
    },
  },
  {
    name: 'collectives: scans, records, displacements and counts that only the root knows give the serial result',
    needs: { ranks: RANKS },
    async run({ world }) {
      for (const length of [3, 1500]) await checkAgainstSerialModel(world, length, false);
    },
  },
  {
    name: 'collectives: the Sync forms work',
    needs: { ranks: RANKS, sync: true },
    async run({ world, attributes }) {
      world.barrierSync();
      assert.equal(world.allreduceSync(world.rank + 0.5, { op: 'max' }), RANKS - 0.5);
      const data = pattern(largeSize(attributes), world.rank);
      world.broadcastSync(data, { root: 2 });
      assertPattern(data, 2);
    },
  },
  {
    name: 'collectives: a Sync form that would block the event loop is refused, and harms nothing',
    needs: {
      ranks: RANKS,
      lacks: ({ capabilities }) => (capabilities.includes('eventLoop') ? null : 'a transport on the event loop'),
    },
    async run({ world }) {
      throwsWith('WOULD_DEADLOCK', () => world.barrierSync());
      await checkAllreduce(world, 4);
    },
  },
  {
    name: 'collectives: many may be pending, on several communicators, beside the messages of the program',
    needs: { ranks: RANKS },
    async run({ world, attributes }) {
      const next = (world.rank + 1) % RANKS;
      const wildcard = world.recvMessage();
      const groups = [world, world.dup(), world.strided({ start: 0, stride: 2, size: 2 })];
      const lengths = [1, largeSize(attributes) >> 3, 100, 0, 1];
      // Ranks start on the groups in different orders: only the order within a group matters.
      if (world.rank % 2) groups.reverse();
      await Promise.all(
        groups.flatMap((group) => (group ? lengths.map((length) => checkAllreduce(group, length)) : [])),
      );
      await world.send(pattern(5, next), { to: next });
      assertBytes((await wildcard).data, pattern(5, world.rank));
    },
  },
  {
    name: 'collectives: a column is reduced in place, and the rest of its matrix is left alone',
    needs: { ranks: RANKS },
    async run({ world }) {
      const column = types.vector({ count: 1000, blockLength: 1, stride: 3, of: types.float64 });
      const matrix = new Float64Array(3000).fill(world.rank + 1);
      await world.allreduce(matrix, { op: 'product', type: column, base: 8 });
      assert.ok(matrix.every((value, index) => value === (index % 3 === 1 ? 6 : world.rank + 1)));
      await world.scan(matrix, { op: 'sum', type: column, base: 8 });
      assert.ok(matrix.every((value, index) => value === (index % 3 === 1 ? 6 : 1) * (world.rank + 1)));
    },
  },
  {
    name: 'collectives: device buffers are broadcast, reduced, scanned and gathered into',
    needs: { ranks: RANKS, accelerator: true },
    async run({ world, runtime }) {
      const host = new Int32Array(5000).fill(world.rank + 1);
      const device = runtime.allocDevice(host.byteLength);
      runtime.typerep.copy(host, device);
      await world.broadcast(device, { root: 1 });
      await world.allreduce(device, { op: 'sum', type: types.int32 });
      await world.scan(device, { op: 'sum', type: types.int32 });
      const places = [4000, 0, 2000];
      await world.allgather(Int32Array.of(-world.rank - 1), { into: device, counts: [1, 1, 1], displacements: places });
      runtime.typerep.copy(device, host);
      runtime.free(device);
      const expectedAt = (index: number) => -places.indexOf(index) - 1 || 2 * RANKS * (world.rank + 1);
      assert.ok(host.every((value, index) => value === expectedAt(index)));
    },
  },
  {
    name: 'collectives: mismatched sizes fail that communicator on every rank, and no other',
    needs: { ranks: RANKS },
    async run({ world, attributes }) {
      const doomed = world.dup();
      const data = new Uint8Array(world.rank === 1 ? 1 : 4 * largeSize(attributes));
      await rejectsWith('MISMATCH', doomed.allreduce(data, { op: 'sum' }));
      await rejectsWith('MISMATCH', doomed.barrier());
      await checkAllreduce(world, 3);
    },
  },
  {
    name: 'collectives: a timeout ends a long send to a rank that never joins in',
    needs: { ranks: RANKS },
    async run({ world, attributes, ms }) {
      const doomed = world.dup();
      const data = new Uint8Array(largeSize(attributes));
      if (world.rank === 0) await rejectsWith('TIMEOUT', doomed.allreduce(data, { op: 'sum', timeout: ms(50) }));
      if (world.rank === 1) await rejectsWith('ABORTED', doomed.allreduce(data, { op: 'sum' }));
      await world.barrier();
      await rejectsWith('ABORTED', doomed.barrier());
    },
  },
  {
    name: 'collectives: a dead member gives PEER_LOST on every survivor, and the survivors carry on',
    needs: { ranks: 4 },
    departing: [3],
    async run({ world, attributes, meet }) {
      await world.barrier();
      await meet();
      if (world.rank === 3) die();
      const pending = [world.allreduce(new Uint8Array(largeSize(attributes)), { op: 'max' }), world.barrier()];
      assert.deepEqual(await Promise.all(pending.map(outcomeOf)), ['PEER_LOST', 'PEER_LOST']);
      await checkAllreduce(world.strided({ start: 0, stride: 1, size: 3 })!, 1000);
      await meet();
    },
  },
];
