import { NIC, nicParams } from '../../support/nic';
import { describeConformance } from '../../support/conformance';

const nic = { transport: 'nic', packages: [NIC], quick: true };

describeConformance(
  {
    ...nic,
    params: nicParams(
      { put_alignment: 8, get_alignment: 64, put_limit: 10_000, get_limit: '8k', capabilities: 'put,get,atomic64' },
      { mrcache: 'array', rma_bounce_depth: 1 },
    ),
    filter: '^windows: (?!four)',
  },
  'a NIC with coarse alignment and small limits conforms',
);
