// Usage: node viewer.js SOCKET_PATH [MS_PER_FRAME]
// Takes frames from camera.js at its own pace, and checks each one.
const assert = require('node:assert/strict');
const { setTimeout } = require('node:timers/promises');
const { init } = require('rankwire');
const { FRAME_BYTES, pixelsOf } = require('./frame');

async function main(path, msPerFrame = 0) {
  const runtime = await init();
  const listener = await runtime.listen({ path });
  console.log(`waiting for a camera at ${path}`);
  const camera = await listener.accept();
  const frame = new Uint8Array(FRAME_BYTES);
  const pixels = pixelsOf(frame);
  const start = performance.now();
  let count = 0;
  try {
    for (; ; count++) {
      const { tag } = await camera.recv(frame);
      assert.deepEqual([tag, pixels[0], pixels.at(-1)], [count, count, count]);
      if (msPerFrame > 0) await setTimeout(Number(msPerFrame));
    }
  } catch (error) {
    if (error.code !== 'PEER_LOST' || (await camera.closed)) throw error;
  }
  console.log(`showed ${count} frames at ${((1000 * count) / (performance.now() - start)).toFixed(0)} a second`);
  await runtime.close();
}

main(...process.argv.slice(2));
