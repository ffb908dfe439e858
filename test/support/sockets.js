// For the bodies of jobs.
const { once } = require('node:events');
const { readdirSync, readFileSync, readlinkSync } = require('node:fs');
const net = require('node:net');

/** How many TCP sockets this process has in each state. */
function countTcpSockets() {
  const own = readdirSync('/proc/self/fd').map((fd) => {
    try {
      return readlinkSync(`/proc/self/fd/${fd}`);
    } catch {
      return '';
    }
  });
  const rows = ['tcp', 'tcp6'].flatMap((table) => readFileSync(`/proc/net/${table}`, 'latin1').trim().split('\n'));
  const states = rows.map((row) => row.trim().split(/\s+/)).filter((row) => own.includes(`socket:[${row[9]}]`));
  const listening = states.filter((row) => row[3] === '0A').length;
  return { listening, connected: states.length - listening };
}

/** A port that forwards to `port`, as `ssh -L` does. `tamper` sees each chunk, and whether the caller sent it. */
async function forwardPort(port, tamper = (chunk) => chunk) {
  const server = net.createServer({ noDelay: true }, (caller) => {
    const onward = net.connect({ port, host: '127.0.0.1', noDelay: true });
    for (const [from, to] of [
      [caller, onward],
      [onward, caller],
    ]) {
      from.unref().on('error', () => {});
      from.on('data', (chunk) => to.write(tamper(chunk, from === caller))).on('close', () => to.end());
    }
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return server.address().port;
}

async function findFreePort() {
  const server = net.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

module.exports = { countTcpSockets, findFreePort, forwardPort };
