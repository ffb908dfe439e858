import { runJob } from '../../support/job';

it('makes grids and subgroups without sending, nests them, and refuses bad arguments', async () => {
  await runJob({ size: 6 }, async ({ runtime, world, rank, rankwire: { NO_RANK }, assert }) => {
    const membersOf = (group) => {
      const members = new Int32Array(group.size);
      group.allgatherSync(Int32Array.of(rank), { into: members });
      return [...members];
    };
    const grid = world.cartesian({ dims: [0, 1, 0], periodic: [true, true, false] });
    const [x, , z] = grid.coords;
    const plane = grid.sub([true, true, false]);
    const ends = plane.subgroup([2, 0]);
    let copy = grid.dup();
    // Deeper than the call stack, should a copy ask its parent for each member.
    for (let depth = 0; depth < 12_000; depth++) copy = copy.dup();
    assert.equal(runtime.stats().peers_connected, 0);

    assert.deepEqual([copy.dims, copy.periodic, copy.coordsOf(5)], [[3, 1, 2], grid.periodic, [2, 0, 1]]);
    assert.deepEqual(grid.shift(0), { from: (rank + 4) % 6, to: (rank + 2) % 6 });
    assert.deepEqual(grid.shift(0, -4), { from: (rank + 2) % 6, to: (rank + 4) % 6 });
    assert.deepEqual(grid.shift(1, 1), { from: rank, to: rank });
    assert.deepEqual(grid.shift(2, 1), z ? { from: rank - 1, to: NO_RANK } : { from: NO_RANK, to: rank + 1 });
    assert.equal(grid.rankAt([x + 3, 9, z]), rank);
    assert.deepEqual(membersOf(plane), [z, z + 2, z + 4]);
    assert.deepEqual(membersOf(plane.sub([false, true])), [rank]);
    if (x === 1) assert.equal(ends, null);
    else assert.deepEqual(membersOf(ends), [z + 4, z]);
    assert.equal(world.subgroup([]), null);
    assert.deepEqual(membersOf(plane.splitByHostSync()), [z, z + 2, z + 4]);

    const alike = [world, grid, copy, grid.sub([true, true, true]), world.subgroup(Int32Array.of(0, 1, 2, 3, 4, 5))];
    for (const [index, group] of alike.entries()) group.sendSync(Uint8Array.of(index), { to: (rank + 1) % 6 });
    for (const [index, group] of [...alike.entries()].reverse()) assert.equal(group.recvMessageSync().data[0], index);

    const refuses = (argument, call) =>
      assert.throws(call, ({ code, message }) => code === 'INVALID_ARGUMENT' && message.startsWith(argument));
    refuses('`dimension`', () => grid.shift(3, 1));
    refuses('`displacement`', () => grid.shift(0, 0.5));
    refuses('`coords`', () => grid.rankAt([0, 0]));
    refuses('`rank`', () => grid.coordsOf(6));
    refuses('`keep`', () => grid.sub([true]));
    refuses('`ranks[1]`', () => world.subgroup([0, 6]));
    refuses('`ranks`', () => world.subgroup([1, 1]));
    refuses('`ranks`', () => world.subgroup(undefined));
  });
});

it('makes nothing from a freed communicator, whose windows work on until they close and then leave nothing', async () => {
  await runJob({}, async ({ world, rank, assert }) => {
    const keptNames = () => [...world['namespace']['states'].values()].reduce((sum, { size }) => sum + size, 0);
    const cycle = async () => {
      const grid = world.cartesian({ dims: [0] });
      const window = await grid.allocateWindow(8);
      grid.free();
      await window.accumulate(Float64Array.of(1), { op: 'sum', to: 1 - rank });
      await window.fence();
      assert.equal(new Float64Array(window.local.buffer)[0], 1);
      await window.close();
      await world.barrier();
      return grid;
    };
    const freed = await cycle();
    const before = keptNames();
    for (let round = 0; round < 30; round++) await cycle();
    assert(keptNames() < before + 10);

    for (const call of [
      () => freed.dup(),
      () => freed.sub([true]),
      () => freed.subgroup([0, 1]),
      () => freed.strided({ start: 0, size: 2 }),
      () => freed.split({ color: 0 }),
      () => freed.splitByHost(),
      () => freed.shrink(),
      () => freed.allocateWindow(8),
    ]) {
      await assert.rejects(async () => call(), { code: 'CLOSED' });
    }
  });
});
