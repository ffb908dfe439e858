import { join } from 'node:path';
import { describeConformance } from '../support/conformance';
import { runJob } from '../support/job';

const packages = ['tcp-transport', 'slru-mrcache'].map((name) =>
  join(__dirname, `../../dist/test/released/${name}/src/index.js`),
);

describeConformance({ transport: 'tcp', packages, filter: /^delivery: sizes/ }, 'the released tcp transport');

it('uses the released packages, and the released cache keeps its contract', async () => {
  const params = { component_packages: packages, transport: 'tcp,self', mrcache: 'slru' };
  const { results } = await runJob({ params }, async ({ runtime, world, rank, require }) => {
    const { module } = runtime.registry.catalogueOf({ name: 'mrcache' }).find('slru');
    await require('rankwire/conformance').checkMrCache(module);
    const { name, mrcache } = world.transportTo(1 - rank);
    return [name, mrcache, await world.allreduce(rank + 1, { op: 'sum' })];
  });
  expect(results).toEqual([0, 1].map(() => ['tcp', 'slru', 3]));
});
