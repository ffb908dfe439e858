import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runJob } from '../../support/job';
import { missingCommand } from '../../support/launchers';
import { describeIf } from '../../support/requires';

const SMALL_SHM = ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs -o size=1m none /dev/shm && exec "$@"', 'sh'];
const NO_PRIVILEGES = ['setpriv', '--no-new-privs', '--bounding-set=-all', '--inh-caps=-all'];
const notRoot = spawnSync(SMALL_SHM[0], [...SMALL_SHM.slice(1), 'true']).status !== 0 && 'mount namespaces need root';

/** Passes 4 MiB round a ring: streamed, from shared memory, and through a window. */
async function passRound({ runtime, world, rank, assert }) {
  const SIZE = 4 << 20;
  const [to, from] = [(rank + 1) % world.size, (rank + world.size - 1) % world.size];
  const expected = Buffer.alloc(SIZE, from + 1);
  for (const data of [new Uint8Array(SIZE), runtime.alloc(SIZE)]) {
    const [message] = await Promise.all([world.recvMessage({ from }), world.send(data.fill(rank + 1), { to })]);
    assert(expected.equals(message.data));
  }
  const window = await world.allocateWindow(SIZE);
  await window.put(Buffer.alloc(SIZE, rank + 1), { to });
  await window.fence();
  assert(expected.equals(window.local));
  await window.close();
  return world.transportTo(to).name;
}

describeIf(notRoot || missingCommand('cc'))('in a container', () => {
  it('shm works with a 1 MiB /dev/shm, no privileges, 64 descriptors and no lockable memory', async () => {
    const wrapper = [...SMALL_SHM, 'prlimit', '--nofile=64', '--memlock=0', ...NO_PRIVILEGES];
    expect((await runJob({ size: 3, wrapper }, passRound)).results).toEqual(['shm', 'shm', 'shm']);
  });

  it('shm works when one rank is refused process_vm_readv and process_vm_writev', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'rankwire-seccomp-'));
    try {
      const filter = join(folder, 'without-cma');
      execFileSync('cc', ['-Wall', '-Werror', '-o', filter, join(__dirname, '../../support/without-cma.c')]);
      const wrapper = ['sh', '-c', '[ "$RANKWIRE_RANK" = 1 ] || shift; exec "$@"', 'sh', filter];
      expect((await runJob({ size: 3, wrapper }, passRound)).results).toEqual(['shm', 'shm', 'shm']);
    } finally {
      rmSync(folder, { recursive: true });
    }
  });

  it("shm refuses another user's process, even one that knows the job's secret", async () => {
    await runJob({ params: { transport: 'shm' } }, async ({ world, rank, assert }) => {
      // Both cards are out by now, so only the kernel's word tells the users apart.
      if (rank === 0) return assert.rejects(world.recvMessage({ from: 1 }), { code: 'PEER_LOST' });
      process.seteuid!(65534);
      const refused = world.send(new Uint8Array(1), { to: 0 });
      await assert.rejects(refused, { code: 'PEER_LOST', message: /another user/ });
      process.seteuid!(0);
    });
  });
});

it('a long reduction leaves a limited address space to the program', async () => {
  await runJob({ wrapper: ['prlimit', `--as=${13 * 2 ** 30}`] }, async ({ world, assert }) => {
    const data = new Float64Array(4096).fill(1);
    await world.allreduce(data, { op: 'sum' });
    assert(data.every((value) => value === 2));
    assert.equal(new Uint8Array(3 * 2 ** 30).length, 3 * 2 ** 30);
  });
});

describe('a limit that is reached is named, and the runtime carries on', () => {
  it.each([
    ['--fsize=4194304', 8 << 20, /ulimit -f/],
    ['--as=3000000000', 2 ** 31 + 1, /ulimit -v/],
  ])('with prlimit %s', async (limit, bytes, message) => {
    const options = { wrapper: ['prlimit', limit], input: { bytes, message } };
    await runJob(options, async ({ runtime, world, rank, input: { bytes, message }, assert }) => {
      assert.throws(() => runtime.alloc(bytes), { code: 'RESOURCE_EXHAUSTED', message });
      await assert.rejects(world.allocateWindow(rank === 0 ? bytes : 8), { code: 'RESOURCE_EXHAUSTED' });
      const sent = world.send(runtime.alloc(1 << 20).fill(3), { to: 1 - rank });
      assert.equal((await Promise.all([world.recvMessage(), sent]))[0].data.at(-1), 3);
    });
  });
});
