// Usage: node client.js SOCKET_PATH [BATCHES]
// Fetches batches of scattered blocks from server.js: one request asks where they are, and one get reads them all.
const assert = require('node:assert/strict');
const { init } = require('rankwire');

const [BLOCKS, BLOCK_WORDS, BATCH] = [4096, 1024, 64];

async function main(path, batches = 1000) {
  const runtime = await init();
  const server = await runtime.connect({ path, token: process.env.BLOCK_SERVER_TOKEN });
  const window = await server.allocateWindow(0);

  const blocks = new Uint32Array(BATCH * BLOCK_WORDS);
  const start = performance.now();
  for (let i = 0; i < batches; i++) {
    const keys = Array.from({ length: BATCH }, () => Math.floor(Math.random() * BLOCKS));
    await window.get(blocks, { from: server.peer, ranges: await server.request(keys, { timeout: 5000 }) });
    keys.forEach((key, index) => assert.equal(blocks[index * BLOCK_WORDS], key));
  }
  const rate = (batches * blocks.byteLength) / (performance.now() - start) / 1e3;
  console.log(
    `fetched ${batches * BATCH} blocks over ${server.transportTo(server.peer).name} at ${rate.toFixed(0)} MB/s`,
  );
  await runtime.close();
}

main(...process.argv.slice(2));
