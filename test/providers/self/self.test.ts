import { describeConformance } from '../../support/conformance';

describeConformance({ transport: 'self' });
