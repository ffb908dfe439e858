import { runJob } from '../../support/job';

// A death or a cancellation can end a collective on some ranks after it has succeeded on others.
it.each(['split', 'splitByHost', 'allocateWindow', 'createWindow'])(
  'a rank whose %s succeeded does not wait for one whose call failed',
  async (call) => {
    const params = { transport: 'shm,self', collectives: 'tuned' };
    await runJob({ params, input: call }, async ({ world, rank, assert, input: call }) => {
      const gate = await world.dup().allocateWindow(1);
      const [stage, nap] = [gate.viewAt(0), new Int32Array(new SharedArrayBuffer(4))];
      const blockUntil = (wanted) => {
        while (Atomics.load(stage, 0) < wanted) Atomics.wait(nap, 0, 0, 1);
      };
      const sent = () => new Promise((resolve) => setTimeout(resolve, 200));
      const parent = world.dup();
      const start = {
        split: () => parent.split({ color: 7 }),
        splitByHost: () => parent.splitByHost(),
        allocateWindow: () => parent.allocateWindow(8),
        createWindow: () => parent.createWindow(new Uint8Array(8)),
      }[call];
      await parent.barrier();

      // Rank 0 sends all that rank 1 needs, and fails its own call before it has seen rank 1's last message. A split
      // has one round of messages, and the others two.
      if (rank === 0) {
        if (call !== 'split') blockUntil(1);
        const making = start();
        await sent();
        Atomics.store(stage, 0, 2);
        blockUntil(3);
        parent.free();
        await assert.rejects(making, { code: 'CLOSED' });
      } else {
        if (call === 'split') blockUntil(2);
        const making = start();
        if (call !== 'split') {
          await sent();
          Atomics.store(stage, 0, 1);
          blockUntil(2);
        }
        const made = await making;
        Atomics.store(stage, 0, 3);
        await assert.rejects(made[call.endsWith('Window') ? 'fence' : 'barrier']({ timeout: 5000 }), {
          code: 'ABORTED',
        });
      }
      await gate.close();
    });
  },
);
