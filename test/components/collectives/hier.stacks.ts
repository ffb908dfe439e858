import { execFileSync } from 'node:child_process';
import { runJob } from '../../support/job';
import { describeIf } from '../../support/requires';
import { createTwoHosts, missingNamespaces } from '../../support/two-hosts';

const MIB = 2 ** 20;
const params = {
  bootstrap: 'tcp',
  bootstrap_tcp_address: '10.77.1.1:7000',
  bootstrap_tcp_token: 'test',
  transport: 'shm,tcp,self',
};

describeIf(missingNamespaces())('hier, on two hosts', () => {
  let hosts;
  beforeAll(async () => (hosts = await createTwoHosts()));
  afterAll(() => hosts.close());

  /** `placement` has a letter for each rank: a or b. */
  const wrapperFor = (placement: string) => {
    const [first, second] = [hosts.onFirstHost, hosts.onSecondHost].map((enter) => enter.join(' '));
    const ranksOnFirst = [...placement].flatMap((host, rank) => (host === 'a' ? rank : [])).join('|');
    const place =
      'export RANKWIRE_MCA_bootstrap_tcp_rank=$RANKWIRE_RANK RANKWIRE_MCA_bootstrap_tcp_size=$RANKWIRE_SIZE';
    const enter = `case $RANKWIRE_RANK in ${ranksOnFirst}) exec ${first} "$@" ;; *) exec ${second} "$@" ;; esac`;
    return ['sh', '-c', `${place}; ${enter}`, 'sh'];
  };

  it('gives the serial results on 1 to 9 ranks, however they are spread, and fails on all of them together', async () => {
    const options = { size: 9, wrapper: wrapperFor('abbabbbaa'), keepGoing: true };
    const { ranks } = await runJob(
      { ...options, params: { ...params, collectives_hier_chunk_size: 5000 } },
      async ({ world, rank, assert, require }) => {
        const { checkAgainstSerialModel } = require('./dist/test/conformance/serial-model');
        const lists = [
          [0, 3, 1],
          [4, 5, 6, 7, 8],
          ...Array.from({ length: 9 }, (_, last) => [...Array(last + 1).keys()]),
        ];
        for (const members of lists) {
          const group = world.subgroup(members);
          if (group === null) continue;
          assert.equal(group.algorithmFor('allreduce').component === 'hier', members.length > 2);
          for (const length of [0, 3, 3001]) await checkAgainstSerialModel(group, length, members.length % 2 === 0);
        }

        const outcomeOf = (promise) =>
          promise.then(
            () => 'ok',
            ({ code }) => code,
          );
        for (const [code, call] of [
          ['MISMATCH', (group) => group.allreduce(new Uint8Array(rank === 4 ? 15_000 : 10_000), { op: 'sum' })],
          [
            'MISMATCH',
            (group) => (rank === 4 ? group.alltoall(new Uint8Array(9), { into: new Uint8Array(9) }) : group.barrier()),
          ],
          ['ABORTED', (group) => group.barrier({ signal: rank === 4 ? AbortSignal.abort() : undefined })],
        ]) {
          assert.equal(await outcomeOf(call(world.dup())), code, `${call}`);
        }
        await world.barrier();
        if (rank === 4)
          await require('node:timers/promises')
            .setTimeout(200)
            .then(() => process.kill(process.pid, 'SIGKILL'));
        const outcome = await outcomeOf(world.allreduce(1, { op: 'sum' }));
        return [outcome, await (await world.shrink()).allreduce(1, { op: 'sum' })];
      },
    );
    expect(ranks.toSpliced(4, 1).map(({ result, stderr }) => result ?? stderr)).toEqual(
      Array(8).fill(['PEER_LOST', 8]),
    );
  });

  it.each(['aaaabbbb', 'abbabaab'])(
    'sends an allreduce between the hosts once each way, placed %s',
    async (placement) => {
      const [enter, ...args] = hosts.onFirstHost;
      const onLink = () => {
        const links = JSON.parse(String(execFileSync(enter, [...args, 'ip', '-s', '-json', 'link', 'show'])));
        const toOtherHost = links.filter(({ ifname }) => ['admin', 'data'].includes(ifname));
        return ['tx', 'rx'].map((way) => toOtherHost.reduce((sum, { stats64 }) => sum + stats64[way].bytes, 0));
      };
      const before = onLink();
      const { results } = await runJob(
        { size: 8, params, wrapper: wrapperFor(placement) },
        ({ runtime, world, assert }) => {
          world.barrierSync();
          const sent = runtime.stats().collectives_bytes_sent;
          const data = new Float64Array(2 ** 17).fill(world.rank);
          world.allreduceSync(data, { op: 'sum' });
          assert.ok(data.every((sum) => sum === 28));
          const bytes = runtime.stats().collectives_bytes_sent - sent;
          world.barrierSync();
          return { bytes, ofFunction: world.algorithmFor('allreduce', { op: Math.max }).component };
        },
      );
      const leaders = [0, placement.indexOf('b')];
      expect(results.map(({ bytes }) => bytes)).toEqual(results.map((_, rank) => (leaders.includes(rank) ? MIB : 0)));
      expect(results[0].ofFunction).toBe(placement === 'aaaabbbb' ? 'hier' : 'tuned');
      for (const [way, bytes] of onLink().entries()) expect((bytes - before[way]) / MIB).toBeCloseTo(1, 1);
    },
  );
});
