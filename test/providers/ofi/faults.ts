import { existsSync } from 'node:fs';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';

const OFI = { transport: 'ofi,self' };

/** What must hold on every version of libfabric. */
export function describeFaults({ name, library, missing }) {
  describeIf(missing)(`ofi on ${name}`, () => {
    const params = { ...OFI, transport_ofi_library: library };

    it('leaves signal listeners and WebAssembly traps working', async () => {
      const init = { params: { ...params, transport_ofi_provider: 'shm' } };
      const { results } = await runJob({ size: 1, init: false, input: init }, async ({ rankwire, input, assert }) => {
        const heard = ['SIGTERM', 'SIGINT'].map((signal) => new Promise((resolve) => process.once(signal, resolve)));
        const runtime = await rankwire.init(input);
        const alive = setInterval(() => {}, 1000);
        process.kill(process.pid, 'SIGTERM');
        process.kill(process.pid, 'SIGINT');
        const signals = await Promise.all(heard);
        clearInterval(alive);
        // (memory 0) (func (export "f") (drop (i32.load (i32.const 0))))
        const code = '0061736d01000000010401600000030201000503010000070501016600000a0a01080041002802001a0b';
        const { instance } = await WebAssembly.instantiate(Buffer.from(code, 'hex'));
        assert.throws(instance.exports.f as () => void, /out of bounds/);
        await runtime.close();
        return signals;
      });
      expect(results[0]).toEqual(['SIGTERM', 'SIGINT']);
    });

    it("leaves none of the shm provider's files when a program ends without closing", async () => {
      const options = { size: 1, close: false, params: { ...params, transport_ofi_provider: 'shm' } };
      const { results } = await runJob(options, ({ require }) =>
        require('node:fs')
          .readdirSync('/dev/shm')
          .filter((file) => file.startsWith(`${process.pid}:`)),
      );
      expect(results[0].map((file) => existsSync(`/dev/shm/${file}`))).toEqual([false]);
    });

    it('listens on loopback only, and gives back every descriptor', async () => {
      const { results } = await runJob({ params, init: false }, async ({ rankwire, require }) => {
        const { addressOfSocket } = require('./dist/providers/base/lifeline');
        const sockets = () =>
          require('node:fs')
            .readdirSync('/proc/self/fd')
            .flatMap((fd) => addressOfSocket(Number(fd), 'local')?.host ?? []);
        const runtime = await rankwire.init();
        const { world } = runtime;
        await Promise.all([world.send(new Uint8Array(1), { to: 1 - world.rank }), world.recvMessage()]);
        const hosts = [...new Set(sockets())];
        await runtime.close();
        return { hosts, left: sockets() };
      });
      expect(results[0]).toEqual({ hosts: ['127.0.0.1'], left: [] });
    });

    it('stops sending to a receiver that makes no progress, whatever messaging allows', async () => {
      const options = { params: { ...params, messaging_unexpected_limit: '1g' } };
      const { results } = await runJob(options, async ({ world, rank, require }) => {
        const [count, data] = [2000, new Uint8Array(8192)];
        if (rank === 1) {
          await world.send(Int32Array.of(process.pid), { to: 0 });
          for (let i = 0; i < count; i++) await world.recv(data, { from: 0 });
          return 0;
        }
        const pid = new Int32Array(1);
        await world.recv(pid);
        process.kill(pid[0], 'SIGSTOP');
        let settled = 0;
        const sends = Array.from({ length: count }, () => world.send(data, { to: 1 }).then(() => settled++));
        await require('node:timers/promises').setTimeout(300);
        const accepted = settled * data.length;
        process.kill(pid[0], 'SIGCONT');
        await Promise.all(sends);
        return accepted;
      });
      expect(results[0]).toBeLessThanOrEqual(2 ** 21);
    });

    it('loses a peer that died before the provider connected', async () => {
      const { results } = await runJob({ params, keepGoing: true }, async ({ world, rank }) => {
        if (rank === 1) process.kill(process.pid, 'SIGKILL');
        return world.send(new Uint8Array(8), { to: 1 }).catch(({ code }) => code);
      });
      expect(results[0]).toBe('PEER_LOST');
    });
  });
}
