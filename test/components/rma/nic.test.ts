import { NIC } from '../../support/nic';
import { describeConformance } from '../../support/conformance';

const nic = { transport: 'nic', packages: [NIC], quick: true };

describeConformance({ ...nic, filter: '^(delivery|windows|registration):' }, 'a strict NIC conforms');
