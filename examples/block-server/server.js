// Usage: node server.js SOCKET_PATH
// A request says where blocks lie, and the client reads them through a window, which on one host takes no work here.
const { init } = require('rankwire');

const [BLOCKS, BLOCK_BYTES] = [4096, 4096];

async function serve(connection, pool) {
  await connection.createWindow(pool, { readOnly: true });
  await connection.serve((keys) => keys.map((key) => ({ offset: key * BLOCK_BYTES, length: BLOCK_BYTES })));
  console.log((await connection.closed) ? 'a client was lost' : 'a client left');
}

async function main(path) {
  const runtime = await init();
  const pool = new Uint32Array(runtime.alloc(BLOCKS * BLOCK_BYTES).buffer);
  // Every word of a block holds the block's key, so that a client can check what it gets.
  for (let at = 0; at < pool.length; at++) pool[at] = (4 * at) / BLOCK_BYTES;

  const listener = await runtime.listen({ path, token: process.env.BLOCK_SERVER_TOKEN });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => runtime.close());
  console.log(`serving ${BLOCKS} blocks at ${path}`);
  for await (const connection of listener) serve(connection, pool).catch((error) => console.error(error.message));
}

main(process.argv[2]);
