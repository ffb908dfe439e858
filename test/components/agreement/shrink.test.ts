import { runJob } from '../../support/job';
import { runWithKills } from './kills';

it('lets the survivors of seeded kills carry on', () => runWithKills(1, {}));

it('keeps everyone when nobody has died, outlasts a timeout, and leaves the old communicator working', async () => {
  await runJob({ size: 3 }, async ({ world, rank, assert }) => {
    await assert.rejects(world.shrink({ timeout: -1 }), { code: 'INVALID_ARGUMENT' });
    if (rank === 0) await assert.rejects(world.shrink({ signal: AbortSignal.abort() }), { code: 'ABORTED' });
    if (rank < 2) assert.throws(() => world.shrinkSync({ timeout: 5 }), { code: 'TIMEOUT' });
    await world.barrier();
    const [first, second] = await Promise.all([world.shrink(), world.shrink()]);
    assert.deepEqual([first.rank, first.size, second.rank, second.size], [rank, 3, rank, 3]);
    const alike = [world, first, second];
    for (const [index, group] of alike.entries()) await group.send(Uint8Array.of(index), { to: (rank + 1) % 3 });
    for (const [index, group] of [...alike.entries()].reverse())
      assert.equal((await group.recvMessage()).data[0], index);
    assert.equal(world.subgroup([rank]).shrinkSync().size, 1);
    await world.barrier();
  });
});

it('fetches the ranks that wait in a collective for the only one that has noticed a death', async () => {
  const { results } = await runJob({ size: 4, keepGoing: true }, async ({ world, rank, assert }) => {
    const reversed = world.subgroup([3, 2, 1, 0]);
    await reversed.barrier();
    if (rank === 0) process.kill(process.pid, 'SIGKILL');
    if (rank === 3) await assert.rejects(world.recvMessage({ from: 0 }), { code: 'PEER_LOST' });
    else await assert.rejects(reversed.broadcast(new Uint8Array(1), { root: 0 }), { code: 'PEER_LOST' });
    // The survivors need not have made the same children.
    if (rank === 1) reversed.dup();
    const survivors = reversed.shrinkSync();
    return [survivors.rank, survivors.dup().allreduceSync(rank, { op: 'sum' })].join();
  });
  expect(results).toEqual([undefined, '2,6', '1,6', '0,6']);
});
