import { range } from '../../conformance/tools';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { runWithKills } from './kills';

// TEST_SEEDS=200 makes a long run of it.
const seeds = range(Number(process.env.TEST_SEEDS ?? 3)).map((index) => index + 3);

it.each(seeds)('survivors carry on over shm, with seed %i', (seed) => runWithKills(seed, {}));

describeIf(LIBFABRICS[0].missing)('over ofi', () => {
  const params = { transport: 'self,ofi', transport_ofi_provider: 'tcp' };
  it.each(seeds)('survivors carry on, with seed %i', (seed) => runWithKills(seed, params));
});
