import { existsSync, readdirSync, rmSync } from 'node:fs';
import { ABOVE_MESSAGES, DATA_PATHS, describeConformance } from '../../support/conformance';
import { LIBFABRICS, NO_LIBFABRIC_HEADERS, strictLibfabric } from '../../support/libfabric';
import { describeIf } from '../../support/requires';

/** Older shm providers complete operations strictly in order, so one to a dead rank holds up those to the living. */
const SURVIVORS = '.*killed (under|in the middle)';
const allBut = (...starts: string[]) => new RegExp(`^(?!${starts.join('|')})`);

// The shm provider names its files after the process, and leaves those of the ranks that the suite kills.
const filesBefore = readdirSync('/dev/shm');
afterAll(() => {
  for (const file of readdirSync('/dev/shm').filter((name) => !filesBefore.includes(name))) {
    const pid = /^(\d+):\d+:\d+$/.exec(file)?.[1];
    if (pid && !existsSync(`/proc/${pid}`)) rmSync(`/dev/shm/${file}`, { force: true });
  }
});

for (const { name, library, missing } of LIBFABRICS) {
  describeIf(missing)(name, () => {
    const over = (provider: string, filter?: RegExp) => {
      const params = { transport_ofi_library: library, transport_ofi_provider: provider };
      describeConformance({ transport: 'ofi', params, filter, quick: true }, `ofi conforms over provider ${provider}`);
    };
    const isSystems = library === 'libfabric.so.1';
    over('auto', isSystems ? undefined : allBut(ABOVE_MESSAGES));
    over('shm', isSystems ? allBut(ABOVE_MESSAGES, SURVIVORS) : allBut(ABOVE_MESSAGES));
    over('tcp;ofi_rxm', DATA_PATHS);
  });
}

describeIf(NO_LIBFABRIC_HEADERS)('the strict double', () => {
  const options = { transport: 'ofi', params: strictLibfabric('plain'), filter: DATA_PATHS, quick: true };
  describeConformance(options, 'ofi conforms with its plain demands');
});
