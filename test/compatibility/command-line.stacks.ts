import { CLI, execute } from '../support/launchers';

const flags: Record<string, string[]> = require('../released/flags.json');

const rankwire = (words: string, ...more: string[]) => execute([process.execPath, CLI, ...words.split(' '), ...more]);

async function jsonOf(words: string) {
  const { status, stdout, stderr } = await rankwire(words);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  return JSON.parse(stdout);
}

it.each(Object.keys(flags))('%s has each released flag', async (command) => {
  const { stdout } = await rankwire([...command.split(' ').slice(1), '--help'].join(' '));
  expect(flags[command].filter((flag) => !stdout.includes(`\n  ${flag} `))).toEqual([]);
});

it.each(['-n 2 --mca mrcache array', '--np 2 --mca mrcache=array', '-np 2 -mca mrcache array'])(
  'run %s',
  async (options) => {
    const program = `
    const { RANKWIRE_RANK, RANKWIRE_SIZE } = process.env;
    require('rankwire').init().then(({ world }) => {
      const say = () => console.log(RANKWIRE_RANK, RANKWIRE_SIZE, world.transportTo(0).mrcache);
      if (world.rank === 0) process.exit(3);
      setTimeout(say, 300);
    });`;
    const job = await rankwire(
      `run ${options} --label --keep-going --kill-timeout 50ms`,
      process.execPath,
      '-e',
      program,
    );
    expect(job).toMatchObject({ status: 3, stdout: '[1] 1 2 array\n' });
  },
);

it('info filters, and prints the released fields', async () => {
  const { components, params } = await jsonOf(
    'info transport shm --level tuner --changed --json --mca btl_sm_eager_limit 8k',
  );
  expect(components).toMatchObject([
    { framework: 'transport', name: 'shm', source: 'rankwire', priority: 80, selected: true, status: 'available' },
  ]);
  expect(params).toMatchObject([
    { name: 'transport_shm_eager_limit', kind: 'size', value: 8192, source: 'command-line' },
  ]);
});

it('bench has the released cases, and prints the released fields', async () => {
  const { stderr } = await rankwire('bench --cases none');
  const cases = `latency-8B latency-1KiB latency-64KiB latency-1MiB latency-16MiB latency-8B-promise latency-1MiB-alloc
    latency-16MiB-alloc stream-8B barrier allreduce-8B allreduce-1MiB put-8B put-1MiB fetch-add pack-column pack-face
    pack-records pack-gather`;
  expect(stderr.split(/[,\s]+/)).toEqual(expect.arrayContaining(cases.split(/\s+/)));
  expect(await jsonOf('bench --cases fetch-add --json --mca mrcache array')).toMatchObject({
    transport: { name: 'shm', mrcache: 'array' },
    mrcache: { name: 'array', hits: expect.any(Number), misses: expect.any(Number) },
    cases: [{ name: 'fetch-add', ns: expect.any(Number) }],
    stats: { transport_shm_atomics_mapped: expect.any(Number) },
  });
});

it('conform takes the released flags, and prints the released fields', async () => {
  const words = 'conform tree --over shm --filter ^mrcache --quick --time-scale 2 --timeout 60s --bail --json';
  expect(await jsonOf(words)).toMatchObject([
    { framework: 'mrcache', name: 'tree', ok: true, passed: [{ status: 'passed' }], failed: [], skipped: [] },
  ]);
});
