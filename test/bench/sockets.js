// A connection over its own socket, beside bare node:net and node:tls, between two processes on loopback.
// Usage: node test/bench/sockets.js [passes]. With RANKWIRE_PORTABLE=1 it times the portable way. Needs openssl.
const { fork } = require('node:child_process');
const { once } = require('node:events');
const net = require('node:net');
const tls = require('node:tls');
const { init } = require('../../dist');
const { createCertificate } = require('../support/certificates');

const HOST = '127.0.0.1';
const ROUND_TRIPS = 1000;
const [BLOCK_BYTES, BLOCKS] = [2 ** 20, 48];
const WARM_UP_PASSES = 3;
const [short, block] = [Buffer.alloc(8), Buffer.alloc(BLOCK_BYTES, 1)];

/** A bare socket frames nothing and keeps nothing: it only counts what comes. */
function onSocket(socket) {
  let missing = 0;
  let onComplete = () => {};
  socket.setNoDelay(true).on('data', ({ length }) => (missing -= length) <= 0 && onComplete());
  return {
    send: (data) => socket.write(data) || once(socket, 'drain'),
    receive: ({ length }) => (missing += length) > 0 && new Promise((resolve) => (onComplete = resolve)),
  };
}

function onConnection(connection) {
  return { send: (data) => connection.send(data, { to: connection.peer }), receive: (into) => connection.recv(into) };
}

/** Gives microseconds one way, and gigabytes a second. */
async function time({ send, receive }, isServer) {
  const start = performance.now();
  for (let i = 0; i < ROUND_TRIPS; i++) {
    if (isServer) await send(short);
    await receive(short);
    if (!isServer) await send(short);
  }
  const middle = performance.now();
  for (let i = 0; i < BLOCKS; i++) await (isServer ? send(block) : receive(block));
  await (isServer ? receive(short) : send(short));
  return [((middle - start) * 500) / ROUND_TRIPS, (BLOCKS * BLOCK_BYTES) / (performance.now() - middle) / 1e6];
}

async function race(contenders, passes, isServer) {
  const times = contenders.map(() => []);
  for (let pass = -WARM_UP_PASSES; pass < passes; pass++) {
    for (const [index, contender] of contenders.entries()) {
      const figures = await time(contender, isServer);
      if (pass >= 0) times[index].push(figures);
    }
  }
  return times;
}

const start = () => init({ params: { transport: 'tcp' } });
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function serve(passes) {
  const [runtime, certificate] = [await start(), createCertificate('server')];
  const servers = [net.createServer(), tls.createServer(certificate)];
  await Promise.all(servers.map((server) => once(server.listen(0, HOST), 'listening')));
  const listeners = [await runtime.listen({ port: 0 }), await runtime.listen({ port: 0, tls: certificate })];
  const ports = [...servers.map((server) => server.address().port), ...listeners.map(({ port }) => port)];
  const client = fork(__filename, [passes, JSON.stringify({ ports, ca: certificate.cert })]);
  const contenders = await Promise.all([
    once(servers[0], 'connection').then(([socket]) => onSocket(socket)),
    once(servers[1], 'secureConnection').then(([socket]) => onSocket(socket)),
    ...listeners.map((listener) => listener.accept().then(onConnection)),
  ]);
  const times = await race(contenders, passes, true);
  ['node:net', 'node:tls', 'rankwire', 'rankwire with tls'].forEach((name, index) => {
    const [latency, throughput] = [0, 1].map((column) => median(times[index].map((figures) => figures[column])));
    console.log(
      `${name.padEnd(18)} 8 B one way: ${latency.toFixed(1)} us; 1 MiB blocks: ${throughput.toFixed(2)} GB/s`,
    );
  });
  client.kill();
  process.exit();
}

async function call(passes, { ports, ca }) {
  const runtime = await start();
  const contenders = [
    onSocket(net.connect(ports[0], HOST)),
    onSocket(tls.connect(ports[1], HOST, { ca })),
    onConnection(await runtime.connect({ port: ports[2] })),
    onConnection(await runtime.connect({ port: ports[3], tls: { ca } })),
  ];
  await race(contenders, passes, false);
}

const [passes = 9, meeting] = process.argv.slice(2);
void (meeting ? call(Number(passes), JSON.parse(meeting)) : serve(Number(passes)));
