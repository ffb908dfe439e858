// Started by pool.js. It draws the Mandelbrot set, which keeps its thread busy for as long as that takes.
const { init } = require('rankwire');

function draw({ size, depth }) {
  if (!Number.isInteger(size) || size < 1 || size > 4096)
    throw Object.assign(new RangeError('size must be from 1 to 4096'), { code: 'EBADSIZE' });
  const pixels = new Uint8Array(size * size);
  for (let at = 0; at < pixels.length; at++) {
    const [re, im] = [(3 * (at % size)) / size - 2, (3 * Math.floor(at / size)) / size - 1.5];
    let [x, y, steps] = [0, 0, 0];
    for (; steps < depth && x * x + y * y < 4; steps++) [x, y] = [x * x - y * y + re, 2 * x * y + im];
    pixels[at] = 255 * Math.sqrt(1 - steps / depth);
  }
  return { pixels, pid: process.pid };
}

async function main(port) {
  const runtime = await init();
  const pool = await runtime.connect({ port, token: process.env.POOL_TOKEN });
  await pool.serve(draw); // until the pool is gone
  await runtime.close();
}

main(Number(process.argv[2]));
