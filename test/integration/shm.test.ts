import { describeConformance } from '../support/conformance';
import { runJob } from '../support/job';

describeConformance({ transport: 'shm' });

describeConformance(
  {
    transport: 'shm',
    params: { transport_shm_eager_limit: 100, transport_shm_max_fragment: 512, transport_shm_ring_size: 1 },
    filter: /^(delivery|cancellation|sync|waiting: a sender)(?!.*every rank)/,
    quick: true,
  },
  'shm conforms with its smallest fragments and rings',
);

it('carries a message of more than 2 GiB to its last byte', async () => {
  const { results } = await runJob({ timeout: 110_000 }, async ({ world }) => {
    const data = new Uint8Array(2 ** 31 + 100);
    const marks = [0, 2 ** 30 + 1, 2 ** 31 - 1, 2 ** 31, data.length - 1];
    if (world.rank === 0) {
      marks.forEach((at, index) => (data[at] = index + 1));
      return world.send(data, { to: 1 });
    }
    const { bytes } = await world.recv(data);
    return { bytes, marks: marks.map((at) => data[at]) };
  });
  expect(results[1]).toEqual({ bytes: 2 ** 31 + 100, marks: [1, 2, 3, 4, 5] });
});
