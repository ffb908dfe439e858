import { describeConformance } from '../support/conformance';
import { LIBFABRICS, NO_LIBFABRIC_HEADERS, strictLibfabric } from '../support/libfabric';
import { describeIf } from '../support/requires';

const DATA_PATHS = /^(delivery|matching|window|one-sided|atomic)/;

for (const { name, library, missing } of LIBFABRICS) {
  describeIf(missing)(name, () => {
    const over = (provider: string, filter?: RegExp) => {
      const params = { transport_ofi_library: library, transport_ofi_provider: provider };
      describeConformance({ transport: 'ofi', params, filter, quick: true }, `ofi conforms over provider ${provider}`);
    };
    over('auto');
    over('shm');
    over('tcp;ofi_rxm', DATA_PATHS);
  });
}

describeIf(NO_LIBFABRIC_HEADERS)('the strict double', () => {
  for (const demands of ['hardware', 'plain'] as const) {
    const options = { transport: 'ofi', params: strictLibfabric(demands), filter: DATA_PATHS, quick: true };
    describeConformance(options, `ofi conforms with its ${demands} demands`);
  }
});
