import assert from 'node:assert/strict';
import type { Communicator } from '../../../index';
import type { Scenario } from '../scenario';
import { die, outcomeOf, range, rejectsWith, throwsWith } from '../tools';

/** The world's ranks that make up a communicator, in its order. */
async function membersOf(group: Communicator, world: Communicator): Promise<number[]> {
  const members = new Int32Array(group.size);
  await group.allgather(Int32Array.of(world.rank), { into: members });
  assert.equal(members[group.rank], world.rank);
  return [...members];
}

export const COMMUNICATORS: readonly Scenario[] = [
  {
    name: 'communicators: a grid finds its neighbours, its rows and its columns',
    needs: { ranks: 4 },
    async run({ world }) {
      const grid = world.cartesian({ dims: [0, 0], periodic: [true, false] });
      const [row, column] = [world.rank >> 1, world.rank & 1];
      assert.deepEqual(grid.dims, [2, 2]);
      assert.deepEqual(grid.coords, [row, column]);
      for (const [dimension, expected] of [world.rank ^ 2, column === 0 ? -1 : world.rank - 1].entries()) {
        const { from, to } = grid.shift(dimension, 1);
        const neighbour = Int32Array.of(-1);
        await Promise.all([grid.send(Int32Array.of(world.rank), { to }), grid.recv(neighbour, { from })]);
        assert.equal(neighbour[0], expected);
      }
      assert.deepEqual(await membersOf(grid.sub([false, true]), world), [2 * row, 2 * row + 1]);
      assert.deepEqual(await membersOf(grid.sub([true, false]), world), [column, column + 2]);
      throwsWith('INVALID_ARGUMENT', () => world.cartesian({ dims: [3, 0] }));
    },
  },
  {
    name: 'communicators: a subgroup needs only its members, and has messages of its own',
    needs: { ranks: 3 },
    async run({ world }) {
      throwsWith('INVALID_ARGUMENT', () => world.subgroup([0, 0]));
      if (world.rank === 1) return assert.equal(world.subgroup([2, 0]), null);
      const [first, second] = [world.subgroup([2, 0])!, world.subgroup([2, 0])!];
      assert.deepEqual(await membersOf(first, world), [2, 0]);
      await first.send(Uint8Array.of(1), { to: 1 - first.rank });
      await second.send(Uint8Array.of(2), { to: 1 - second.rank });
      assert.deepEqual([(await second.recvMessage()).data[0], (await first.recvMessage()).data[0]], [2, 1]);
    },
  },
  {
    name: 'communicators: ranks on one host stay together in splitByHost, whatever the transport',
    needs: { ranks: 3 },
    async run({ world }) {
      assert.deepEqual(await membersOf(await world.splitByHost(), world), range(3));
    },
  },
  {
    name: 'communicators: survivors agree in shrink, though rank 0 dies within it and only one has noticed a death',
    needs: { ranks: 4 },
    departing: [0, 2],
    async run({ world, meet, sleep }) {
      await world.barrier();
      await meet();
      if (world.rank === 2) die();
      if (world.rank === 3) await rejectsWith('PEER_LOST', world.recvMessage({ from: 2 }));
      // Rank 1 comes late, so that rank 0 cannot finish.
      if (world.rank === 1) await rejectsWith('PEER_LOST', world.recvMessage({ from: 0 }));
      if (world.rank === 0) await Promise.race([outcomeOf(world.shrink()), sleep(30)]).then(die);
      const survivors = await world.shrink();
      assert.deepEqual(await membersOf(survivors, world), [1, 3]);
      await meet();
    },
  },
];
