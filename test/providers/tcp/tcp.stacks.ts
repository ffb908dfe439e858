import { describeConformance } from '../../support/conformance';

describeConformance({ transport: 'tcp' });

const filter = /^(delivery|sync|waiting|windows|closing|loss: what had|loss: a rank is killed in)/;
describeConformance(
  { transport: 'tcp', env: { RANKWIRE_PORTABLE: '1' }, filter, quick: true },
  'the portable way conforms',
);
