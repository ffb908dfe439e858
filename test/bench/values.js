// Values and requests beside fork IPC with `serialization: 'advanced'`. Each figure comes from a fresh pair of processes,
// and is the median of alternating passes. CPU is both processes' together.
// Usage: node test/bench/values.js [PASSES] [CASE_PATTERN]
//        node test/bench/values.js memory      a million requests, a tenth of them timed out
const assert = require('node:assert/strict');
const { fork } = require('node:child_process');
const { once } = require('node:events');
const { setTimeout: sleep } = require('node:timers/promises');
const { init } = require('../../dist');

const small = () => ({ id: 7, op: 'resize', width: 640, height: 480, tags: ['a', 'b'] });
const CASES = {
  'small, back to back': { count: 20_000, make: small },
  'small, 1000 a second': { count: 1500, pauseMs: 1, make: small },
  'small, 100 a second': { count: 150, pauseMs: 10, make: small },
  '8 MiB, back to back': { count: 60, make: () => ({ id: 7, image: new Float32Array(2 ** 21).fill(1) }) },
};

const start = (...args) => fork(__filename, args, { serialization: 'advanced', execArgv: ['--expose-gc'] });
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const ownCpu = () => process.cpuUsage().user + process.cpuUsage().system;
const ownMemory = () => (globalThis.gc(), process.memoryUsage());
const answer = (value) => (value === 'cpu' ? ownCpu() : value);

async function connectToWorker(way) {
  const listener = await (await init()).listen({ port: 0 });
  start('worker', way, listener.port);
  return listener.accept();
}

const connectToCaller = async (port) => (await init()).connect({ port: Number(port) });

/** `caller` starts a worker and gives a function that makes one round trip to it. */
const WAYS = {
  'fork IPC': {
    worker: () => process.on('message', (value) => process.send(answer(value))),
    caller(way) {
      let onReply;
      const worker = start('worker', way).on('message', (value) => onReply(value));
      return (value) => new Promise((resolve) => ((onReply = resolve), worker.send(value)));
    },
  },
  sendValue: {
    async worker(port) {
      const connection = await connectToCaller(port);
      for await (const { value } of connection.values()) await connection.sendValue(answer(value));
    },
    async caller(way) {
      const connection = await connectToWorker(way);
      return async (value) => (await connection.sendValue(value), (await connection.recvValue()).value);
    },
  },
  request: {
    worker: async (port) => (await connectToCaller(port)).serve(answer),
    async caller(way) {
      const connection = await connectToWorker(way);
      return (value) => connection.request(value);
    },
  },
};

async function timeCase(way, name) {
  const { count, pauseMs, make } = CASES[name];
  const roundTrip = await WAYS[way].caller(way);
  const cpu = async () => (await roundTrip('cpu')) + ownCpu();
  const [value, times, before] = [make(), [], await cpu()];
  let echo;
  while (times.length < count) {
    if (pauseMs) await sleep(pauseMs);
    const since = performance.now();
    echo = await roundTrip(value);
    times.push(1000 * (performance.now() - since));
  }
  const figures = { latency: median(times), cpu: ((await cpu()) - before) / count };
  assert.deepEqual(echo, value);
  process.send(figures, () => process.exit());
}

async function compare(passes = 3, pattern = '') {
  const table = {};
  for (const name of Object.keys(CASES).filter((each) => each.match(pattern))) {
    const runs = [];
    for (let pass = 0; pass < passes; pass++) {
      for (const way of Object.keys(WAYS)) {
        const caller = start('caller', way, name);
        const [[figures]] = await Promise.all([once(caller, 'message'), once(caller, 'exit')]);
        runs.push({ way, ...figures });
      }
    }
    for (const figure of ['latency', 'cpu']) {
      const of = (way) => median(runs.filter((run) => run.way === way).map((run) => run[figure]));
      const cell = (way) => `${of(way).toFixed(1)} us (${(of(way) / of('fork IPC')).toFixed(2)}x)`;
      table[`${name}: ${figure}`] = Object.fromEntries(Object.keys(WAYS).map((way) => [way, cell(way)]));
    }
  }
  console.table(table);
}

/** The slow requests ignore their signal, so their replies would all come late. */
const slowWorker = async (port) =>
  (await connectToCaller(port)).serve((value) => (value === 'memory' ? ownMemory() : value.slow ? sleep(100) : value));

async function watchMemory() {
  const connection = await connectToWorker('slow');
  const megabytes = ({ heapUsed, rss }) =>
    `heap ${(heapUsed / 1e6).toFixed(1)} MB, resident ${(rss / 1e6).toFixed(0)} MB`;
  let [sent, timedOut] = [0, 0];
  const callUntil = async (end) => {
    while (sent < end) {
      const slow = sent++ % 10 === 0;
      const request = connection.request({ ...small(), slow }, { timeout: slow ? 1 : 10_000 });
      await request.catch((error) => (assert.equal(error.code, 'TIMEOUT'), timedOut++));
    }
  };
  for (let end = 200_000; end <= 1_000_000; end += 200_000) {
    await Promise.all(Array.from({ length: 64 }, () => callUntil(end)));
    const worker = await connection.request('memory');
    console.log(`${sent} sent, ${timedOut} timed out; caller: ${megabytes(ownMemory())}; worker: ${megabytes(worker)}`);
  }
  process.exit();
}

const [role, ...args] = process.argv.slice(2);
if (role === 'worker') process.on('disconnect', () => process.exit());
if (role === 'worker') void (WAYS[args[0]]?.worker ?? slowWorker)(args[1]);
else if (role === 'caller') void timeCase(...args);
else if (role === 'memory') void (globalThis.gc ? watchMemory() : start('memory'));
else void compare(role, ...args);
