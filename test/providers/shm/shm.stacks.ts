import { describeConformance } from '../../support/conformance';
import { runJob } from '../../support/job';

describeConformance({ transport: 'shm' }, 'shm conforms at full length');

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
