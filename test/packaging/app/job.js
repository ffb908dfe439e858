/** Passes a token round the ring, and prints what carried it. */
module.exports = async function job({ init }) {
  const runtime = await init();
  const { world } = runtime;
  const next = (world.rank + 1) % world.size;
  const [mine, theirs] = [runtime.alloc(100_000).fill(world.rank + 1), new Uint8Array(100_000)];
  await Promise.all([world.send(mine, { to: next }), world.recv(theirs)]);
  const { name, mrcache } = world.transportTo(next);
  console.log(`rank ${world.rank} got ${theirs.at(-1)} by ${name} with ${mrcache}`);
  await runtime.close();
};
