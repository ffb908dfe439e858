// What a service pays to hand work to another process: `node service.js rankwire|ipc|socket` prints nanoseconds.
// A client drives a server, which holds one worker that echoes. "cpu" is the server's and the worker's, per request.
const { fork } = require('node:child_process');
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');

const [way, role = 'client', port] = process.argv.slice(2);
const RATES = [100, 1000];
const start = (...args) => fork(__filename, [way, ...args], { serialization: 'advanced' });
const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const ownCpu = () => process.cpuUsage().user + process.cpuUsage().system;

async function ask(child, question) {
  child.send(question);
  for (;;) {
    const [message] = await once(child, 'message');
    if (message.answer !== undefined) return message.answer;
  }
}

/** Each way has a worker's side, and a server's side that gives `send` and calls `onReply` once per echo. */
const ways = {
  rankwire: {
    async worker() {
      const runtime = await require('../../../dist').init();
      const server = await runtime.connect({ port: Number(port) });
      for await (const { data } of server.messages()) await server.send(data, { to: server.peer });
    },
    async server(onReply) {
      const runtime = await require('../../../dist').init();
      const listener = await runtime.listen({ port: 0 });
      const worker = start('worker', listener.port);
      const connection = await listener.accept();
      (async () => {
        for await (const { data } of connection.messages()) onReply(data.length);
      })();
      return { worker, send: (data) => connection.send(data, { to: connection.peer }) };
    },
  },
  ipc: {
    worker: () => process.on('message', (message) => message instanceof Uint8Array && process.send(message)),
    async server(onReply) {
      const worker = start('worker').on(
        'message',
        (message) => message instanceof Uint8Array && onReply(message.length),
      );
      return { worker, send: (data) => worker.send(data) };
    },
  },
  // No framing and no reassembly: less work than any real protocol on a Unix socket does.
  socket: {
    worker() {
      const socket = net.connect(`\0rankwire-bench-${port}`).on('data', (chunk) => socket.write(chunk));
    },
    async server(onReply) {
      const listener = net.createServer().listen(`\0rankwire-bench-${process.pid}`);
      const worker = start('worker', process.pid);
      const [socket] = await once(listener, 'connection');
      let [size, received] = [0, 0];
      socket.on('data', (chunk) => {
        for (received += chunk.length; received >= size; received -= size) onReply(size);
      });
      return { worker, send: (data) => ((size = data.length), socket.write(data)) };
    },
  },
};

async function server() {
  const waiting = [];
  const { worker, send } = await ways[way].server((bytes) => waiting.shift()(bytes));
  const echo = async (data) => {
    const bytes = await new Promise((resolve) => (waiting.push(resolve), send(data)));
    if (bytes !== data.length) throw new Error(`${bytes} bytes came back, of ${data.length}`);
  };
  const cpu = async () => ownCpu() + (await ask(worker, 'cpu'));
  const paced = async ({ rate, bytes, count }) => {
    const [data, times, before] = [Buffer.alloc(bytes, 1), [], await cpu()];
    while (times.length < count) {
      await sleep(1000 / rate);
      const since = performance.now();
      await echo(data);
      times.push(performance.now() - since);
    }
    return { latency: 1000 * median(times), cpu: ((await cpu()) - before) / count };
  };
  const body = Buffer.alloc(256, 1);
  const site = http.createServer((_, response) => echo(body).then(() => response.end(body))).listen(0, '127.0.0.1');
  await once(site, 'listening');
  process.on('message', async (question) =>
    process.send({ answer: await (question === 'cpu' ? cpu() : paced(question)) }),
  );
  process.send(site.address().port);
}

async function client() {
  const child = start('server');
  const [sitePort] = await once(child, 'message');
  const agent = new http.Agent({ keepAlive: true });
  const get = () =>
    new Promise((resolve) =>
      http.get({ host: '127.0.0.1', port: sitePort, agent }, (r) => r.resume().on('end', resolve)),
    );
  const report = (name, figures) =>
    Object.entries(figures).forEach(([key, value]) => console.log(`${name}-${key}`, (1000 * value).toFixed(0)));
  for (let i = 0; i < 1000; i++) await get();
  const [times, before] = [[], await ask(child, 'cpu')];
  while (times.length < 3000) {
    const since = performance.now();
    await get();
    times.push(performance.now() - since);
  }
  report('http', { latency: 1000 * median(times), cpu: ((await ask(child, 'cpu')) - before) / times.length });
  for (const rate of RATES) report(`256B-at-${rate}`, await ask(child, { rate, bytes: 256, count: 2 * rate }));
  report('1MiB-at-100', await ask(child, { rate: 100, bytes: 2 ** 20, count: 200 }));
  report('8MiB-at-30', await ask(child, { rate: 30, bytes: 2 ** 23, count: 45 }));
  child.disconnect();
  agent.destroy();
}

if (role !== 'client') process.on('disconnect', () => process.exit());
if (role === 'worker') process.on('message', (question) => question === 'cpu' && process.send({ answer: ownCpu() }));
({ client, server, worker: ways[way].worker })[role]();
