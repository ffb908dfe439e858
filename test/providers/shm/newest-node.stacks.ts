import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { DATA_PATHS, describeConformance } from '../../support/conformance';
import { describeIf } from '../../support/requires';

const NODE = join(homedir(), '.cache/rankwire-test/node/bin/node');

describeIf(!existsSync(NODE) && `${NODE}, which .ci/run installs`)('on the newest Node.js', () => {
  // The wrapper is given this Node's path first, and drops it.
  const wrapper = ['sh', '-c', 'shift; exec "$0" "$@"', NODE];
  describeConformance({ transport: 'shm', wrapper, filter: DATA_PATHS, quick: true });
});
