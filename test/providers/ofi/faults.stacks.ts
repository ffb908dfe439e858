import { LIBFABRICS } from '../../support/libfabric';
import { describeFaults } from './faults';

describeFaults(LIBFABRICS[1]);
