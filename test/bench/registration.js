// What the MR cache and the put threshold save, on any transport that registers memory.
//
//   node test/bench/registration.js [--json] [--operations N] [--emulator] [NAME=VALUE]...
//
// Each NAME=VALUE is a parameter: `transport=verbs,self`. `--emulator` runs ugni on its emulator, where times say
// little; registrations per thousand operations are the same on any device.
const { parseArgs } = require('node:util');
const { init, launch } = require('../../dist');

const LARGE = 1 << 20;
const SMALL = 64;

const casesFor = (transport) => {
  const off = { [`transport_${transport}_put_local_registration_threshold`]: 0 };
  return [
    ...['none', 'array', 'tree'].map((mrcache) => ({ title: 'reused buffer', bytes: LARGE, params: { mrcache } })),
    { title: 'threshold on', bytes: SMALL, params: { mrcache: 'none' } },
    { title: 'threshold off, bounced', bytes: SMALL, params: { mrcache: 'none', ...off } },
    { title: 'threshold off', bytes: SMALL, params: { mrcache: 'none', ...off, rma_bounce_limit: 0 } },
    { title: 'threshold off', bytes: SMALL, params: { mrcache: 'tree', ...off, rma_bounce_limit: 0 } },
  ];
};

async function measure(bytes, operations) {
  const runtime = await init();
  const { world } = runtime;
  const { name, mrcache } = world.transportTo(1 - world.rank);
  const window = await world.allocateWindow(bytes);
  const putRepeatedly = (buffer, count) => {
    for (let i = 0; i < count; i++) window.putSync(buffer, { to: 1, offset: 0 });
  };
  const registrations = () => runtime.stats()[`transport_${name}_mrcache_misses`] ?? 0;
  if (world.rank === 0) {
    putRepeatedly(new Uint8Array(new ArrayBuffer(bytes)), operations / 10);
    const buffer = new Uint8Array(new ArrayBuffer(bytes)).fill(1);
    const [before, start] = [registrations(), performance.now()];
    putRepeatedly(buffer, operations);
    const microseconds = (1000 * (performance.now() - start)) / operations;
    const registrationsPerThousand = (1000 * (registrations() - before)) / operations;
    console.log(JSON.stringify({ transport: name, mrcache, microseconds, registrationsPerThousand }));
  }
  await window.close();
  await runtime.close();
}

async function runCase({ params, env }, { title, bytes, params: own }, operations) {
  const args = [__filename, '--measure', String(bytes), '--operations', String(operations)];
  const { status, ranks } = await launch({ size: 2, args, params: { ...params, ...own }, env, capture: true });
  if (status !== 0) throw new Error(ranks.map(({ stderr }) => stderr).join(''));
  return { put: title, bytes, ...JSON.parse(ranks[0].stdout) };
}

async function main() {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      json: { type: 'boolean' },
      emulator: { type: 'boolean' },
      operations: { type: 'string', default: '1000' },
      measure: { type: 'string' },
    },
  });
  const operations = Number(values.operations);
  if (!Number.isInteger(operations) || operations < 1) throw new Error('--operations takes a positive whole number');
  if (values.measure) return measure(Number(values.measure), operations);

  const params = Object.fromEntries(positionals.map((setting) => setting.split(/=(.*)/, 2)));
  const job = values.emulator
    ? require('../support/ugni').onUgniEmulator(params)
    : { params: { transport: '^shm', ...params } };
  const { transport } = await runCase(job, { bytes: SMALL }, 1);
  const rows = [];
  for (const each of casesFor(transport)) rows.push(await runCase(job, each, operations));
  if (values.json) console.log(JSON.stringify(rows));
  else console.table(rows.map((row) => ({ ...row, microseconds: Number(row.microseconds.toPrecision(3)) })));
}

main().catch((error) => {
  console.error(error.message);
  process.exit(1);
});
