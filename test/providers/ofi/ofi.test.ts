import { DATA_PATHS, describeConformance } from '../../support/conformance';
import { LIBFABRICS, NO_LIBFABRIC_HEADERS, strictLibfabric } from '../../support/libfabric';
import { describeIf } from '../../support/requires';

describeIf(LIBFABRICS[0].missing)(LIBFABRICS[0].name, () => {
  describeConformance({ transport: 'ofi', filter: DATA_PATHS, quick: true });
});

describeIf(NO_LIBFABRIC_HEADERS)('the strict double', () => {
  const options = { transport: 'ofi', params: strictLibfabric('hardware'), filter: DATA_PATHS, quick: true };
  describeConformance(options, 'ofi conforms with its hardware demands');
});
