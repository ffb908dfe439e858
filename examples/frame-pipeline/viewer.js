// Usage: node viewer.js SOCKET_PATH [MS_PER_FRAME]
// Borrows frames from camera.js at its own pace, and checks each one where the camera drew it.
const assert = require('node:assert/strict');
const { setTimeout } = require('node:timers/promises');
const { init } = require('rankwire');
const { pixelsOf } = require('./frame');

async function main(path, msPerFrame = 0) {
  const runtime = await init();
  const listener = await runtime.listen({ path });
  console.log(`waiting for a camera at ${path}`);
  const camera = await listener.accept();
  let count = 0;
  for await (const frame of camera.messages({ borrow: true })) {
    if (msPerFrame > 0) await setTimeout(Number(msPerFrame));
    const pixels = pixelsOf(frame.data);
    assert.deepEqual([frame.tag, pixels[0], pixels.at(-1)], [count, count, count]);
    frame.release();
    count++;
  }
  assert.ifError(await camera.closed);
  console.log(`showed ${count} frames, ${runtime.stats().messaging_borrowed_in_place} of them with no copy`);
  await runtime.close();
}

main(...process.argv.slice(2));
