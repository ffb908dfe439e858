import { runJob } from '../../support/job';
import { nicParams } from '../../support/nic';

const shm = { transport: 'shm,self' };

describe('accumulate', () => {
  it('loses nothing when some origins map the part and others do not', async () => {
    const params = nicParams({ neighbours: 2 }, { transport: 'nic,shm,self' });
    const { results } = await runJob({ size: 4, params }, async ({ runtime, world, rank, assert }) => {
      const ones = [new Float64Array(20_000).fill(1), new Float32Array(64).fill(1)];
      const window = await world.allocateWindow(160_256);
      const rounds = new Int32Array(1);
      for (const end = performance.now() + 150; performance.now() < end; rounds[0]++) {
        window.accumulateSync(ones[0], { op: 'sum', to: 0 });
        window.accumulateSync(ones[1], { op: 'sum', to: 0, offset: 160_000 });
      }
      await world.allreduce(rounds, { op: 'sum' });
      const { buffer } = window.local;
      const totals = new Set([...new Float64Array(buffer, 0, 20_000), ...new Float32Array(buffer, 160_000)]);
      assert.deepEqual([...totals], [rank === 0 ? rounds[0] : 0]);
      await window.close();
      return Object.keys(runtime.stats()).find((name) => /_accumulates_/.test(name) && runtime.stats()[name] > 0);
    });
    const emulated = 'transport_nic_accumulates_emulated';
    expect(results).toEqual(['onesided_accumulates_local', 'transport_shm_accumulates_mapped', emulated, emulated]);
  });

  it('lets the event loop turn during a long one, and fails it when the target dies', async () => {
    const { results } = await runJob({ params: shm, keepGoing: true }, async ({ world, rank, assert }) => {
      const data = new Float64Array(1 << 18).fill(1);
      const [mapped, emulated] = [world.allocateWindowSync(2 << 20), world.createWindowSync(data.slice())];
      if (rank === 1) return world.recvMessage().then(() => process.kill(process.pid, 'SIGKILL'));
      const long = mapped.accumulate(data, { op: 'sum', to: 1 }).then(() => 'done');
      assert.equal(await Promise.race([long, new Promise((resolve) => setImmediate(resolve, 'turned'))]), 'turned');
      await long;
      await world.send(new Uint8Array(0), { to: 1 });
      const outcomes = [emulated, mapped].map(async (window) => {
        for (;;) await window.accumulate(data, { op: 'sum', to: 1 });
      });
      return Promise.all(outcomes.map((outcome) => outcome.catch(({ code }) => code)));
    });
    expect(results[0]).toEqual(['PEER_LOST', 'PEER_LOST']);
  });
});

describe('a view', () => {
  it('is exactly the part, stays safe once its owner has died, and is cut off by close', async () => {
    const { results } = await runJob({ params: shm, keepGoing: true }, async ({ runtime, world, rank, assert }) => {
      const memory = runtime.alloc(100).fill(rank + 1);
      const [short, readOnly, ordinary, empty] = [
        world.createWindowSync(memory.subarray(8, 24)),
        world.allocateWindowSync(8, { readOnly: true }),
        world.createWindowSync(new Uint8Array(8)),
        world.allocateWindowSync(0),
      ];
      const peer = 1 - rank;
      for (const window of [readOnly, ordinary, empty]) assert.equal(window.viewAt(peer), null);
      const view = short.viewAt(peer);
      assert.equal(short.viewAt(peer), view);
      assert.deepEqual(new Uint8Array(view.buffer), new Uint8Array(16).fill(peer + 1));
      short.closeSync();
      view.fill(9);
      const lasting = world.allocateWindowSync(1 << 20);
      assert(memory.every((byte) => byte === rank + 1));

      const last = lasting.viewAt(peer).fill(7);
      world.barrierSync();
      if (rank === 1) process.kill(process.pid, 'SIGKILL');
      await assert.rejects(world.recvMessage(), { code: 'PEER_LOST' });
      assert.throws(() => lasting.viewAt(1), { code: 'PEER_LOST' });
      const afterDeath = last.at(-1);
      await runtime.close();
      return [afterDeath, last.at(-1)];
    });
    expect(results[0]).toEqual([7, 0]);
  });

  it('gives its addresses back once it is collected', async () => {
    await runJob({ params: shm, nodeArgs: ['--expose-gc'] }, async ({ world, rank, assert, require }) => {
      const addressOfNewView = async () => {
        const window = await world.allocateWindow(4096);
        const address = require('koffi').address(window.viewAt(1 - rank));
        await window.close();
        return address;
      };
      const addresses = new Set();
      for (let round = 0; round < 12; round++) {
        addresses.add(await addressOfNewView());
        globalThis.gc();
        await new Promise((resolve) => setTimeout(resolve, 1));
      }
      assert(addresses.size < 6, `${addresses.size} addresses`);
    });
  });
});
