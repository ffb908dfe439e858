import { runJob } from '../../support/job';

it('gives a wildcard what a rank has sent to itself, though no other rank remains, and only then PEER_LOST', async () => {
  const params = { messaging_unexpected_limit: '4k' };
  const { results } = await runJob({ params }, async ({ world, rank, assert }) => {
    if (rank === 1) return;
    await assert.rejects(world.recv(new Uint8Array(1), { from: 1 }), { code: 'PEER_LOST' });
    // Short ones, a long one, and some that have to wait for credit.
    const sizes = [8, 1 << 20, 3000, 3000, 3000, 5];
    const sends = sizes.map((size) => world.send(new Uint8Array(size), { to: 0 }));
    const receives = [...sizes, 0].map((size) => world.recv(new Uint8Array(size)));
    const outcomes = await Promise.all(
      receives.map((each) =>
        each.then(
          ({ bytes }) => bytes,
          ({ code }) => code,
        ),
      ),
    );
    await Promise.all(sends);
    world.sendSync(new Uint8Array(2), { to: 0 });
    outcomes.push(world.recvSync(new Uint8Array(2)).bytes);
    assert.throws(() => world.recvSync(new Uint8Array(2)), { code: 'PEER_LOST' });
    return outcomes;
  });
  expect(results[0]).toEqual([8, 1 << 20, 3000, 3000, 3000, 5, 'PEER_LOST', 2]);
});
