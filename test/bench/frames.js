// What a paced stream of frames costs both processes in CPU: node test/bench/frames.js [PASSES]
// Each figure comes from a fresh pair of processes. The ways take turns, and medians are printed.
const assert = require('node:assert/strict');
const { execFileSync, fork } = require('node:child_process');
const { once } = require('node:events');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

const CASES = [
  { bytes: 2 ** 20, rate: 100, frames: 150 },
  { bytes: 2 ** 23, rate: 30, frames: 45 },
];
const ownCpu = () => process.cpuUsage().user + process.cpuUsage().system;

const borrowedFrom = (allocate) => ({
  async sender(bytes, startReceiver) {
    const runtime = await require('../../dist').init();
    const listener = await runtime.listen({ port: 0 });
    startReceiver(listener.port);
    const connection = await listener.accept();
    const frame = allocate(runtime, bytes);
    return { frame, send: () => connection.send(frame) };
  },
  async receiver(port, onBytes) {
    const connection = await (await require('../../dist').init()).connect({ port: Number(port) });
    for await (const frame of connection.messages({ borrow: true })) {
      onBytes(frame.data);
      frame.release();
    }
  },
});

/** With no framing and no reassembly, it does less than any real protocol on a Unix socket. */
const socketOf = (mostBytes) => ({
  async sender(bytes, startReceiver) {
    const listener = net.createServer().listen(`\0rankwire-bench-${process.pid}`);
    startReceiver(process.pid);
    const [socket] = await once(listener, 'connection');
    const frame = new Uint8Array(Math.min(bytes, mostBytes));
    return { frame, send: () => new Promise((resolve) => socket.write(frame, resolve)) };
  },
  receiver: (pid, onBytes) => net.connect(`\0rankwire-bench-${pid}`).on('data', onBytes),
});

const ways = {
  socket: socketOf(Infinity),
  // What the timer and the wake-ups cost, which no way of moving the bytes can save.
  'socket, one byte for each frame': socketOf(1),
  'borrowed, from alloc': borrowedFrom((runtime, bytes) => runtime.alloc(bytes)),
  'borrowed, from an ordinary array': borrowedFrom((_, bytes) => new Uint8Array(bytes)),
};

/** Prints microseconds of CPU a frame, from the first frame on. */
async function sender(way, index) {
  const { bytes, rate, frames } = CASES[index];
  let child;
  const { frame, send } = await ways[way].sender(
    bytes,
    (place) => (child = fork(__filename, ['receiver', way, place])),
  );
  const ask = async (total) => (child.send(total), (await once(child, 'message'))[0] + ownCpu());
  frame.fill(1);
  const before = await ask(0);
  for (let sent = 0; sent < frames; sent++) await Promise.all([send(), sleep(1000 / rate)]);
  console.log(((await ask(frames * frame.length)) - before) / frames);
  process.exit();
}

function receiver(way, place) {
  let received = 0;
  process.on('disconnect', () => process.exit());
  process.on('message', (total) => {
    assert.equal(received, total);
    process.send(ownCpu());
  });
  ways[way].receiver(place, (data) => {
    // A look at every page, so that lending pays for mapping them.
    for (let at = 0; at < data.length; at += 4096) if (data[at] !== 1) assert.fail('a frame is damaged');
    received += data.length;
  });
}

function compare(passes = 5) {
  for (const [index, { bytes, rate }] of CASES.entries()) {
    const costs = Object.keys(ways).map(() => []);
    for (let pass = 0; pass < passes; pass++)
      for (const [at, way] of Object.keys(ways).entries())
        costs[at].push(Number(execFileSync(process.execPath, [__filename, 'sender', way, index])));
    const medians = costs.map((all) => all.sort((a, b) => a - b)[passes >> 1]);
    console.log(`${bytes / 2 ** 20} MiB at ${rate} a second`);
    for (const [at, way] of Object.keys(ways).entries())
      console.log(
        `  ${way.padEnd(34)}${medians[at].toFixed(0).padStart(6)} µs a frame, ${(medians[at] / medians[0]).toFixed(2)}x`,
      );
  }
}

const [role, ...args] = process.argv.slice(2);
if (role === 'sender') void sender(...args);
else if (role === 'receiver') receiver(...args);
else compare(role);
