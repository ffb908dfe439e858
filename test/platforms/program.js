// What every platform must manage: a job, and within it a connection with TLS. Each rank writes its outcome to a file.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { init } = require('../../dist');
const { exercise } = require('../support/exercise');

async function main(folder) {
  const runtime = await init();
  const { world } = runtime;
  const job = await exercise(runtime, world);

  const { key, cert } = JSON.parse(readFileSync(join(folder, 'certificate'), 'utf8'));
  const connect = async (tls) => {
    const listener = world.rank === 0 ? await runtime.listen({ port: 0, tls }) : null;
    const port = await world.allreduce(listener?.port ?? 0, { op: 'max' });
    return exercise(runtime, await (listener?.accept() ?? runtime.connect({ port, tls })));
  };
  const plain = await connect(undefined);
  const probe = runtime.listen({ port: 0, tls: { key, cert } });
  const tls = await probe.then(() => connect({ key, cert, ca: cert }), ({ code }) => code);

  await runtime.close();
  writeFileSync(join(folder, String(world.rank)), JSON.stringify({ on: `${process.platform} ${process.arch}`, job, plain, tls }));
}

main(process.argv[2]).catch((error) => {
  console.error(error);
  process.exit(1);
});
