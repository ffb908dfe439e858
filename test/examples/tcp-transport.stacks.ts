import { describeConformance } from '../support/conformance';
import { TCP_TRANSPORT } from '../support/examples';

describeConformance({ transport: 'tcp', packages: [TCP_TRANSPORT] });
