import { LIBFABRICS, NO_LIBFABRIC_HEADERS, strictLibfabric } from '../../support/libfabric';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';
import { describeFaults } from './faults';

const OFI = { transport: 'ofi,self' };

describe('without libfabric', () => {
  it('ofi is not available, and says how to install it', async () => {
    const { results } = await runJob({ size: 1, init: false }, ({ rankwire }) =>
      rankwire.init({ params: { transport: 'ofi', transport_ofi_library: '/absent/libfabric.so' } }).then(
        () => null,
        ({ code, message }) => ({ code, message }),
      ),
    );
    expect(results[0]).toEqual({
      code: 'UNAVAILABLE',
      message: expect.stringMatching(/absent.*apt install libfabric1/),
    });
  });

  it('is how a job runs that shm can serve', async () => {
    const { results } = await runJob({}, ({ world, rank, require }) => [
      world.transportTo(1 - rank).name,
      require('node:fs').readFileSync('/proc/self/maps', 'utf8').includes('libfabric'),
    ]);
    expect(results[0]).toEqual(['shm', false]);
  });
});

describeFaults(LIBFABRICS[0]);

describeIf(LIBFABRICS[0].missing)('ofi', () => {
  it('names the parameters to look at when no provider fits', async () => {
    const options = { size: 1, init: false as const, params: { ...OFI, transport_ofi_provider: 'absent' } };
    const { results } = await runJob(options, ({ rankwire }) => rankwire.init().catch(({ message }) => message));
    expect(results[0]).toMatch(/no provider absent.*transport_ofi_provider/);
  });

  it('tells ranks whose providers differ', async () => {
    const { results } = await runJob({ init: false, params: OFI }, async ({ rankwire }) => {
      const provider = process.env.RANKWIRE_RANK === '0' ? 'tcp' : 'shm';
      try {
        const { world } = await rankwire.init({ params: { transport_ofi_provider: provider } });
        return await world.send(new Uint8Array(1), { to: 1 - world.rank });
      } catch ({ code, message }) {
        return `${code} ${message}`;
      }
    });
    expect(results[0]).toMatch(/UNREACHABLE.*provider is tcp.* but shm/s);
  });

  it('warns once when a provider other than TCP is lost to a difference, and carries on by tcp', async () => {
    const options = { init: false, params: { ...OFI, transport: 'ofi,tcp,self' } };
    const { results, ranks } = await runJob(options, async ({ rankwire, rank }) => {
      const runtime = await rankwire.init({ params: { transport_ofi_provider: rank === 0 ? 'tcp' : 'shm' } });
      await runtime.world.barrier();
      const { name } = runtime.world.transportTo(1 - rank);
      await runtime.close();
      return name;
    });
    expect(results).toEqual(['tcp', 'tcp']);
    expect(ranks[0].stderr).toBe('');
    expect(ranks[1].stderr.match(/warning: it does not reach a peer: libfabric's provider is shm/g)).toHaveLength(1);
  });

  it('refuses a peer whose address is damaged, and says which part', async () => {
    const { results } = await runJob({ init: false, params: OFI }, async ({ rankwire, rank, require }) => {
      const { prototype } = require('./dist/providers/base/lifeline/acceptor').Acceptor;
      const { listen } = prototype;
      prototype.listen = function (...args) {
        return { port: listen.apply(this, args).port };
      };
      try {
        const { world } = await rankwire.init();
        return await world.send(new Uint8Array(1), { to: 1 - rank });
      } catch ({ code, message }) {
        return `${code} ${message}`;
      }
    });
    expect(results[0]).toMatch(/UNREACHABLE.*address is malformed \(no valid "lifelines"\)/);
  });

  it('does not spin while it has no descriptor to accept a peer with, and accepts once it has', async () => {
    const options = { params: OFI, wrapper: ['prlimit', '--nofile=128'] };
    const { results } = await runJob(options, async ({ runtime, world, rank, require }) => {
      const [fs, sleep] = [require('node:fs'), require('node:timers/promises').setTimeout];
      if (rank === 1) return sleep(300).then(() => world.send(new Uint8Array(1), { to: 0 }));
      const hoard = [];
      try {
        for (;;) hoard.push(fs.openSync('/dev/null'));
      } catch {
        await sleep(1200);
      }
      const wakings = runtime.stats().progress_sleeps;
      for (const fd of hoard) fs.closeSync(fd);
      await world.recvMessage({ from: 1 });
      return wakings;
    });
    expect(results[0]).toBeLessThan(200);
  });

  it('ignores packets without the ticket that it gave their sender', async () => {
    const { results } = await runJob({ params: OFI }, async ({ runtime, world, rank, require }) => {
      if (rank === 1) {
        const { prototype } = require('./dist/providers/ofi/port').Port;
        const { transmit } = prototype;
        // Each packet is preceded by a forged copy.
        prototype.transmit = function (slot, length, ...rest) {
          if (length > 48) return transmit.call(this, slot, length, ...rest);
          slot.words[1] ^= 1;
          transmit.call(this, slot, length, ...rest);
          slot.words[1] ^= 1;
          return transmit.call(this, slot, length, ...rest);
        };
        for (const value of [1, 2]) await world.send(Uint8Array.of(value), { to: 0 });
        return null;
      }
      const values = [(await world.recvMessage()).data[0], (await world.recvMessage()).data[0]];
      return { values, hasStrays: runtime.stats().transport_ofi_stray_packets > 0 };
    });
    expect(results[0]).toEqual({ values: [1, 2], hasStrays: true });
  });

  it('packs a burst of promise sends into few packets, and holds none back from a program that then computes', async () => {
    const { results } = await runJob({ params: OFI }, async ({ runtime, world, rank, assert }) => {
      const word = new Int32Array(1);
      if (rank === 1) {
        await world.send(Int32Array.of(process.pid), { to: 0 });
        for (let i = 0; i < 120; i++) assert.equal(world.recvSync(word, { tag: 0 }) && word[0], i);
        return process.exit(0);
      }
      await world.recv(word);
      await world.send(word, { to: 1, tag: 1 });
      const packets = () => runtime.stats().transport_ofi_packets_injected + runtime.stats().transport_ofi_packets_sent;
      const before = packets();
      const send = (i: number) => world.send(Int32Array.of(i), { to: 1 });
      for (let i = 0; i < 50; i++) void send(i);
      for (let i = 50; i < 60; i++) world.sendSync(Int32Array.of(i), { to: 1 });
      await Promise.all(Array.from({ length: 60 }, (_, i) => send(60 + i)));
      // Blocks, out of the library's reach, until the receiver has everything and has ended.
      for (const deadline = Date.now() + 20_000; ; Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10)) {
        assert.ok(Date.now() < deadline, 'a send was held back');
        try {
          process.kill(word[0], 0);
        } catch {
          return packets() - before;
        }
      }
    });
    expect(results[0]).toBeLessThan(25);
  });
});

describeIf(NO_LIBFABRIC_HEADERS)('ofi on the strict double', () => {
  let params;
  beforeAll(() => {
    params = { ...OFI, ...strictLibfabric('hardware'), transport_ofi_loss_timeout: '2s' };
  });

  it('finds out whose packet an error without a context stood for, and spares the other peers', async () => {
    const { results } = await runJob({ size: 3, params }, async ({ world, rank }) => {
      const receive = (from: number) =>
        world.recvMessage({ from }).then(
          ({ data }) => Buffer.from(data).toString(),
          ({ message }) => message,
        );
      if (rank > 0) {
        await receive(0);
        return receive(0);
      }
      for (const to of [1, 2]) await world.send(Buffer.from('hello'), { to });
      await world.send(Buffer.from('drop me'), { to: 1 });
      const loss = await receive(1);
      await world.send(Buffer.from('still here'), { to: 2 });
      return loss;
    });
    expect(results).toEqual([
      expect.stringMatching(/rank 1 was lost/),
      expect.stringMatching(/dropped a packet/),
      'still here',
    ]);
  });

  it("takes its attributes from the provider's answers", async () => {
    const options = { params: { ...params, transport_ofi_device_memory: 'on' } };
    const { results } = await runJob(options, ({ world, rank }) => world.transportTo(1 - rank).attributes);
    expect(results[0]).toMatchObject({
      maxFragment: 40_000 - 32,
      putLimit: 40_000,
      getLimit: 40_000,
      putLocalRegistrationThreshold: 48,
      getLocalRegistrationThreshold: 0,
      capabilities: ['put', 'get', 'device', 'atomic32', 'atomic64'],
    });
  });
});
