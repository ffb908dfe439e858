import { runJob } from '../../support/job';

const KINDS = ['broadcast', 'reduce', 'allreduce', 'gather', 'scatter', 'allgather', 'alltoall'];
const thresholds = (value) => Object.fromEntries(KINDS.map((kind) => [`collectives_${kind}_threshold`, value]));

it('reduces plain values, untyped memory and overlapping buffers, without generating code', async () => {
  const nodeArgs = ['--disallow-code-generation-from-strings'];
  await runJob({ size: 3, nodeArgs }, async ({ world, rank, assert, rankwire: { types } }) => {
    assert.equal(await world.allreduce(rank + 1.5, { op: 'max' }), 3.5);
    assert.equal(world.allreduceSync(2n ** 60n + BigInt(rank), { op: 'sum' }), 3n * 2n ** 60n + 3n);
    assert.equal(world.allreduceSync(2 ** (40 + rank), { op: 'or' }), 7 * 2 ** 40);
    assert.equal(await world.reduce(rank + 2, { op: 'product', root: 1 }), rank === 1 ? 24 : undefined);
    assert.equal(world.reduceSync(rank + 2, { op: 'min', root: 2 }), rank === 2 ? 2 : undefined);

    const misaligned = new DataView(new ArrayBuffer(801), 1);
    misaligned.setFloat64(792, rank, true);
    await world.allreduce(misaligned, { op: 'sum', type: types.float64 });
    assert.equal(misaligned.getFloat64(792, true), 3);

    const shifting = new Int32Array(5001).map((_, index) => index);
    await world.allreduce(shifting.subarray(0, 5000), { op: 'sum', into: shifting.subarray(1) });
    assert.ok(shifting.subarray(1).every((value, index) => value === 3 * index));

    const transposed = Int32Array.of(rank, 10 + rank, 20 + rank);
    await world.alltoall(transposed, { into: transposed });
    assert.deepEqual([...transposed], [10 * rank, 10 * rank + 1, 10 * rank + 2]);

    const column = types.vector({ count: 2, blockLength: 1, stride: 3, of: types.int32 });
    const intoType = types.resized({ of: column, lowerBound: 0, extent: 4 });
    const matrix = new Int32Array(6);
    await world.allgather(Int32Array.of(rank, 10 + rank), { into: matrix, intoType, intoCount: 3 });
    assert.deepEqual([...matrix], [0, 1, 2, 10, 11, 12]);

    const chained = Float64Array.of(1);
    await Promise.all(Array.from({ length: 30 }, () => world.allreduce(chained, { op: 'sum' })));
    assert.equal(chained[0], 3 ** 30);
  });
});

it.each([{}, { collectives_gather_threshold: 64, collectives_scatter_threshold: 64 }])(
  'with %j, repeats calls on blocks with new arrays, more sizes than it keeps, and counts that change',
  async (params) => {
    await runJob({ size: 3, params }, async ({ world, rank, assert }) => {
      const { size } = world;
      const series = (length, first) => Int32Array.from({ length }, (_, index) => first + index);
      for (let step = 0; step < 900; step++) {
        const [length, root] = [1 + (step % (step < 300 ? 5 : 400)), step % size];
        const [all, own] = [series(size * length, step), series(length, step + rank * length)];
        const block = new Int32Array(length);
        await world.scatter(rank === root ? all : null, { root, into: block });
        assert.deepEqual(block, own);

        const gathered = new Int32Array(all.length + 1);
        world.gatherSync(block, { root, into: gathered });
        assert.deepEqual(gathered, rank === root ? Int32Array.of(...all, 0) : new Int32Array(all.length + 1));
        assert.deepEqual(block, own);

        world.reduceScatterSync(all, { op: 'sum', into: block });
        assert.deepEqual(
          block,
          own.map((value) => size * value),
        );

        const counts = [0, 1, 2].map((of) => (of + step) % size);
        const joined = new Int32Array(3);
        world.allgatherSync(new Int32Array(counts[rank]).fill(rank), { into: joined, counts });
        assert.deepEqual(
          [...joined],
          counts.flatMap((count, of) => Array(count).fill(of)),
        );
      }
    });
  },
);

it('names a bad argument, and stays usable', async () => {
  await runJob({ size: 2 }, async ({ world, rank, assert, rankwire: { types } }) => {
    const [two, four] = [new Int32Array(2), new Int32Array(4)];
    const mixed = types.struct({
      fields: [types.int32, types.float32].map((of, index) => ({ of, offset: 4 * index })),
    });
    const cases = [
      ['root', 'broadcast', two],
      ['root', 'gather', two, { root: 2, into: four }],
      ['options', 'broadcast', two, 0],
      ['data', 'broadcast', [1], { root: 0 }],
      ['timeout', 'barrier', { timeout: -1 }],
      ['op', 'allreduce', two, {}],
      ['op', 'reduce', new Float32Array(1), { op: 'xor', root: 0 }],
      ['type', 'allreduce', two.buffer, { op: 'sum' }],
      ['type', 'allreduce', two, { op: 'sum', type: mixed }],
      ['base', 'allreduce', two, { op: 'sum', base: 1 }],
      ['into', 'allreduce', four, { op: 'sum', into: two }],
      ['into', 'allreduce', two, { op: 'sum', into: new Float32Array(2) }],
      ['data', 'allreduce', 1, { op: 'sum', into: two }],
      ['data', 'allreduce', 1.5, { op: 'or' }],
      ['data', 'allreduce', 2n ** 63n, { op: 'sum' }],
      ['into', 'allgather', two, {}],
      ['into', 'allgather', two, { into: two }],
      ['intoType', 'allgather', two, { into: four, intoType: 'int32' }],
      ['counts', 'allgather', two, { into: four, counts: [2] }],
      ['counts[1]', 'allgather', two, { into: four, counts: [2, -2] }],
      ['data', 'allgather', two, { into: four, counts: [1, 3] }],
      ['into', 'scatter', four, { root: 0 }],
      ['data', 'scatter', two, { root: rank, into: two }],
      ['into', 'gather', two, { root: rank }],
      ['into', 'gather', two, { root: rank, into: two }],
      ['data', 'alltoall', new Int32Array(3), { into: new Int32Array(3) }],
      ['intoCounts', 'alltoall', two, { into: two, counts: [1, 1] }],
      ['intoCounts', 'alltoall', two, { into: four, counts: [1, 1], intoCounts: [2, 2] }],
      ['op', 'scan', two, { op: 'least' }],
      ['data', 'allreduce', new Int32Array(3), { op: 'minloc' }],
      ['data', 'exscan', 1, { op: 'maxloc' }],
      ['recordLength', 'allreduce', two, { op: (left) => left, recordLength: 1025 }],
      ['op', 'allreduce', two, { op: 'sum', recordLength: 2 }],
      ['data', 'allreduce', four, { op: (left) => left, recordLength: 3 }],
      ['into', 'reduceScatter', two, { op: 'sum' }],
      ['data', 'reduceScatter', new Int32Array(3), { op: 'sum', into: two }],
      ['data', 'reduceScatter', two, { op: 'sum', into: two, counts: [2, 2] }],
      ['counts', 'reduceScatter', four, { op: 'minloc', into: four, counts: [1, 3] }],
      ['displacements', 'allgather', two, { into: four, displacements: [2, 0] }],
      ['displacements', 'allgather', two, { into: four, counts: [2, 2], displacements: [1, 0] }],
      ['displacements[0]', 'allgather', two, { into: four, counts: [2, 2], displacements: [-1, 2] }],
      ['into', 'allgather', two, { into: four, counts: [2, 2], displacements: [3, 0] }],
      ['color', 'split', {}],
      ['key', 'split', { color: 0, key: 0.5 }],
    ];
    for (const [argument, name, ...args] of cases) {
      const named = ({ code, message }) => code === 'INVALID_ARGUMENT' && message.startsWith(`\`${argument}\``);
      await assert.rejects(world[name](...args), named, `${name}: ${argument}`);
      assert.throws(() => world[`${name}Sync`](...args), named, `${name}Sync: ${argument}`);
    }
    assert.equal(await world.allreduce(1, { op: 'sum' }), 2);
  });
});

it("refuses a Sync call inside a reduction's function, and lets it start a promise call", async () => {
  await runJob({}, async ({ world, rank, assert }) => {
    const [into, receives] = [new Uint8Array(1), []];
    const op = (left, right) => {
      assert.throws(() => world.recvSync(into), { code: 'WOULD_DEADLOCK' });
      assert.throws(() => world.probeSync(), { code: 'WOULD_DEADLOCK' });
      receives.push(world.recv(into));
      return left + right;
    };
    assert.equal(world.allreduceSync(rank + 1, { op }), 3);
    await Promise.all([world.send(Uint8Array.of(7), { to: 1 - rank }), ...receives]);
    assert.equal(into[0], 7);
  });
});

it.each(['shm', 'tuned'])(
  'ends on every rank when one rank disagrees, gives up or throws, on %s',
  async (collectives) => {
    const params = { ...thresholds('1k'), collectives };
    await runJob({ size: 5, params }, async ({ world, rank, assert }) => {
      const outcome = (promise) =>
        promise.then(
          () => 'ok',
          ({ code }) => code,
        );
      const ints = (length) => new Int32Array(length);
      // A rank may finish before the failure reaches it, but then its next collective fails.
      const expectFailure = async (code, call) => {
        const group = world.dup();
        await group.barrier();
        assert.ok(['ok', code].includes(await outcome(call(group))), `${call}`);
        assert.equal(await outcome(group.barrier()), code, `${call}`);
        await world.barrier();
        group.free();
      };

      for (const odd of [0, 3, 4]) {
        for (const lengths of [
          [2, 3],
          [2, 50_000],
          [50_000, 2],
          [50_000, 50_001],
        ]) {
          const length = lengths[Number(rank === odd)];
          await expectFailure('MISMATCH', (group) => group.broadcast(ints(length), { root: 0 }));
          await expectFailure('MISMATCH', (group) => group.reduce(ints(length), { op: 'sum', root: 0 }));
          await expectFailure('MISMATCH', (group) => group.allreduce(ints(length), { op: 'sum' }));
          await expectFailure('MISMATCH', (group) => group.gather(ints(length), { into: ints(5 * length), root: 0 }));
          await expectFailure('MISMATCH', (group) => group.scatter(ints(5 * length), { into: ints(length), root: 0 }));
          await expectFailure('MISMATCH', (group) => group.allgather(ints(length), { into: ints(5 * length) }));
          await expectFailure('MISMATCH', (group) => group.alltoall(ints(5 * length), { into: ints(5 * length) }));
        }
      }
      await expectFailure('MISMATCH', (group) => group.allreduce(1, { op: rank === 2 ? 'min' : 'max' }));
      await expectFailure('MISMATCH', (group) =>
        group.allreduce(rank === 2 ? new Float32Array(1) : ints(1), { op: 'min' }),
      );
      // These wait for each other, with no message between them.
      await expectFailure('MISMATCH', (group) =>
        rank === 2 ? group.scatter(null, { into: ints(1), root: 0 }) : group.barrier(),
      );
      await expectFailure('MISMATCH', (group) => group.broadcast(ints(1), { root: (rank + 1) % 5 }));
      const intoCounts = [rank === 2 ? 2 : 1, 1, 1, 1, 1];
      await expectFailure('MISMATCH', (group) =>
        group.alltoall(ints(5), { into: ints(4 + intoCounts[0]), counts: [1, 1, 1, 1, 1], intoCounts }),
      );

      const op = (a, b) => (rank === 2 ? assert.fail('no') : a + b);
      assert.equal(
        await outcome(world.dup().allreduce(ints(50_000), { op })),
        rank === 2 ? 'INVALID_ARGUMENT' : 'ABORTED',
      );

      // Giving up a queued collective spares the one before it.
      const group = world.dup();
      const controller = new AbortController();
      const pending = [group.allreduce(ints(50_000), { op: 'sum' }), group.barrier({ signal: controller.signal })];
      if (rank === 1) controller.abort();
      assert.deepEqual(await Promise.all(pending.map(outcome)), ['ok', 'ABORTED']);

      const taken = ints(50_000);
      const detached = outcome(world.dup().allreduce(taken, { op: 'sum' }));
      if (rank === 0) structuredClone(taken.buffer, { transfer: [taken.buffer] });
      assert.match(await detached, rank === 0 ? /INVALID_ARGUMENT/ : /ABORTED|TRANSFER_FAILED/);

      const late = world.dup();
      await late.barrier();
      if (rank === 0) assert.throws(() => late.barrierSync({ timeout: 10 }), { code: 'TIMEOUT', message: /barrier/ });
      await world.barrier();
      assert.throws(() => late.barrierSync(), { code: 'ABORTED' });
    });
  },
);

it('gives PEER_LOST to Sync callers that never talk to the dead rank, while the others stay alive', async () => {
  const { results } = await runJob({ size: 7, keepGoing: true }, ({ world, rank }) => {
    world.barrierSync();
    if (rank === 6) {
      for (let from = 0; from < 6; from++) world.recvMessageSync({ from });
      process.kill(process.pid, 'SIGKILL');
    }
    world.sendSync(new Uint8Array(1), { to: 6 });
    try {
      return world.allreduceSync(new Float64Array(100_000), { op: 'sum' });
    } catch ({ code }) {
      return [code, world.strided({ start: 0, stride: 1, size: 6 }).allreduceSync(1, { op: 'sum' })];
    }
  });
  expect(results.slice(0, 6)).toEqual(Array(6).fill(['PEER_LOST', 6]));
});

it("is held up neither by the program's full queue nor by another communicator's collectives", async () => {
  await runJob({ params: { messaging_unexpected_limit: '1k' } }, async ({ world, rank, assert }) => {
    const [other, times] = [world.dup(), (call) => Promise.all(Array.from({ length: 50 }, call))];
    const data = new Uint8Array(100);
    const traffic = () =>
      Promise.all([
        times(() => (rank === 0 ? world.send(data, { to: 1 }) : world.recv(data))),
        times(() => other.broadcast(data, { root: 0 })),
      ]);
    const early = rank === 0 && traffic();
    assert.equal(await world.allreduce(1, { op: 'sum' }), 2);
    await (early || traffic());
  });
});

it('gives the right answer when a call is repeated, exactly or with any one thing changed', async () => {
  await runJob({ size: 4 }, async ({ world, rank, assert }) => {
    const memory = new ArrayBuffer(8, { maxByteLength: 16 });
    const [data, into, other] = [new Int32Array(memory), new Int32Array(2), new Int32Array(2)];
    const after = (name, options, result) => {
      data.fill(rank + 1);
      for (const array of [into, other]) array.fill(0);
      world[name](data, options);
      return [...result];
    };
    for (const [name, options, result, expected] of [
      ['allreduceSync', { op: 'max', into }, into, [4, 4]],
      ['allreduceSync', { op: 'sum', into: other }, other, [10, 10]],
      ['allreduceSync', { op: 'sum' }, data, [10, 10]],
      ['allreduceSync', { op: 'sum', into, count: 1 }, into, [10, 0]],
      ['reduceSync', { op: 'sum', into, root: 1 }, into, rank === 1 ? [10, 10] : [0, 0]],
    ]) {
      for (let time = 0; time < 3; time++) {
        assert.deepEqual(after('allreduceSync', { op: 'sum', into }, into), [10, 10]);
        assert.deepEqual(after(name, options, result), expected);
      }
    }
    after('allreduceSync', { op: 'sum' }, data);
    memory.resize(16);
    assert.deepEqual(after('allreduceSync', { op: 'sum' }, data), [10, 10, 10, 10]);

    world.allreduceSync(other, { op: 'sum', into });
    structuredClone(into.buffer, { transfer: [into.buffer] });
    assert.throws(() => world.allreduceSync(other, { op: 'sum', into }), { message: /^`into`/ });

    for (let time = 0; time < 3; time++) {
      const pending = [1, 2, 3n, 4n].map((value) => world.allreduce(value, { op: 'sum' }));
      assert.equal(world.allreduceSync(5, { op: 'sum' }), 20);
      await Promise.all([world.barrier(), world.barrier()]);
      assert.deepEqual(await Promise.all(pending), [4, 8, 12n, 16n]);
    }
  });
});

test('a signal that fired just before a collective fails it on every rank', async () => {
  await runJob({ size: 3 }, async ({ world, rank, assert }) => {
    const options = { signal: rank === 1 ? AbortSignal.abort() : undefined, timeout: 20_000 };
    for (const call of [
      (group) => group.barrier(options),
      (group) => group.allreduce(1, { op: 'sum', ...options }),
      (group) => group.split({ color: 0, ...options }),
      (group) => group.allocateWindow(8, options),
    ]) {
      const group = world.dup();
      const earlier = group.allreduce(1, { op: 'sum' });
      await assert.rejects(call(group), { code: 'ABORTED' });
      assert.equal(await earlier, 3);
      await assert.rejects(group.barrier(), { code: 'ABORTED' });
    }
    await world.barrier();
  });
});

test("a reduction's bare count means the elements of `data` in `into` too", async () => {
  await runJob({}, ({ world, assert }) => {
    const into = new ArrayBuffer(24);
    world.allreduceSync(Float64Array.of(1, 2, 3), { op: 'sum', into, count: 2 });
    assert.deepEqual([...new Float64Array(into)], [2, 4, 0]);
  });
});

describe('the copies within a long collective', () => {
  it('let the event loop turn, and leave the right bytes', async () => {
    await runJob({ size: 1 }, async ({ world, rankwire: { types }, assert, require }) => {
      const COUNT = 8 << 20;
      const type = types.vector({ count: COUNT, blockLength: 1, stride: 2, of: types.int32 });
      const [spread, flat] = [new Int32Array(2 * COUNT), Int32Array.from({ length: COUNT }, (_, index) => index)];
      const into = new Int32Array(COUNT);
      // Alone, a rank waits for nobody, so only its own copies can make the call outlast a turn.
      for (const call of [
        () => world.allgather(flat, { into: spread, intoType: type, intoCount: 1 }),
        () => world.allreduce(spread, { op: 'sum', type, count: 1 }),
        () => world.gather(spread, { type, count: 1, into, root: 0 }),
        () => world.alltoall(into, { into }),
      ]) {
        let [turns, isDone] = [0, false];
        const done = call().finally(() => (isDone = true));
        for (; !isDone; turns++) await require('node:timers/promises').setImmediate();
        await done;
        assert(turns > 2, `${call} took ${turns} turns`);
      }
      assert(Buffer.from(into.buffer).equals(Buffer.from(flat.buffer)));
    });
  });

  it('keep their order among the transfers, in both forms', async () => {
    await runJob({ size: 3 }, async ({ world, rank, assert }) => {
      const BLOCK = (2 << 20) + 5;
      const blocks = (valueOf) => Buffer.concat([0, 1, 2].map((other) => Buffer.alloc(BLOCK, valueOf(other))));
      const data = blocks((to) => `${rank} to ${to},`);
      await world.alltoall(data, { into: data });
      assert(data.equals(blocks((from) => `${from} to ${rank},`)));
      world.allgatherSync(data.subarray(0, BLOCK), { into: data });
      assert(data.equals(blocks((from) => `0 to ${from},`)));
    });
  });

  it('stop when the call is aborted, or its buffer goes', async () => {
    await runJob({ size: 1 }, async ({ runtime, world, assert, require }) => {
      const [data, into] = [runtime.alloc(64 << 20).fill(1), new Uint8Array(64 << 20)];
      const aborter = new AbortController();
      const aborted = world.dup().allgather(data, { into, signal: aborter.signal });
      aborter.abort();
      await assert.rejects(aborted, { code: 'ABORTED' });
      into.fill(0);
      await require('node:timers/promises').setTimeout(20);
      assert(!into.includes(1));

      const robbed = world.allgather(data, { into });
      structuredClone(into.buffer, { transfer: [into.buffer] });
      await assert.rejects(robbed, { code: 'INVALID_ARGUMENT' });
    });
  });
});
