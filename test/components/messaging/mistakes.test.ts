import { runJob } from '../../support/job';

it('warns once of each unknown option, with the likely right one, even in a loop that began well', async () => {
  const { ranks } = await runJob({ size: 1 }, async ({ world }) => {
    const data = new Uint8Array(1);
    for (let round = 0; round < 1000; round++) {
      world.sendSync(data, round < 500 ? { to: 0, timeout: 1000 } : ({ to: 0, tags: 1 } as never));
      await world.recv(data, { source: 0 } as never);
    }
    await world.sendrecv(data, { to: 0, into: data, recvtag: 0 } as never);
    world.batch([{ recv: data, to: 0 } as never]);
    world.peek({ 'colour\n': 1 } as never);
  });
  expect(ranks[0].stderr.trim().split('\n')).toEqual(
    [
      "recv ignores the unknown option 'source'; did you mean 'from'?",
      "send ignores the unknown option 'tags'; did you mean 'tag'?",
      "sendrecv ignores the unknown option 'recvtag'; did you mean 'intoTag'?",
      "a batch's recv ignores the unknown option 'to'; did you mean 'from'?",
      "peek ignores the unknown option 'colour\\n'; it takes from, tag, timeout, signal",
    ].map((warning) => `[rankwire] warning: ${warning}`),
  );
});

it("shows the program's call in the stack of an error, whenever that arose", async () => {
  const { results } = await runJob({}, async ({ world, rank }) => {
    const [long, short] = [new Uint8Array(8), new Uint8Array(4)];
    const stacks = [];
    async function programsCall(call) {
      try {
        await call();
      } catch (error) {
        stacks.push(`${error.code} ${error.stack}`);
      }
    }
    if (rank === 0) {
      for (let round = 0; round < 3; round++) await world.sendrecv(long, { to: 1, into: short });
      await programsCall(() => world.broadcast(long, { root: 0 }));
      return void (await world.recv(short));
    }
    await programsCall(() => Promise.all([world.recv(short), world.send(short, { to: 0 })]));
    await world.probe();
    await programsCall(() => world.sendrecv(short, { to: 0, into: short }));
    await programsCall(() => world.sendrecvSync(short, { to: 0, into: short }));
    await programsCall(() => world.broadcast(short, { root: 0 }));
    const value = programsCall(() => world.recvValue({ from: 1 }));
    await Promise.all([value, world.send(short, { to: 1 })]);
    await programsCall(() => world.sendrecv(short, { to: 0, into: short }));
    await programsCall(() => world.recv(short));
    return stacks;
  });
  expect(results[1]).toEqual(
    ['TRUNCATED', 'TRUNCATED', 'TRUNCATED', 'MISMATCH', 'MISMATCH', 'PEER_LOST', 'PEER_LOST'].map((code) =>
      expect.stringMatching(new RegExp(`^${code} RankwireError: [^]*at (async )?programsCall`)),
    ),
  );
});

it('says how late a timed-out send is and why, and lets a receiver take 64 KiB while its sender computes', async () => {
  await runJob({}, async ({ runtime, world, rank, assert, require }) => {
    const { existsSync, writeFileSync } = require('node:fs');
    const marker = (name) => `${process.argv[2]}/${name}`;
    const computeUntil = (name) => {
      while (!existsSync(marker(name))) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
    };
    const sizes = [20_000, 1 << 16, (1 << 16) + 1];
    await world.barrier();
    if (rank === 1) {
      writeFileSync(marker('busy'), '');
      computeUntil('overdue');
      for (const size of sizes) assert.equal((await world.recvMessage({ tag: 1 })).data.length, size);
      return writeFileSync(marker('taken'), '');
    }
    computeUntil('busy');
    const late = world.send(new Uint8Array(1 << 20), { to: 1, timeout: 5 });
    setTimeout(() => setTimeout(() => writeFileSync(marker('overdue'), ''), 60), 10);
    const { code, message } = await late.catch((error) => error);
    assert.equal(code, 'TIMEOUT');
    assert(
      Number(/timed out after 5 ms, and ended (\d+) ms later: only rank 1 could say/.exec(message)?.[1]) >= 50,
      message,
    );
    // The last is in shared memory, which needs no permission to read another process's.
    const sends = sizes.map((size) =>
      world.send(size > 1 << 16 ? runtime.alloc(size) : new Uint8Array(size), { to: 1, tag: 1 }),
    );
    computeUntil('taken');
    await Promise.all(sends);
  });
});
