// One rank of a job that `runJob` started. The argument is the folder that holds the job's description.
const assert = require('node:assert/strict');
const { readFileSync, writeFileSync } = require('node:fs');
const { createRequire } = require('node:module');
const { join } = require('node:path');
const { deserialize, serialize } = require('node:v8');
const { runInThisContext } = require('node:vm');

const folder = process.argv[2];
const rank = Number(process.env.RANKWIRE_RANK);
const requireFromRoot = createRequire(join(__dirname, '../../package.json'));
const { source, input, init, close } = deserialize(readFileSync(join(folder, 'job')));
let returned = false;

async function main() {
  const rankwire = requireFromRoot('rankwire');
  const runtime = init === false ? undefined : await rankwire.init(init);
  const body = runInThisContext(`(${source})`, { filename: 'job-body.js' });
  const context = { runtime, world: runtime?.world, rank, rankwire, assert, require: requireFromRoot, input };
  writeFileSync(join(folder, String(rank)), serialize(await body(context)));
  if (close) await runtime?.close();
  returned = true;
}

function fail(error) {
  console.error(error);
  process.exit(1);
}

process.on('beforeExit', () => returned || fail('The event loop emptied while the job was still waiting.'));
main().catch(fail);
