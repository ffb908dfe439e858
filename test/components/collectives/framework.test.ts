import { RING_ALLREDUCE } from '../../support/examples';
import { runJob } from '../../support/job';

function choices({ world }) {
  world.barrierSync();
  const queries = [['barrier'], ['allreduce', 8], ['allreduce', 8192], ['broadcast', 2 ** 20], ['gather', 8]];
  return queries.map(([kind, bytes]) => Object.values(world.algorithmFor(kind, { bytes })).join(' '));
}

const TUNED = ['tuned dissemination', 'tuned doubling', 'tuned halving', 'tuned ring', 'tuned flat'];

it.each([
  [{}, ['shm flat', 'shm flat', 'shm sliced', 'shm chunked', 'tuned flat']],
  [{ collectives: '^shm' }, TUNED],
  [{ collectives_tuned_priority: 99, collectives_allreduce_threshold: '8k' }, TUNED.with(2, 'tuned doubling')],
  [
    {
      transport: 'tcp,self',
      collectives_tuned_allreduce_algorithm: 'halving',
      collectives_tuned_gather_algorithm: 'linear',
    },
    TUNED.with(1, 'tuned halving').with(4, 'tuned linear'),
  ],
  [{ component_packages: RING_ALLREDUCE, collectives: 'ring' }, TUNED.with(2, 'ring ring')],
])('with %j, each call goes to the highest component that offers it', async (params, expected) => {
  expect((await runJob({ params }, choices)).results).toEqual([expected, expected]);
});

it.each([{ collectives: 'tuned' }, { collectives_gather_threshold: 1 }])(
  'a rank with %j of its own is a MISMATCH',
  async (input) => {
    const { results } = await runJob({ size: 3, init: false, input }, async ({ rankwire, input }) => {
      const runtime = await rankwire.init({ params: process.env.RANKWIRE_RANK === '1' ? input : {} });
      const outcome = await runtime.world.allreduce(1, { op: 'sum' }).catch(({ code }) => code);
      for (let other = 0; other < 3; other++) await runtime.world.send(new Uint8Array(1), { to: other });
      for (let other = 0; other < 3; other++) await runtime.world.recvMessage({ from: other });
      await runtime.close();
      return outcome;
    });
    expect(results).toEqual(Array(3).fill('MISMATCH'));
  },
);

it("fails a faulty component's call on every rank, and leaves a program its own framework of that name", async () => {
  await runJob({ init: false }, async ({ rankwire: { init, defineComponent, defineFramework }, assert }) => {
    const schedule = (steps) =>
      steps.rank === 0 ? steps.send(7, {}) : steps.receive(0, { area: 2, offset: 0, length: 0 });
    const select = ({ kind }) => (kind === 'scan' ? { name: 'wrong', schedule } : null);
    const faulty = defineComponent({
      framework: 'collectives',
      name: 'faulty',
      priority: 99,
      open: () => ({ offer: () => ({ select }) }),
    });
    const runtime = await init({ components: [faulty] });
    const { world } = runtime;
    const expected = { code: world.rank === 0 ? 'COMPONENT_FAILED' : 'ABORTED', message: /names the rank 7/ };
    await assert.rejects(world.dup().scan(1, { op: 'sum' }), expected);
    assert.throws(() => world.algorithmFor('scatterv'), { code: 'INVALID_ARGUMENT', message: /one of barrier/ });
    await world.barrier();
    await runtime.close();

    const own = defineFramework({ name: 'collectives', description: 'Of the program' });
    const tuned = defineComponent({ framework: own, name: 'tuned', open: () => ({ isOwn: true }) });
    const alone = await init({ job: false, frameworks: [own], components: [tuned] });
    assert.ok(alone.registry.openBestSync(own).module.isOwn);
    assert.equal(await alone.world.allreduce(2, { op: 'sum' }), 2);
    await alone.close();
  });
});
