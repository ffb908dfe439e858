// Usage: node client.js SOCKET_PATH [BATCHES]
// Fetches batches of scattered blocks from server.js, each batch with one call.
const assert = require('node:assert/strict');
const { init } = require('rankwire');

const BLOCKS_PER_BATCH = 64;

async function main(path, batches = 1000) {
  const runtime = await init();
  const server = await runtime.connect({ path, token: process.env.BLOCK_SERVER_TOKEN });
  const [blockBytes] = new Uint32Array((await server.recvMessage()).data.buffer);
  const window = await server.allocateWindow(0);
  const blockCount = window.sizeAt(server.peer) / blockBytes;

  const batch = new Uint32Array((BLOCKS_PER_BATCH * blockBytes) / 4);
  const start = performance.now();
  for (let i = 0; i < batches; i++) {
    const blocks = Array.from({ length: BLOCKS_PER_BATCH }, () => Math.floor(Math.random() * blockCount));
    const ranges = blocks.map((block) => ({ offset: block * blockBytes, length: blockBytes }));
    await window.get(batch, { from: server.peer, ranges });
    blocks.forEach((block, index) => assert.equal(batch[((index + 1) * blockBytes) / 4 - 1], block));
  }
  const rate = (batches * batch.byteLength) / (performance.now() - start) / 1e3;
  console.log(
    `fetched ${batches * BLOCKS_PER_BATCH} blocks over ${server.transportTo(server.peer).name} at ${rate.toFixed(0)} MB/s`,
  );
  await runtime.close();
}

main(...process.argv.slice(2));
