import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { standInCuda } from '../../support/devices';
import { runJob } from '../../support/job';
import { NO_LIBFABRIC_HEADERS, strictLibfabric } from '../../support/libfabric';
import { describeIf } from '../../support/requires';

const posingAs = (provider: string, params = {}) => ({
  transport: 'ofi,self',
  ...strictLibfabric('hardware'),
  transport_ofi_provider: provider,
  ...params,
});

/** Trades a message that is one long send, then idles. */
async function tradeAndIdle({ runtime, world, rank, require }) {
  const data = new Uint8Array(30_000).fill(rank + 1);
  const [, message] = await Promise.all([world.send(data, { to: 1 - rank }), world.recvMessage()]);
  await world.barrier();
  const before = runtime.stats().progress_sleeps;
  await require('node:timers/promises').setTimeout(300);
  const sleeps = runtime.stats().progress_sleeps - before;
  const { capabilities } = world.transportTo(1 - rank).attributes;
  await world.barrier();
  return { last: message.data.at(-1), sleeps, capabilities };
}

describeIf(NO_LIBFABRIC_HEADERS)('ofi on the strict double, posing as', () => {
  it('efa, passes over efa-direct, gets FI_HMEM, and sleeps on a descriptor', async () => {
    const { results } = await runJob({ params: posingAs('efa', { transport_ofi_device_memory: 'on' }) }, tradeAndIdle);
    expect(results[0]).toMatchObject({ last: 2, capabilities: expect.arrayContaining(['device']) });
    expect(results[0].sleeps).toBeLessThan(10);
  });

  it("efa, leaves the user's own setting alone", async () => {
    const env = { FI_EFA_ENABLE_SHM_TRANSFER: '1' };
    const { results } = await runJob({ size: 1, params: posingAs('efa'), env }, () => [
      process.env.FI_EFA_ENABLE_SHM_TRANSFER,
      process.env.FI_EFA_FORK_SAFE,
    ]);
    expect(results[0]).toEqual(['1', undefined]);
  });

  it.each(['opx', 'ucx'])('%s, which has no fi_trywait, sleeps between polls', async (provider) => {
    const { results } = await runJob({ params: posingAs(provider) }, tradeAndIdle);
    expect(results[0].last).toBe(2);
    expect(results[0].sleeps).toBeGreaterThan(0);
    expect(results[0].sleeps).toBeLessThan(400);
  });

  it('psm3, whose address names no host, opens by name', async () => {
    const { results } = await runJob({ params: posingAs('psm3') }, tradeAndIdle);
    expect(results[0].last).toBe(2);
  });

  it('efa on a kernel that copies no pinned pages, hides nothing that a child needs', async () => {
    const options = { params: posingAs('efa'), env: { STRICT_OLD_KERNEL: '1' } };
    const { results } = await runJob(options, async ({ runtime, world, rank, require, assert }) => {
      const koffi = require('koffi');
      const isHidden = (address: bigint) =>
        require('node:fs')
          .readFileSync('/proc/self/smaps', 'latin1')
          .split(/^(?=[\da-f]+-)/m)
          .some((mapping) => {
            const [start, end] = mapping.split(/[- ]/, 2).map((hex) => BigInt(`0x${hex}`));
            return start <= address && address < end && /VmFlags:.* dc/.test(mapping);
          });
      const buffers = [new Uint8Array(100_001), runtime.alloc(100_001)];
      for (const buffer of buffers) {
        await (rank === 0 ? world.send(buffer.fill(7), { to: 1 }) : world.recv(buffer));
        assert.equal(buffer.at(-1), 7);
      }
      const statuses = Array.from({ length: 10 }, () => require('node:child_process').spawnSync('true').status);
      return { hidden: buffers.map((buffer) => isHidden(koffi.address(buffer))), statuses };
    });
    expect(results).toEqual([0, 1].map(() => ({ hidden: [false, true], statuses: Array(10).fill(0) })));
  });
});

describeIf(NO_LIBFABRIC_HEADERS)('ofi on the strict double', () => {
  it('registers CUDA memory in its context, and warns once of a device where that fails', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'rankwire-cuda-'));
    symlinkSync(standInCuda(), join(folder, 'libcuda.so.1'));
    const input = strictLibfabric('hardware').transport_ofi_library;
    const options = { size: 1, init: false as const, input, env: { LD_LIBRARY_PATH: folder } };
    const { results } = await runJob(options, ({ require, input }) => {
      const driver = require('koffi').load('libcuda.so.1');
      driver.func('int cuInit(int)')(0);
      const part = (name: string) => require(`./dist/providers/ofi/${name}`);
      const library = part('library').loadLibfabric(input);
      const params = { provider: 'tcp', domain: null, deviceMemory: 'on' };
      const fabric = new (part('fabric').Fabric)(
        library,
        part('discovery').discover(library, params, ['127.0.0.1']),
        1,
      );
      const warnings = [];
      const registrar = new (part('registrar').OfiRegistrar)(fabric, { warn: (text) => warnings.push(text) });
      const accepts = (accelerator: string, ordinal: number) =>
        registrar.accepts({ address: 4096, length: 64, device: { accelerator, ordinal } });
      const answers = [accepts('cuda', 0), accepts('cuda', 1), accepts('cuda', 1), accepts('opencl', 0)];
      const context = new BigUint64Array(1);
      driver.func('int cuCtxGetCurrent(void *)')(context);
      const result = { answers, warnings, regions: fabric.regions.size, context: context[0] };
      fabric.close();
      return result;
    }).finally(() => rmSync(folder, { recursive: true }));
    expect(results[0]).toEqual({
      answers: [true, false, false, false],
      warnings: [expect.stringMatching(/CUDA device 1, so it is staged/)],
      regions: 0,
      context: 0n,
    });
  });
});
