import { existsSync } from 'node:fs';
import { runJob } from '../../support/job';

(existsSync('/dev/infiniband') ? describe.skip : describe)('verbs without a device', () => {
  it('is not available, and says why without loading its library', async () => {
    const { results } = await runJob({ size: 1, init: false }, async ({ rankwire, require }) => {
      const refusal = await rankwire.init({ params: { transport: 'verbs,self' } }).catch((error) => error);
      // Before `inspect`, which opens libfabric, and that links libibverbs.
      const libraries = require('node:fs')
        .readFileSync('/proc/self/maps', 'utf8')
        .match(/lib(ibverbs|ugni)/g);
      const report = (await rankwire.inspect()).components.find(({ name }) => name === 'verbs');
      return { report, refusal: [refusal.code, refusal.message], libraries };
    });
    expect(results[0].report).toMatchObject({ available: false, reason: expect.stringMatching(/no RDMA device/) });
    expect(results[0].refusal).toEqual(['UNAVAILABLE', expect.stringMatching(/verbs.*no RDMA device/)]);
    expect(results[0].libraries).toBeNull();
  });
});
