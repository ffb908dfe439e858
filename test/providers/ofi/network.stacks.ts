import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { runJob } from '../../support/job';
import { LIBFABRICS } from '../../support/libfabric';
import { describeIf } from '../../support/requires';
import { missingNamespaces } from '../../support/two-hosts';

for (const { name, library, missing } of LIBFABRICS) {
  describeIf(missing || missingNamespaces())(`ofi on ${name}, in a network of its own`, () => {
    it('reports a cut link, and leaves the buffer alone when the link comes back', async () => {
      const holder = spawn('unshare', ['--net', 'sh', '-c', 'ip link set lo up; echo; exec cat']);
      await once(holder.stdout, 'data');
      const options = {
        wrapper: ['nsenter', '--target', String(holder.pid), '--net'],
        params: { transport: 'ofi,self', transport_ofi_library: library, transport_ofi_loss_timeout: '2s' },
      };
      const { results } = await runJob(options, async ({ world, rank, require }) => {
        const sleep = require('node:timers/promises').setTimeout;
        const setLink = (state: string) => require('node:child_process').execSync(`ip link set lo ${state}`);
        const data = new Uint8Array(32 << 20);
        if (rank === 1) {
          const outcome = await world.send(data.fill(1), { to: 0 }).catch(({ code }) => code);
          await sleep(2000);
          return { outcome };
        }
        await world.probe();
        const receiving = world.recv(data).catch(({ code }) => code);
        while (data[0] === 0) world.peek();
        setLink('down');
        const outcome = await receiving;
        data.fill(0);
        setLink('up');
        await sleep(2000);
        return { outcome, isTouched: data.includes(1) };
      }).finally(() => holder.stdin.end());
      expect(results).toEqual([{ outcome: 'PEER_LOST', isTouched: false }, { outcome: 'PEER_LOST' }]);
    });
  });
}
