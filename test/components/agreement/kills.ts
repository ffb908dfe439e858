import { range, seededRandom, shuffled } from '../../conformance/tools';
import { runJob } from '../../support/job';

const SIZE = 6;

/**
 * Runs a job whose ranks die one after another, rank 0 among them: the first in the midst of collectives, and each other
 * just before a seeded one of the fragments that it sends from within `shrink`.
 */
export async function runWithKills(seed: number, params: Record<string, string>) {
  const random = seededRandom(Math.imul(seed, 0x9e3779b1));
  const victims = shuffled([0, ...shuffled(range(SIZE).slice(1), seed).slice(0, 1 + random(3))], seed);
  const input = { victims, fragmentsLeft: range(SIZE).map((rank) => random(rank < 2 ? 14 : 4)) };
  const job = await runJob({ size: SIZE, keepGoing: true, params, input }, async ({ world, rank, input, require }) => {
    const die = () => process.kill(process.pid, 'SIGKILL');
    const isVictim = input.victims.includes(rank);
    const dieAmidSends = () => {
      let left = input.fragmentsLeft[rank];
      const peer = Object.getPrototypeOf(world['group'].peerAt(rank));
      const { transmit } = peer;
      peer.transmit = function (...fragment) {
        if (left-- === 0) die();
        return transmit.apply(this, fragment);
      };
    };
    await world.barrier();
    let group = world;
    for (let step = 0; ; step++) {
      if (rank === input.victims[0] && step === 3) die();
      const members = new Int32Array(group.size);
      try {
        await group.allgather(Int32Array.of(rank), { into: members });
        if (members.every((member) => !input.victims.includes(member))) return members.join();
        if (isVictim && group !== world) die();
      } catch (error) {
        if (error.code !== 'PEER_LOST') throw error;
        if (isVictim && group === world) dieAmidSends();
        group = rank % 2 ? group.shrinkSync() : await group.shrink();
        require('node:fs').writeSync(1, `${group.size}\n`);
      }
    }
  });
  const survivors = range(SIZE).filter((rank) => !victims.includes(rank));
  const sizes = job.ranks[survivors[0]].stdout;
  for (const { rank, result, signal, stdout, stderr } of job.ranks) {
    const expected = victims.includes(rank) ? { signal: 'SIGKILL' } : { result: survivors.join(), stdout: sizes };
    expect({ rank, result, signal, stdout, stderr }).toMatchObject({ ...expected, stderr: '' });
    expect(sizes.slice(0, stdout.length)).toBe(stdout);
  }
}
