import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CALLS } from '../../../components/trace/calls';
import { runJob } from '../../support/job';
import { programFolder, rankwire, ROOT } from '../../support/launchers';
import { describeIf } from '../../support/requires';

const { folder, program } = programFolder();

async function trace(name, options, command) {
  const file = join(folder, `${name}.json`);
  const result = await rankwire('run', ...options.split(' '), '--mca', 'trace_file', file, ...command).done;
  const events = JSON.parse(readFileSync(file, 'utf8')).traceEvents;
  const [slices, starts, ends] = ['X', 's', 'f'].map((phase) => events.filter(({ ph }) => ph === phase));
  const sliceAt = ({ tid, ts }) => slices.find((s) => s.tid === tid && s.ts <= ts && ts <= s.ts + s.dur);
  const arrows = starts.map((start) => [start, ends.find(({ id }) => id === start.id)].map(sliceAt));
  return { ...result, slices, arrows };
}

test('the counters give time, messages and bytes by world rank', async () => {
  const { results } = await runJob({ params: { trace_counters: true } }, async ({ runtime, world, rank, rankwire }) => {
    const reversed = world.subgroup([1, 0]);
    const [to, from] = [1 - reversed.rank, 1 - reversed.rank];
    const data = new Int32Array(10);
    const batch = reversed.batch([
      { send: data, to, count: 2 },
      { recv: new Int32Array(2), from },
      { send: data, to: rankwire.NO_RANK },
    ]);
    batch.start().waitSync();
    for (batch.start(); !batch.test(););
    await batch.wait();
    await reversed.sendrecv(data, { to, into: data, from });
    if (rank === 0) {
      await new Promise((resolve) => setTimeout(resolve, 200));
      await world.send(data, {
        to: 1,
        type: rankwire.types.vector({ count: 3, blockLength: 1, stride: 2, of: rankwire.types.int32 }),
      });
    } else await world.messages().next();
    return runtime.stats();
  });
  const [first, second] = results;
  expect(first).toMatchObject({
    trace_rank_1_messages_sent: 4,
    trace_rank_1_bytes_sent: 68,
    trace_rank_1_messages_received: 3,
    trace_rank_1_bytes_received: 56,
  });
  expect(second).toMatchObject({ trace_rank_0_messages_received: 4, trace_rank_0_bytes_received: 68 });
  expect(second.trace_waited_ms).toBeGreaterThan(20);
});

test('every public call that waits is traced', () => {
  const exported = readFileSync(join(ROOT, 'test/framework/api/__snapshots__/exports.test.ts.snap'), 'utf8');
  const calls = [...exported.matchAll(/^(Communicator|Window|Batch): (\w+)Sync$/gm)];
  expect(calls.length).toBeGreaterThan(20);
  expect(calls.filter(([, type, name]) => !CALLS[type.toLowerCase()][name]).map(([line]) => line)).toEqual([]);
});

const SLOW_RANK = `const byte = new Uint8Array(1);
  await world.barrier();
  if (rank === 2) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 400);
  if (rank === 2) for (const tag of [1, 2]) world.sendSync(byte, { to: 0, tag });
  if (rank === 0) await Promise.all([2, 1].map((tag) => world.recv(byte, { tag })));
  world.barrierSync();
  if (rank === 0) await runtime.close();`;

const hasNoTimeNamespaces = spawnSync('unshare', ['--time', '--fork', 'true']).status !== 0;

describeIf(hasNoTimeNamespaces && 'time namespaces need root')('on ranks whose clocks are hours apart', () => {
  test('the timeline has an arrow for each message, and the summary names the slow rank', async () => {
    const skewed = [
      'sh',
      '-c',
      'exec unshare --time --fork --monotonic ${RANKWIRE_RANK}0000 "$@"',
      'sh',
      process.execPath,
    ];
    const { status, stderr, slices, arrows } = await trace('skewed', '-n 3', [
      ...skewed,
      program('slow.mjs', SLOW_RANK),
    ]);
    expect([status, stderr]).toEqual([0, expect.stringMatching(/holds 10 calls[^]*rank 2 held the others up most/)]);
    expect(arrows.map((ends) => ends.map(({ name, args }) => `${args.rank} ${name} ${args.tag}`)).sort()).toEqual([
      ['2 send 1', '0 recv 1'],
      ['2 send 2', '0 recv 2'],
    ]);
    expect(slices.filter(({ ts }) => ts < 0 || ts > 100e6)).toEqual([]);
  });
});

test('a job that is killed leaves its timeline, which ends at trace_max_events', async () => {
  const source = `for (let i = 0; i < (rank === 0 ? 5000 : 20); i++) world.sendSync(new Uint8Array(1), { to: rank });
    world.recvSync(new Uint8Array(1), { from: 1 - rank, timeout: 300 });`;
  const killed = program(
    'killed.mjs',
    `try { ${source} } catch { if (rank === 1) process.kill(process.pid, 'SIGKILL'); }`,
  );
  const { status, stderr, slices } = await trace('killed', '-n 2 --keep-going --mca trace_max_events 4500', [killed]);
  expect([status, stderr]).toEqual([137, expect.stringContaining('ends early on rank 0')]);
  const sendsOf = (rank) => slices.filter(({ args, name }) => args.rank === rank && name === 'send').length;
  expect([sendsOf(0), sendsOf(1)]).toEqual([4500, 20]);
  expect(readdirSync(folder).filter((name) => name.endsWith('.parts'))).toEqual([]);
});

test('trace_file on some ranks only is an error, and no hang', async () => {
  const { results } = await runJob({ init: false, input: join(folder, 'some.json') }, ({ rank, rankwire, input }) =>
    rankwire.init({ params: { trace_file: rank === 1 ? input : '' } }).then(
      () => 'joined',
      ({ message }) => message,
    ),
  );
  expect(results).toEqual(['joined', expect.stringContaining('set on rank 1 but not on rank 0')]);
});
