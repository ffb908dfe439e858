// What idle and killed clients cost a server.
// Usage: node --expose-gc test/bench/connections.js
const { fork } = require('node:child_process');
const { once } = require('node:events');
const { setTimeout } = require('node:timers/promises');
const { init } = require('../../dist');
const { footprint, killClients } = require('../support/killed-clients');

const IDLE_CLIENTS = 100;
const KILLED_CLIENTS = 200;
const [ROUNDS, ROUND_TRIPS] = [60, 20_000];

async function fastestRoundTripNs(connection) {
  const [data, to] = [new Uint8Array(8), connection.peer];
  let fastest = Infinity;
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    for (let i = 0; i < ROUND_TRIPS; i++) {
      if (to === 1) await connection.send(data, { to });
      await connection.recv(data, { from: to });
      if (to === 0) await connection.send(data, { to });
    }
    fastest = Math.min(fastest, ((performance.now() - start) * 1e6) / ROUND_TRIPS);
  }
  return Math.round(fastest);
}

async function beClient(role, port) {
  const runtime = await init();
  const connections = [];
  while (connections.length < (role === 'idle' ? IDLE_CLIENTS : 1)) connections.push(await runtime.connect({ port }));
  if (role === 'busy') for (let i = 0; i < 2; i++) await fastestRoundTripNs(connections[0]);
  await connections[0].closed;
  process.disconnect();
}

async function main() {
  const runtime = await init();
  const listener = await runtime.listen({ port: 0 });
  const clients = [fork(__filename, ['busy', listener.port])];
  const busy = await listener.accept();
  console.log(`round trip alone: ${await fastestRoundTripNs(busy)} ns`);

  clients.push(fork(__filename, ['idle', listener.port]));
  for (let i = 0; i < IDLE_CLIENTS; i++) (await listener.accept()).recvMessage().catch(() => {});
  await setTimeout(1000);
  const before = process.cpuUsage();
  await setTimeout(5000);
  const { user, system } = process.cpuUsage(before);
  console.log(`CPU with ${IDLE_CLIENTS} idle connections: ${((user + system) / 5e4).toFixed(2)}% of a core`);
  console.log(`round trip beside them: ${await fastestRoundTripNs(busy)} ns`);

  const pool = runtime.alloc(1 << 20);
  await killClients(runtime, listener, pool, 5);
  console.log('before killing clients:', await footprint(runtime));
  await killClients(runtime, listener, pool, KILLED_CLIENTS);
  console.log(`after ${KILLED_CLIENTS} killed clients:`, await footprint(runtime));
  await Promise.all([runtime.close(), ...clients.map((client) => once(client, 'exit'))]);
}

const [role, port] = process.argv.slice(2);
void (role ? beClient(role, Number(port)) : main());
