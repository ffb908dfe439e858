import { readFileSync } from 'node:fs';
import { runJob } from '../../support/job';

it('levels off under a million unreceived messages, and says why the last one does not come', async () => {
  const { ranks } = await runJob({ nodeArgs: ['--expose-gc'] }, async ({ runtime, world, rank, assert }) => {
    const COUNT = 1e6;
    const data = new Uint32Array(256);
    const used = () => (globalThis.gc(), process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers);
    const before = used();
    if (rank === 0) {
      for (; data[0] < COUNT; data[0]++) await world.send(data, { to: 1, tag: data[0] === COUNT - 1 ? 1 : 0 });
      return assert(used() - before < 16 * 2 ** 20);
    }
    while (runtime.stats().messaging_unexpected_bytes < 32 * 2 ** 20) {
      await assert.rejects(world.recv(data, { tag: 1, timeout: 100 }), { code: 'TIMEOUT' });
    }
    await assert.rejects(world.recv(data, { tag: 1, timeout: 300 }), { code: 'TIMEOUT' });
    assert(runtime.stats().messaging_unexpected_bytes < 32 * 2 ** 20 + 2048);
    assert(used() - before < 48 * 2 ** 20);
    for (let index = 0; index < COUNT; index++) {
      world.recvSync(data);
      if (data[0] !== index) assert.fail(`message ${data[0]} came in place of ${index}`);
    }
  });
  expect(ranks[1].stderr.match(/messaging_unexpected_limit/g)).toHaveLength(1);
});

// Processor time is compared with itself, so a busy machine does not matter. Quadratic cost would give 100 times.
it.each([
  ['short messages', 'receives', 4, 100_000],
  ['short messages', 'sends', 4, 100_000],
  ['long messages', 'receives', 20_000, 40_000],
  ['long messages', 'sends', 20_000, 40_000],
])('matches %s in any order at linear cost, with the %s posted first', async (_, first, size, most) => {
  const { results } = await runJob(
    { size: 1, input: { first, size, most }, params: { transport: 'shm' } },
    async ({ runtime, rankwire, input: { first, size, most }, assert }) => {
      const other = await rankwire.init({ job: false });
      const listener = await runtime.listen({ port: 0 });
      const [receiver, sender] = await Promise.all([listener.accept(), other.connect({ port: listener.port })]);
      const [data, into] = [new Uint8Array(size), new Uint8Array(size)];
      const costOf = async (count) => {
        const start = process.cpuUsage();
        const tags = Array.from({ length: count }, (_, index) => index);
        const scattered = tags.map((index) => (index * 7919) % count);
        const send = () => tags.map((tag) => sender.send(data, { to: 0, tag }));
        const early = first === 'sends' && send();
        if (early) await receiver.probe({ tag: count - 1 });
        const receives = scattered.map((tag) => receiver.recv(into, { tag, from: tag % 2 ? 1 : rankwire.ANY_SOURCE }));
        await Promise.all(early || send());
        (await Promise.all(receives)).forEach(({ tag }, index) => assert.equal(tag, scattered[index]));
        return process.cpuUsage(start).user;
      };
      const ratio = (await costOf(most)) / (await costOf(most / 10));
      await other.close();
      return ratio;
    },
  );
  expect(results[0]).toBeLessThan(40);
});

it('finishes an all-to-all and 1,000 barriers with 32 ranks on two cores', async () => {
  const allowed = /Cpus_allowed_list:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1];
  const wrapper = ['taskset', '--cpu-list', `${allowed},${Number(allowed) + 1}`];
  const { results } = await runJob({ size: 32, wrapper, timeout: 110_000 }, async ({ world, rank, assert }) => {
    const start = process.cpuUsage();
    const into = new Int32Array(32);
    await world.alltoall(
      new Int32Array(32).map((_, to) => 32 * rank + to),
      { into },
    );
    assert.deepEqual(
      into,
      new Int32Array(32).map((_, from) => 32 * from + rank),
    );
    for (let round = 0; round < 500; round++) await world.barrier();
    for (let round = 0; round < 500; round++) world.barrierSync();
    const { user, system } = process.cpuUsage(start);
    return (user + system) / 1e6;
  });
  // Ranks that spun through their time slices would take minutes.
  expect(results.reduce((sum, seconds) => sum + seconds)).toBeLessThan(60);
});
