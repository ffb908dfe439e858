// Two unrelated processes: rankwire beside Node's usual ways, with promises, in alternating passes.
// Usage: node test/bench/ipc.js [PASSES]
const assert = require('node:assert/strict');
const { fork } = require('node:child_process');
const { once } = require('node:events');
const { mkdtempSync, rmSync } = require('node:fs');
const net = require('node:net');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const { init } = require('../../dist');

const MIB = 1 << 20;
const ROUND_TRIPS = 20_000;
const LONG_MESSAGES = 600;

/** Turns events into awaited values. */
function mailbox() {
  const [items, takers] = [[], []];
  return {
    put: (item) => (takers.length ? takers.shift()(item) : items.push(item)),
    take: () => (items.length ? items.shift() : new Promise((resolve) => takers.push(resolve))),
  };
}

function rankwire(shared) {
  return async ({ path, isParent, ready }) => {
    const runtime = await init();
    const listener = isParent && (await runtime.listen({ path }));
    await ready();
    const connection = await (isParent ? listener.accept() : runtime.connect({ path }));
    return {
      allocate: (bytes) => (shared ? runtime.alloc(bytes) : new Uint8Array(bytes)),
      send: (data) => connection.send(data, { to: connection.peer }),
      receive: (into) => connection.recv(into),
      close: () => runtime.close(),
      // So that its rounds, too, last long enough for the JIT compiler to finish.
      scale: 15,
    };
  };
}

/** Each gives `send(data)`, and `receive(into)`, which may give a new buffer instead of filling `into`. */
const CONTENDERS = {
  async 'child_process IPC'({ other, ready }) {
    await ready();
    const { put, take } = mailbox();
    other.on('message', put);
    return { send: (data) => new Promise((resolve) => other.send(data, resolve)), receive: take };
  },
  async 'Unix socket'({ path, isParent, ready }) {
    const server = isParent && net.createServer().listen(path).unref();
    const accepted = isParent && once(server, 'connection');
    await ready();
    const socket = isParent ? (await accepted)[0] : net.connect(path);
    const { put, take } = mailbox();
    let rest = Buffer.alloc(0);
    socket.on('data', put);
    return {
      send: (data) => socket.write(data) || once(socket, 'drain'),
      async receive(into) {
        for (let filled = 0; filled < into.length;) {
          if (rest.length === 0) rest = await take();
          const copied = rest.copy(into, filled);
          [filled, rest] = [filled + copied, rest.subarray(copied)];
        }
      },
      close: () => (socket.end(), server && server.close()),
    };
  },
  async 'zeromq.js'({ path, isParent, ready }) {
    const socket = new (require('zeromq').Pair)({ sendHighWaterMark: 8, receiveHighWaterMark: 8 });
    if (isParent) await socket.bind(`ipc://${path}`);
    await ready();
    if (!isParent) socket.connect(`ipc://${path}`);
    return {
      send: (data) => socket.send(data),
      receive: async () => (await socket.receive())[0],
      close: () => socket.close(),
    };
  },
  rankwire: rankwire(false),
  'rankwire, runtime.alloc': rankwire(true),
};

async function exercise({ send, receive, close, scale = 1, allocate = (bytes) => new Uint8Array(bytes) }, isParent) {
  const [short, long] = [8, MIB].map((bytes) => allocate(bytes).fill(isParent ? 7 : 0));
  const roundTrips = async () => {
    for (let i = 0; i < scale * ROUND_TRIPS; i++) {
      if (isParent) await send(short);
      await receive(short);
      if (!isParent) await send(short);
    }
  };
  const stream = async () => {
    let last;
    for (let i = 0; i < scale * LONG_MESSAGES; i++) last = await (isParent ? send(long) : receive(long));
    if (!isParent) assert.equal((last instanceof Uint8Array ? last : long)[MIB - 1], 7);
    await (isParent ? receive(short) : send(short));
  };
  const timeWarm = async (work) => {
    await work();
    const start = performance.now();
    await work();
    return (performance.now() - start) / scale;
  };
  const roundTripUs = (1e3 * (await timeWarm(roundTrips))) / ROUND_TRIPS;
  const megabytesPerSecond = (LONG_MESSAGES * MIB) / (await timeWarm(stream)) / 1e3;
  await close?.();
  return { roundTripUs, megabytesPerSecond };
}

async function runPass(name) {
  const folder = mkdtempSync(join(tmpdir(), 'rankwire-ipc-'));
  const path = join(folder, 'socket');
  const other = fork(__filename, ['child', name, path], { serialization: 'advanced' });
  const exited = once(other, 'exit');
  const started = once(other, 'message');
  const ready = async () => (await started, other.send('go'), once(other, 'message'));
  const result = await exercise(await CONTENDERS[name]({ path, isParent: true, other, ready }), true);
  if (other.connected) other.disconnect();
  await exited;
  rmSync(folder, { recursive: true });
  return result;
}

async function beChild(name, path) {
  const ready = async () => (process.send('started'), await once(process, 'message'), process.send('ready'));
  await exercise(await CONTENDERS[name]({ path, isParent: false, other: process, ready }), false);
}

async function main(passes = 3) {
  const best = {};
  for (let pass = 0; pass < passes; pass++) {
    for (const name of Object.keys(CONTENDERS)) {
      const { roundTripUs, megabytesPerSecond } = await runPass(name);
      best[name] = {
        'round trip, 8 B (us)': Math.min(best[name]?.['round trip, 8 B (us)'] ?? Infinity, +roundTripUs.toFixed(2)),
        '1 MiB (MB/s)': Math.max(best[name]?.['1 MiB (MB/s)'] ?? 0, Math.round(megabytesPerSecond)),
      };
    }
  }
  console.table(best);
}

const [first, ...rest] = process.argv.slice(2);
void (first === 'child' ? beChild(...rest) : main(first));
