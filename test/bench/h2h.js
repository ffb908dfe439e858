// What the host-to-host path saves on a small pack. Run `npm run build` first.
//
// The last rows are what a library pays that sees only addresses, and so asks the driver about both on every call.
// rankwire knows a typed array by its class, so it skips those queries with the flag or without it.
// Only cuda has a driver to ask; opencl answers from its own table.
const { init, types } = require('../../dist');
const { ACCELERATOR_FRAMEWORK } = require('../../dist/framework/contracts/accelerator');
const { addressOf } = require('../../dist/framework/platform/block');

const PASSES = 50;
const CALLS = 10_000;

/** The contenders take turns, and each keeps its fastest pass. */
function nanosecondsPerCall(contenders) {
  const best = Object.fromEntries(Object.keys(contenders).map((name) => [name, Infinity]));
  for (let pass = 0; pass < PASSES; pass++) {
    for (const [name, call] of Object.entries(contenders)) {
      const start = process.hrtime.bigint();
      for (let i = 0; i < CALLS; i++) call();
      best[name] = Math.min(best[name], Number(process.hrtime.bigint() - start) / CALLS);
    }
  }
  return best;
}

async function main() {
  const runtime = await init({ job: false });
  const { typerep } = runtime;
  const type = types.vector({ count: 8, blockLength: 1, stride: 2, of: types.float64 });
  const [data, packed] = [new Float64Array(16), new Float64Array(8)];
  const [dataAddress, packedAddress] = [data, packed].map(addressOf);

  const contenders = {
    'h2h: true': () => typerep.pack(data, packed, { type, h2h: true }),
    'no flag': () => typerep.pack(data, packed, { type, h2h: false }),
  };
  const accelerators = runtime.registry.openAllSync(ACCELERATOR_FRAMEWORK);
  for (const { name, module } of accelerators) {
    contenders[`asking ${name} about both pointers`] = () =>
      module.identify(dataAddress) ?? module.identify(packedAddress) ?? typerep.pack(data, packed, { type, h2h: true });
  }

  console.log(`Packing ${type.size} strided bytes, in nanoseconds per call:`);
  for (const [name, time] of Object.entries(nanosecondsPerCall(contenders))) {
    console.log(`${time.toFixed(0).padStart(8)}  ${name}`);
  }
  if (accelerators.length === 0) console.log('No accelerator can run here, so there is no query to compare with.');
  console.log(`typerep_pointer_queries: ${runtime.stats().typerep_pointer_queries}`);
  await runtime.close();
}

main();
