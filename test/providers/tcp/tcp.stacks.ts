import { describeConformance } from '../../support/conformance';

describeConformance({ transport: 'tcp' });
describeConformance(
  { transport: 'tcp', env: { RANKWIRE_PORTABLE: '1' }, quick: true },
  'tcp conforms on the portable way',
);
