// What an idle peer on tcp costs a process, once it has carried a long message each way. The kernel's buffers do not count.
// Usage: node --expose-gc test/bench/idle-sockets.js. Needs openssl.
const { setTimeout } = require('node:timers/promises');
const { init } = require('../../dist');
const { createCertificate } = require('../support/certificates');

const CONNECTIONS = 300;
const data = new Uint8Array(2 ** 20);

async function residentBytes() {
  globalThis.gc();
  await setTimeout(200);
  globalThis.gc();
  return process.memoryUsage.rss();
}

async function main() {
  const runtime = await init({ params: { transport: 'tcp' } });
  const { key, cert } = createCertificate('server');
  for (const tls of [undefined, { key, cert, ca: cert }]) {
    const listener = await runtime.listen({ port: 0, tls });
    const connectMany = async () => {
      for (let i = 0; i < CONNECTIONS; i++) {
        const ends = await Promise.all([listener.accept(), runtime.connect({ port: listener.port, tls })]);
        for (const [from, to] of [ends, ends.toReversed()])
          await Promise.all([from.send(data, { to: from.peer }), to.recv(data)]);
      }
      return residentBytes();
    };
    // The first lot also grows the heap and compiles the code.
    const [before, after] = [await connectMany(), await connectMany()];
    console.log(`${tls ? 'with TLS' : 'plain'}: ${Math.round((after - before) / (2 * CONNECTIONS) / 1000)} KB a peer`);
  }
  await runtime.close();
}

void main();
