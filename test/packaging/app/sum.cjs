// Sums long arrays, and prints which collectives component did it.
require('rankwire')
  .init()
  .then(async (runtime) => {
    const { world } = runtime;
    const data = new Float64Array(10_000).fill(world.rank + 1);
    await world.allreduce(data, { op: 'sum' });
    const { component } = world.algorithmFor('allreduce', { bytes: data.byteLength });
    console.log(`${[...new Set(data)]} by ${component}`);
    await runtime.close();
  });
