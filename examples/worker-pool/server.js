// Usage: node server.js [PORT] [WORKERS]
// An HTTP server whose pictures are drawn by a pool of workers. Kill one, whose pid is in X-Worker, and it is replaced.
//   curl -D - 'localhost:8080/?size=512' -o picture.pgm
//   curl -i 'localhost:8080/?size=512&depth=1e9&timeout=100'    answers 504 on time, although the worker is computing
const { createServer } = require('node:http');
const { init } = require('rankwire');
const { Pool } = require('./pool');

const STATUSES = { EBADSIZE: 400, TIMEOUT: 504 };

async function main(port = 8080, workers = 2) {
  const runtime = await init();
  const pool = new Pool(runtime, require.resolve('./worker'), Number(workers));
  const server = createServer(async (request, response) => {
    try {
      const query = new URL(request.url, 'http://localhost').searchParams;
      const [size, depth] = [Number(query.get('size') ?? 256), Number(query.get('depth') ?? 100)];
      const { pixels, pid } = await pool.run({ size, depth }, { timeout: Number(query.get('timeout') ?? 5000) });
      response.writeHead(200, { 'Content-Type': 'image/x-portable-graymap', 'X-Worker': pid });
      response.write(`P5 ${size} ${size} 255\n`);
      response.end(pixels);
    } catch (error) {
      response.writeHead(STATUSES[error.code] ?? 500, { 'Content-Type': 'text/plain' }).end(`${error.message}\n`);
    }
  });
  server.listen(Number(port), '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}/`));
}

main(...process.argv.slice(2));
