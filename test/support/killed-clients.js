// As a module: serves clients and kills each in mid-transfer. As a program: one of those clients.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { readdirSync, readFileSync } = require('node:fs');
const { setTimeout } = require('node:timers/promises');
const { init } = require('../../dist');

const LONG = 8 << 20;

exports.killClients = async (runtime, listener, pool, count) => {
  const into = new Uint8Array(LONG);
  for (let i = 0; i < count; i++) {
    const child = spawn(process.execPath, [__filename, listener.port], { stdio: 'inherit' });
    const connection = await listener.accept();
    await connection.createWindow(pool, { readOnly: true });
    const own = await connection.allocateWindow(1 << 16);
    await own.put(Uint8Array.of(1), { to: 1, offset: 0 });
    await connection.recv(into, { tag: 1 });
    const doomed = [
      connection.send(pool, { to: 1 }),
      connection.send(into, { to: 1 }),
      connection.recv(into, { tag: 9 }),
    ];
    const draining = (async () => {
      for (;;) await connection.recv(into, { tag: 2 });
    })();
    child.kill('SIGKILL');
    await Promise.all([
      once(child, 'exit'),
      ...[...doomed, draining].map((each) => assert.rejects(each, { code: 'PEER_LOST' })),
    ]);
  }
};

exports.footprint = async (runtime) => {
  for (let i = 0; i < 3; i++) await setTimeout(20).then(global.gc);
  const held = Object.entries(runtime.stats()).filter(([name]) =>
    /pinned_bytes|shared_bytes|peers_connected/.test(name),
  );
  const mappings = readFileSync('/proc/self/maps', 'utf8').match(/memfd:rankwire/g)?.length ?? 0;
  const { heapUsed, rss } = process.memoryUsage();
  return {
    resources: { descriptors: readdirSync('/proc/self/fd').length, mappings, ...Object.fromEntries(held) },
    heapUsed,
    rss,
  };
};

async function beClient(port) {
  const runtime = await init();
  const connection = await runtime.connect({ port });
  await connection.allocateWindow(0);
  await connection.allocateWindow(1 << 16);
  await connection.send(runtime.alloc(LONG), { to: 0, tag: 1 });
  for (const data = new Uint8Array(LONG); ;) await connection.send(data, { to: 0, tag: 2 });
}

if (require.main === module) void beClient(Number(process.argv[2]));
