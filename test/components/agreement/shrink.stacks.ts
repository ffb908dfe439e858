import { range } from '../../conformance/tools';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { runWithKills } from './kills';

// TEST_SEEDS=200 makes a long run of it.
const seeds = range(Number(process.env.TEST_SEEDS ?? 2)).map((index) => index + 2);

describe.each(['shm', 'tcp'])('over %s', (name) => {
  it.each(seeds)('survivors carry on, with seed %i', (seed) => runWithKills(seed, { transport: `self,${name}` }));
});

describeIf(LIBFABRICS[0].missing)('over ofi', () => {
  const params = { transport: 'self,ofi', transport_ofi_provider: 'tcp' };
  it.each(seeds)('survivors carry on, with seed %i', (seed) => runWithKills(seed, params));
});
