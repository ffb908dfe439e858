import { runJob } from '../../support/job';

it('lends alloc memory in place, warns once of a forgotten frame, and survives its sender', async () => {
  const { ranks } = await runJob({ keepGoing: true }, async ({ runtime, world, rank, assert }) => {
    const note = new Uint8Array(0);
    if (rank === 0) {
      const frame = runtime.alloc(1 << 20).fill(1);
      let hasSettled = false;
      const sent = world.send(frame, { to: 1 }).then(() => (hasSettled = true));
      await world.recv(note);
      assert.equal(hasSettled, false);
      await world.send(note, { to: 1 });
      await sent;
      void world.send(frame.fill(2), { to: 1 });
      await world.recv(note);
      return process.kill(process.pid, 'SIGKILL');
    }
    const first = world.recvMessageSync({ borrow: true });
    const stale = first.data;
    assert.throws(() => world.recvMessageSync({ borrow: true, timeout: 1100 }), { code: 'TIMEOUT' });
    await world.sendrecv(note, { to: 0, into: note });
    assert.equal(first.data.at(-1), 1);
    first.release();

    const second = await world.recvMessage({ borrow: true });
    assert.equal(second.data.buffer, stale.buffer);
    await assert.rejects(world.sendrecv(note, { to: 0, into: note }), { code: 'PEER_LOST' });
    const { messaging_borrowed_in_place: inPlace } = runtime.stats();
    const { data } = second;
    assert(data.every((byte) => byte === 2));
    await runtime.close();
    second.release();
    // The transport has unmapped its own view by now.
    return { inPlace, last: stale.at(-1) };
  });
  expect(ranks[1].result).toEqual({ inPlace: 2, last: 2 });
  expect(ranks[1].stderr.match(/warning.*/g)).toEqual([
    expect.stringContaining('1 borrowed message(s) are not released'),
  ]);
});

it('holds back the sender of frames that are never released, with one warning', async () => {
  const { ranks } = await runJob({ params: { messaging_unexpected_limit: '4m' } }, async ({ world, rank }) => {
    const frame = new Uint8Array(1 << 20);
    const countUntilTimeout = async (call) => {
      let count = 0;
      while (
        await call().then(
          () => true,
          ({ code }) => code !== 'TIMEOUT',
        )
      )
        count++;
      return count;
    };
    if (rank === 0) {
      for (let sent = 0; sent < 4; sent++) await world.send(frame, { to: 1 });
      const more = await countUntilTimeout(() => world.send(frame, { to: 1, timeout: 50 }));
      await world.barrier();
      return more;
    }
    for (let taken = 0; taken < 4; taken++) await world.recvMessage({ borrow: true });
    let more = 0;
    for (let tries = 0; tries < 2; tries++)
      more += await countUntilTimeout(() => world.recvMessage({ borrow: true, timeout: 50 }));
    await world.barrier();
    return more;
  });
  expect(ranks.map(({ result }) => result)).toEqual([0, 0]);
  expect(ranks[1].stderr.match(/warning.*/g)).toEqual([expect.stringContaining('messaging_unexpected_limit (4MiB)')]);
});
