// Usage: node server.js SOCKET_PATH
// Serves a pool of blocks. A request finds them, and the client then reads them through a window, so on one host
// the server does no work for a read.
const { init } = require('rankwire');

const BLOCK_BYTES = 4096;
const BLOCKS = 4096;

function locate(key) {
  if (key >= 0 && key < BLOCKS) return { offset: key * BLOCK_BYTES, length: BLOCK_BYTES };
  throw Object.assign(new Error(`there is no block ${key}`), { code: 'ENOENT' });
}

async function serve(connection, pool) {
  await connection.createWindow(pool, { readOnly: true });
  await connection.serve((keys) => keys.map(locate));
  console.log((await connection.closed) ? 'a client was lost' : 'a client left');
}

async function main(path) {
  const runtime = await init();
  const pool = runtime.alloc(BLOCKS * BLOCK_BYTES);
  // Every 32-bit word of a block holds the block's key, so that a client can check what it gets.
  new Uint32Array(pool.buffer).forEach((_, at, words) => (words[at] = (4 * at) / BLOCK_BYTES));

  const listener = await runtime.listen({ path, token: process.env.BLOCK_SERVER_TOKEN });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => runtime.close());
  console.log(`serving ${BLOCKS} blocks at ${path}`);
  for await (const connection of listener) serve(connection, pool).catch((error) => console.error(error.message));
}

main(process.argv[2]);
