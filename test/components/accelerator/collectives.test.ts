import { cudaParams, NO_COMPILER } from '../../support/devices';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';
import { compareWithHost } from './collectives';

describeIf(NO_COMPILER)('a long allreduce of device buffers, on the stand-in driver', () => {
  it("gives the host's result without touching host memory", async () => {
    const input = { bytes: 2 ** 18, only: '^allreduce(Sync| of|$)' };
    const { results } = await runJob({ params: cudaParams(), input }, compareWithHost);
    expect(results.flatMap(Object.values)).toEqual(Array(6).fill({ hostBytes: 0, launches: 1 }));
  });
});
