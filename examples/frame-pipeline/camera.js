// Usage: node camera.js SOCKET_PATH [FRAMES]
// Draws 4K frames and lends them to viewer.js. They are drawn in shared memory, so passing one copies nothing.
const { init } = require('rankwire');
const { FRAME_BYTES, pixelsOf } = require('./frame');

async function main(path, count = 120) {
  const runtime = await init();
  const viewer = await runtime.connect({ path });
  const slots = [0, 1].map(() => ({ frame: runtime.alloc(FRAME_BYTES), sent: null }));
  for (let number = 0; number < count; number++) {
    const slot = slots[number % slots.length];
    // The send settles when the viewer releases the frame, so the camera is never more than two frames ahead.
    await slot.sent;
    pixelsOf(slot.frame).fill(number);
    slot.sent = viewer.send(slot.frame, { tag: number });
  }
  await Promise.all(slots.map(({ sent }) => sent));
  console.log(`sent ${count} frames`);
  await runtime.close();
}

main(...process.argv.slice(2));
