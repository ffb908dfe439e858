/**
 * A job's body. It makes each call on host memory and then with some ranks' data on the device, and compares the
 * results. It returns, for each call with all data on the device, what it added to the counters.
 */
export async function compareWithHost({ runtime, world, rank, rankwire: { types }, assert, input: { bytes, only } }) {
  const { size } = world;
  const sum = { op: 'sum', type: types.float32 };
  const everyOther = types.vector({ count: bytes / 4, blockLength: 1, stride: 2, of: types.float32 });
  const block = (data, start = 0) => data.subarray(start, start + bytes);
  const calls = {
    allreduce: (data, into) => world.allreduce(data, { ...sum, into }),
    'allreduceSync in place': (data) => world.allreduceSync(data, { ...sum, op: 'max' }),
    'allreduce, misaligned': (data, into) =>
      world.allreduce(block(data, 1), { ...sum, op: 'min', into: block(into, 2) }),
    'allreduce, overlapping': (data) => world.allreduce(block(data), { ...sum, into: block(data, 400) }),
    'allreduce, into more room': (data, into) => world.allreduce(block(data), { ...sum, into }),
    'allreduce, strided': (data) => world.allreduce(data, { op: 'sum', type: everyOther }),
    'allreduce of bytes': (data) =>
      world.allreduceSync(data, { op: 'xor', ...(data.accelerator && { type: types.uint8 }) }),
    reduce: (data, into) => world.reduce(data, { ...sum, into, root: 1 }),
    scan: (data, into) => world.scan(data, { ...sum, into }),
    exscan: (data) => world.exscan(data, sum),
    reduceScatter: (data, into) => world.reduceScatter(data, { ...sum, into: block(into) }),
    broadcast: (data) => world.broadcast(data, { root: 1 }),
    'broadcastSync from rank 0': (data) => world.broadcastSync(data, { root: 0 }),
    allgather: (data, into) => world.allgather(block(data), { into }),
    alltoall: (data, into) => world.alltoall(data, { into }),
  };
  // Whole numbers, whose sum is the same in any order.
  const operandOf = (seed) =>
    new Uint8Array(new Float32Array((size * bytes) / 4).map((_, i) => (i * (rank + seed)) % 1021).buffer);
  const operands = [operandOf(1), operandOf(7)];
  const onDevice = operands.map(({ length }) => runtime.allocDevice(length));
  const costs = {};
  for (const [name, call] of Object.entries(calls).filter(([name]) => name.match(only ?? ''))) {
    const expected = operands.map((data) => data.slice());
    await call(...expected);
    for (const holders of ['all', 'rank 1', 'the others']) {
      const isHolder = holders === 'all' || (holders === 'rank 1') === (rank === 1);
      const buffers = isHolder ? onDevice : operands.map((data) => data.slice());
      operands.forEach((data, i) => runtime.typerep.copy(data, buffers[i]));
      const before = runtime.stats();
      await call(...buffers);
      const growthOf = (counter) => runtime.stats()[counter] - before[counter];
      costs[name] ??= {
        hostBytes: growthOf('typerep_device_host_bytes'),
        launches: growthOf('typerep_kernel_launches'),
      };
      buffers.forEach((buffer, i) => {
        const actual = Buffer.alloc(size * bytes);
        runtime.typerep.copy(buffer, actual);
        assert.ok(actual.equals(expected[i]), `${name}, on the device at ${holders}`);
      });
    }
  }
  return costs;
}
