import { describeConformance } from '../support/conformance';

describeConformance({ transport: 'shm' });
