import { runJob } from '../../support/job';

const alone = { size: 1, init: false } as const;

it('init fails, saying why, when it would leave a runtime that cannot work', async () => {
  await runJob(alone, async ({ rankwire: { init, defineComponent }, assert }) => {
    await assert.rejects(init({ job: false, params: { mrcache: '^tree,array,none' } }), {
      code: 'UNAVAILABLE',
      message: /no mrcache component can run here/,
    });
    const open = () => ({ rank: 3, size: 2, singleHost: true, put() {}, fence() {}, get: () => '' });
    await assert.rejects(
      init({ components: [defineComponent({ framework: 'bootstrap', name: 'odd', priority: 99, open })] }),
      {
        code: 'INVALID_COMPONENT',
        message: /rank 3 in a job of size 2/,
      },
    );
  });
});

it('init warns of a parameter that is given as an option', async () => {
  const { ranks } = await runJob(alone, async ({ rankwire }) => (await rankwire.init({ transport: 'shm' })).close());
  expect(ranks[0].stderr).toMatch(/`transport` is unknown; parameters go in `params`/);
});

it('an unknown accelerator is a wrong argument, not a wrong parameter', async () => {
  await runJob({ size: 1 }, ({ runtime, assert }) => {
    assert.throws(() => runtime.allocDevice(8, { accelerator: 'cdua' }), {
      code: 'INVALID_ARGUMENT',
      message: /did you mean cuda/,
    });
  });
});

it('console.log shows the public members of an object, and never a token', async () => {
  const { results } = await runJob({ size: 1 }, async ({ runtime, world, require }) => {
    const listener = await runtime.listen({ port: 0, token: 'sesame' });
    const connection = await runtime.connect({ port: listener.port, token: 'sesame' });
    const objects = [runtime, listener, connection, await world.allocateWindow(2)];
    return objects.map((object) => require('node:util').inspect(object, { depth: 9 }));
  });
  expect(results[0]).toEqual([
    'Runtime { world: Communicator { rank: 0, size: 1 } }',
    expect.stringMatching(/^Listener { port: \d+ }$/),
    'Connection { rank: 1, peer: 0 }',
    'Window { local: Uint8Array(2) [ 0, 0 ] }',
  ]);
});
