// What a service pays to hand work to another process: `node service.js rankwire|ipc|socket|tcp-socket [cases]` prints nanoseconds.
// A client drives a server, which holds one worker that echoes. "cpu" is the server's and the worker's, per request.
const assert = require('node:assert/strict');
const { fork } = require('node:child_process');
const { once } = require('node:events');
const http = require('node:http');
const net = require('node:net');
const { setTimeout: sleep } = require('node:timers/promises');
const { scaled } = require('./arguments');

const [way, ...cases] = process.argv.slice(2);
const [role, port] = process.send ? cases : ['client'];
const PACED = {
  '256B-at-100': { rate: 100, bytes: 256, count: scaled(200) },
  '256B-at-1000': { rate: 1000, bytes: 256, count: scaled(2000) },
  '1MiB-at-100': { rate: 100, bytes: 2 ** 20, count: scaled(200) },
  '8MiB-at-30': { rate: 30, bytes: 2 ** 23, count: scaled(45) },
};
const PATTERN = Uint8Array.from({ length: 251 }, (_, i) => i);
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

/** No framing and no reassembly: less work than any real protocol on a socket does. */
const bareSocket = (addressAt, isTcp) => ({
  worker() {
    const socket = net.connect({ ...addressAt(Number(port)), noDelay: true });
    socket.on('data', (chunk) => socket.write(chunk));
  },
  async server(onReply) {
    const listener = net.createServer({ noDelay: true }).listen(addressAt(isTcp ? 0 : process.pid));
    await once(listener, 'listening');
    const worker = start('worker', isTcp ? listener.address().port : process.pid);
    const [socket] = await once(listener, 'connection');
    socket.on('data', onReply);
    return { worker, send: (data) => socket.write(data) };
  },
});

/** Each way has a worker's side, and a server's side that gives `send` and calls `onReply` with each piece of an echo. */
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
        for await (const { data } of connection.messages()) onReply(data);
      })();
      return { worker, send: (data) => connection.send(data, { to: connection.peer }) };
    },
  },
  ipc: {
    worker: () => process.on('message', (message) => message instanceof Uint8Array && process.send(message)),
    async server(onReply) {
      const worker = start('worker').on('message', (message) => message instanceof Uint8Array && onReply(message));
      return { worker, send: (data) => worker.send(data) };
    },
  },
  socket: bareSocket((id) => ({ path: `\0rankwire-bench-${id}` }), false),
  'tcp-socket': bareSocket((port) => ({ host: '127.0.0.1', port }), true),
};

async function server() {
  let onPiece;
  let stamp = 0;
  const { worker, send } = await ways[way].server((piece) => onPiece(piece));
  /** Checks the length, and a last byte that changes each time. To check all of it, pass `pieces` to collect them. */
  const echo = (data, pieces) =>
    new Promise((resolve) => {
      let missing = data.length;
      data[data.length - 1] = ++stamp;
      onPiece = (piece) => {
        pieces?.push(piece);
        if ((missing -= piece.length) > 0) return;
        assert(missing === 0 && piece[piece.length - 1] === data[data.length - 1], 'a wrong echo came back');
        resolve();
      };
      send(data);
    });
  const cpu = async () => ownCpu() + (await ask(worker, 'cpu'));
  const paced = async ({ rate, bytes, count }) => {
    const [data, times, before] = [Buffer.alloc(bytes, PATTERN), [], await cpu()];
    while (times.length < count) {
      await sleep(1000 / rate);
      const since = performance.now();
      await echo(data);
      times.push(performance.now() - since);
    }
    const figures = { latency: 1000 * median(times), cpu: ((await cpu()) - before) / count };
    const pieces = [];
    await echo(data, pieces);
    assert(data.equals(Buffer.concat(pieces)), 'a wrong echo came back');
    return figures;
  };
  const body = Buffer.alloc(256, PATTERN);
  const site = http.createServer((_, response) => echo(body).then(() => response.end(body))).listen(0, '127.0.0.1');
  await once(site, 'listening');
  process.on('message', async (question) =>
    process.send({ answer: await (question === 'cpu' ? cpu() : paced(question)) }),
  );
  process.send(site.address().port);
}

async function client() {
  const child = start('server').on('exit', (status) => status !== 0 && process.exit(1));
  const [sitePort] = await once(child, 'message');
  const agent = new http.Agent({ keepAlive: true });
  const get = () =>
    new Promise((resolve) =>
      http.get({ host: '127.0.0.1', port: sitePort, agent }, (r) => r.resume().on('end', resolve)),
    );
  const report = (name, figures) =>
    Object.entries(figures).forEach(([key, value]) => console.log(`${name}-${key}`, (1000 * value).toFixed(0)));
  const isWanted = (name) => cases.length === 0 || cases.includes(name);
  if (isWanted('http')) {
    for (let i = 0; i < scaled(1000); i++) await get();
    const [times, before] = [[], await ask(child, 'cpu')];
    for (let left = scaled(3000); left > 0; left--) {
      const since = performance.now();
      await get();
      times.push(performance.now() - since);
    }
    report('http', { latency: 1000 * median(times), cpu: ((await ask(child, 'cpu')) - before) / times.length });
  }
  for (const name of Object.keys(PACED).filter(isWanted)) report(name, await ask(child, PACED[name]));
  child.disconnect();
  agent.destroy();
}

if (role !== 'client') process.on('disconnect', () => process.exit());
if (role === 'worker') process.on('message', (question) => question === 'cpu' && process.send({ answer: ownCpu() }));
({ client, server, worker: ways[way].worker })[role]();
