// Usage: node camera.js SOCKET_PATH [FRAMES]
// Draws 4K frames and passes them to viewer.js. They are drawn in shared memory, so passing one is a single copy.
const { init } = require('rankwire');
const { FRAME_BYTES, pixelsOf } = require('./frame');

async function main(path, count = 120) {
  const runtime = await init();
  const viewer = await runtime.connect({ path });
  const slots = [0, 1].map(() => ({ frame: runtime.alloc(FRAME_BYTES), sent: null }));
  for (let number = 0; number < count; number++) {
    const slot = slots[number % slots.length];
    // A long send settles only when the viewer has taken it. That is the backpressure: the camera is never more than
    // two frames ahead.
    await slot.sent;
    pixelsOf(slot.frame).fill(number);
    slot.sent = viewer.send(slot.frame, { to: viewer.peer, tag: number });
  }
  await Promise.all(slots.map(({ sent }) => sent));
  console.log(`sent ${count} frames, ${runtime.stats().messaging_rdma_sends} of them with one copy`);
  await runtime.close();
}

main(...process.argv.slice(2));
