import { readFileSync } from 'node:fs';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

const alone = { size: 1, init: { job: false } };

describe('small buffers', () => {
  it('can be 200,000, live or dropped, in few mappings', async () => {
    await runJob(alone, async ({ runtime, assert, require }) => {
      const live = Array.from({ length: 200_000 }, (_, index) => runtime.alloc(64).fill(index));
      for (let count = 0; count < 200_000; count++) assert.equal(runtime.alloc(64)[63]++, 0);
      assert(live.every((bytes, index) => bytes[0] === (index & 255) && bytes[63] === bytes[0]));
      const maps = require('node:fs').readFileSync('/proc/self/maps', 'latin1');
      assert(maps.match(/rankwire-heap/g).length < 100);
    });
  });
});

const mapLimit = Number(readFileSync('/proc/sys/vm/max_map_count', 'latin1'));

describeIf(mapLimit > 2 ** 17 && 'a vm.max_map_count that a test can reach')('near the limit on mappings', () => {
  it('alloc refuses while the process still has room, and works again after a free', async () => {
    await runJob({ ...alone, input: mapLimit }, async ({ runtime, input: limit, assert, require }) => {
      const live = [];
      const fill = () => {
        for (;;) live.push(runtime.alloc(65537));
      };
      assert.throws(fill, { code: 'RESOURCE_EXHAUSTED', message: /max_map_count|memory is used up/ });
      assert(require('node:fs').readFileSync('/proc/self/maps', 'latin1').split('\n').length < 0.9 * limit);
      for (const bytes of live.splice(-100)) runtime.free(bytes);
      assert.equal(runtime.alloc(65537).length, 65537);
    });
  });
});
