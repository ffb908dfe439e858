import { existsSync, readFileSync } from 'node:fs';
import { describeConformance } from '../../support/conformance';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

const YAMA = '/proc/sys/kernel/yama/ptrace_scope';
const ptraceScope = existsSync(YAMA) ? Number(readFileSync(YAMA, 'utf8')) : 0;
const NO_CROSS_MEMORY =
  ptraceScope > (process.geteuid() === 0 ? 2 : 0) && `process_vm_readv, which ptrace_scope ${ptraceScope} refuses`;

// shm.stacks.ts runs these too, and those that need a job of their own.
describeConformance({ transport: 'shm', quick: true, filter: /^(?!loss|closing|random|devices|flow control)/ });

describeConformance(
  {
    transport: 'shm',
    params: { transport_shm_eager_limit: 100, transport_shm_max_fragment: 512, transport_shm_ring_size: 1 },
    filter: /^(delivery|cancellation|sync|waiting: a sender)(?!.*every rank)/,
    quick: true,
  },
  'shm conforms with its smallest fragments and rings',
);

describeConformance(
  {
    transport: 'shm',
    params: { transport_shm_cross_memory_minimum: 0 },
    filter: /^(delivery|cancellation|endings|misuse)(?!.*every rank)/,
    quick: true,
  },
  'shm conforms when every long message goes by cross-memory attach',
);

function longMessageTests(input) {
  it('is copied by both ranks, to the byte', async () => {
    await runJob({ input }, async ({ runtime, world, rank, input, assert }) => {
      const SIZE = (5 << 20) + 13;
      const memory = input === 'alloc' ? runtime.alloc(SIZE + 8) : new Uint8Array(SIZE + 8);
      const data = memory.subarray(3 + rank, 3 + rank + SIZE);
      for (let round = 1; world.allreduceSync(runtime.stats().transport_shm_joint_copies, { op: 'sum' }) < 3; round++) {
        const expected = Buffer.alloc(SIZE, `round ${round}, `);
        if (rank === 0) data.set(expected);
        if (rank === 0) world.sendSync(data, { to: 1 });
        else await world.recv(data);
        assert(expected.equals(data));
        assert.deepEqual([memory[2 + rank], memory[3 + rank + SIZE]], [0, 0]);
      }
    });
  });

  it('is received while its sender is stopped', async () => {
    await runJob({ input }, async ({ runtime, world, rank, input, assert, require }) => {
      const data = input === 'alloc' ? runtime.alloc(1 << 20) : new Uint8Array(1 << 20);
      const pid = await world.allreduce(rank === 0 ? process.pid : 0, { op: 'sum' });
      if (rank === 0) return Promise.all([world.send(data.fill(7), { to: 1 }), process.kill(pid, 'SIGSTOP')]);
      while (!require('node:fs').readFileSync(`/proc/${pid}/stat`, 'utf8').includes(') T '));
      await world.recv(data).finally(() => process.kill(pid, 'SIGCONT'));
      assert(data.every((byte) => byte === 7));
    });
  });
}

describeIf(NO_CROSS_MEMORY)('a long message in ordinary memory', () => longMessageTests('ordinary'));
describe('a long message in alloc memory', () => longMessageTests('alloc'));

it('never writes to the memory of a worker thread, which `terminate()` may free at any moment', async () => {
  await runJob({ size: 1 }, async ({ runtime, require, assert }) => {
    const listener = await runtime.listen({ port: 0 });
    const code = `(async () => {
      const runtime = await require(${JSON.stringify(require.resolve('rankwire'))}).init();
      const [connection, into] = [await runtime.connect({ port: ${listener.port} }), new Uint8Array(8 << 20)];
      for (let round = 0; round < 40; round++) connection.recvSync(into);
      await runtime.close();
    })()`;
    const ended = require('node:events').once(
      new (require('node:worker_threads').Worker)(code, { eval: true }),
      'exit',
    );
    const [connection, data] = [await listener.accept(), new Uint8Array(8 << 20)];
    for (let round = 0; round < 40; round++) await connection.send(data, { to: 1 });
    await ended;
    const { messaging_rdma_sends, transport_shm_joint_copies } = runtime.stats();
    assert.deepEqual([messaging_rdma_sends, transport_shm_joint_copies], [40, 0]);
  });
});

it('lets the event loop turn between messages that have queued behind a long one', async () => {
  await runJob({}, async ({ runtime, world, rank, assert, require }) => {
    const data = runtime.alloc(8 << 20);
    const parts = [data, ...Array(200).fill(data.subarray(0, 4 << 20))];
    if (rank === 0) return Promise.all(parts.map((part, tag) => world.send(part, { to: 1, tag })));
    await world.probe({ tag: parts.length - 1 });
    // Into ordinary memory, so that the sender cannot help.
    const into = new Uint8Array(data.length);
    let [settled, mostInOneTurn] = [0, 0];
    for (let left = parts.length; left > 0; left--) void world.recv(into).then(() => settled++);
    for (let before = 0; settled < parts.length; before = settled) {
      await require('node:timers/promises').setImmediate();
      mostInOneTurn = Math.max(mostInOneTurn, settled - before);
    }
    assert(mostInOneTurn <= 100, `${mostInOneTurn} messages were copied in one turn`);
  });
});
