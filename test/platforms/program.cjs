// What every platform must manage: a job, and connections over their own sockets. Each rank writes its outcome to a file.
const { readFileSync, writeFileSync } = require('node:fs');
const { join } = require('node:path');
const { init } = require('../../dist');
const { exercise } = require('../support/exercise');

async function main(folder) {
  const runtime = await init();
  const { world } = runtime;
  const job = await exercise(runtime, world);

  const loner = await init({ job: false, params: { transport: 'tcp' } });
  const exerciseConnection = async (tls) => {
    const listener = await loner.listen({ port: 0, tls });
    const port = await world.allreduce(world.rank === 0 ? listener.port : 0, { op: 'max' });
    return exercise(loner, await (world.rank === 0 ? listener.accept() : loner.connect({ port, tls })));
  };
  const { key, cert } = JSON.parse(readFileSync(join(folder, 'certificate'), 'utf8'));
  const plain = await exerciseConnection(undefined);
  const tls = await exerciseConnection({ key, cert, ca: cert }).catch(({ code }) => code);

  await Promise.all([loner.close(), runtime.close()]);
  const on = `${process.platform} ${process.arch}`;
  writeFileSync(join(folder, String(world.rank)), JSON.stringify({ on, job, plain, tls }));
}

void main(process.argv[2]);
