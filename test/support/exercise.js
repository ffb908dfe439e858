const assert = require('node:assert/strict');

/** Takes a communicator through messages, collectives and windows, in both forms. Gives the transport to the next rank. */
async function exercise(runtime, communicator) {
  const { rank, size } = communicator;
  const [to, from] = [(rank + 1) % size, (rank + size - 1) % size];
  for (const bytes of [0, 13, 70_001, 3 << 20]) {
    const sent = communicator.send(runtime.alloc(bytes).fill(rank + 1), { to });
    const { data } = bytes % 2 ? await communicator.recvMessage({ from }) : communicator.recvMessageSync({ from });
    assert(Buffer.alloc(bytes, from + 1).equals(data));
    await sent;
  }
  for (let round = 0; round < 20; round++) {
    assert.equal(communicator.allreduceSync(rank + round, { op: 'max' }), size - 1 + round);
  }
  const sums = new Float64Array(50_000).fill(rank + 1);
  await communicator.allreduce(sums, { op: 'sum' });
  assert(sums.every((sum) => sum === (size * (size + 1)) / 2));
  const window = await communicator.allocateWindow(8);
  window.putSync(Uint8Array.of(rank + 1), { to, offset: 3 });
  await window.fence();
  assert.equal(window.local[3], from + 1);
  const { name } = communicator.transportTo(to);
  await window.close();
  return name;
}

module.exports = { exercise };
