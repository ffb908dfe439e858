import { readFileSync } from 'node:fs';
import { describeConformance } from '../../support/conformance';
import { RING_ALLREDUCE } from '../../support/examples';
import { runJob } from '../../support/job';

// The transport's own run of the suite has had the other scenarios on shm.
describeConformance({ transport: 'shm', collectives: 'shm', filter: /serves|1 to 9/ }, 'collectives shm conforms');
describeConformance({ transport: 'shm', collectives: 'tuned' }, 'collectives tuned conforms');
describeConformance(
  { transport: 'shm', collectives: 'ring', packages: [RING_ALLREDUCE], quick: true, filter: /serves|1 to 9/ },
  'the example ring conforms',
);

/** The rows of the manual's tables of costs: component, collective, algorithm, and then two formulas. */
const COSTS = readFileSync(`${__dirname}/../../../docs/collective-algorithms.md`, 'utf8')
  .split(/^### /m)
  .flatMap((section) => {
    const component = section.match(/^\w+/)?.[0];
    return [...section.matchAll(/^\| `(\w+)` \| `(\w+)` \|(?: [^|`]+ \|)? `([^`]+)` \| `([^`]+)` \|/gm)].map((row) => [
      component,
      ...row.slice(1),
    ]);
  });

function costsByCounters({ runtime, world, input: rows }) {
  const shm = ['collectives_shm_rounds', 'collectives_shm_bytes_written'];
  const tuned = ['collectives_messages_sent', 'collectives_bytes_sent'];
  return [4, 8, 32].flatMap((n) => {
    const group = world.strided({ start: 0, size: n });
    group?.barrierSync();
    return rows.map(([component, kind, algorithm]) => {
      if (group === null) return null;
      const takesBlocks = /gather|scatter|alltoall/.test(kind);
      const candidates = takesBlocks ? [32, 8192, 2 ** 17] : [128, 2 ** 20];
      const d = candidates.find((bytes) => group.algorithmFor(kind, { bytes }).algorithm === algorithm);
      // The size of the group chooses between a flat gather or scatter and a tree.
      if (d === undefined && /^(gather|scatter)$/.test(kind) && (algorithm === 'flat') === n > 16) return null;
      const data = new Uint8Array(/^(scatter|alltoall)/.test(kind) ? n * d : d);
      const into = new Uint8Array(/gather|alltoall/.test(kind) ? n * d : d);
      const options = {
        ...(kind !== 'broadcast' && { into }),
        ...(/^(broadcast|reduce|gather|scatter)$/.test(kind) && { root: 0 }),
        ...(/reduce|scan/.test(kind) && { op: 'sum' }),
      };
      const before = runtime.stats();
      if (kind === 'barrier') group.barrierSync();
      else group[`${kind}Sync`](data, options);
      const after = runtime.stats();
      const counts = Float64Array.from(component === 'shm' ? shm : tuned, (name) => after[name] - before[name]);
      group.allreduceSync(counts, { op: 'max' });
      return { n, d, counts: [...counts] };
    });
  });
}

it.each([
  ['tuned', 20],
  ['shm', 11],
])("the manual's costs of %s are what the counters show, on up to 32 ranks", async (collectives, rowCount) => {
  const input = COSTS.filter(([component]) => component === collectives);
  expect(input).toHaveLength(rowCount);
  const { results } = await runJob({ size: 32, params: { collectives }, input, timeout: 110_000 }, costsByCounters);
  results[0].forEach((result, index) => {
    if (result === null) return;
    const { n, d, counts } = result;
    const [, kind, algorithm, ...formulas] = input[index % input.length];
    const valueOf = (formula) =>
      new Function('n', 'L', 'd', 'K', 'ceil', `return ${formula}`)(n, Math.log2(n), d, 1024, Math.ceil);
    expect([n, kind, algorithm, counts]).toEqual([n, kind, algorithm, formulas.map(valueOf)]);
  });
});

it('70,000 communicators that are never freed each make a collective', async () => {
  await runJob({ timeout: 110_000 }, ({ runtime, world, assert }) => {
    for (let made = 0; made < 70_000; made++) assert.equal(world.dup().allreduceSync(1, { op: 'sum' }), 2);
    assert.ok(runtime.stats().collectives_shm_segments <= 32);
  });
});
