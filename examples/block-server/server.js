// Usage: node server.js SOCKET_PATH
// Serves a pool of blocks. Clients read it through a window, so on one host the server does no work for a read.
const { init } = require('rankwire');

const BLOCK_BYTES = 4096;
const BLOCKS = 4096;

async function serve(connection, pool) {
  await connection.send(Uint32Array.of(BLOCK_BYTES), { to: connection.peer });
  await connection.createWindow(pool, { readOnly: true });
  const lost = await connection.closed;
  console.log(lost ? 'a client was lost' : 'a client left');
}

async function main(path) {
  const runtime = await init();
  const pool = runtime.alloc(BLOCKS * BLOCK_BYTES);
  // Every 32-bit word of a block holds the block's number, so that a client can check what it gets.
  const words = new Uint32Array(pool.buffer);
  for (let block = 0; block < BLOCKS; block++)
    words.fill(block, (block * BLOCK_BYTES) / 4, ((block + 1) * BLOCK_BYTES) / 4);

  const listener = await runtime.listen({ path, token: process.env.BLOCK_SERVER_TOKEN });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => runtime.close());
  console.log(`serving ${BLOCKS} blocks at ${path}`);
  for await (const connection of listener) serve(connection, pool).catch((error) => console.error(error.message));
}

main(process.argv[2]);
