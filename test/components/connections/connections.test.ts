import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runJob } from '../../support/job';

// The launcher only starts the processes: each opens a world of one, and they meet at a socket.
const unrelated = { init: { job: false } };
let folder;
beforeEach(() => (folder = mkdtempSync(join(tmpdir(), 'rankwire-connect-'))));
afterEach(() => rmSync(folder, { recursive: true }));

describe('a connection', () => {
  it('joins two processes over shm, and carries messages, datatypes, collectives and windows', async () => {
    await runJob(
      { ...unrelated, input: join(folder, 's') },
      async ({ runtime, rank, input: path, assert, rankwire, require }) => {
        const { meet } = require('./test/support/meet');
        const connection = await meet(runtime, rank, { path, token: 'secret' });
        assert.deepEqual([connection.rank, connection.size, connection.peer], [rank, 2, 1 - rank]);
        assert.equal(connection.transportTo(1 - rank).name, 'shm');
        assert.equal(await connection.allreduce(rank + 1, { op: 'sum' }), 3);

        const type = rankwire.types.vector({ count: 3, blockLength: 1, stride: 2, of: rankwire.types.int32 });
        const got = new Int32Array(3);
        await Promise.all([
          connection.send(Int32Array.of(1, 0, 2, 0, rank), { to: 1 - rank, type }),
          connection.recv(got),
        ]);
        assert.deepEqual([...got], [1, 2, 1 - rank]);

        const window = await connection.allocateWindow(8);
        await window.put(Uint8Array.of(rank + 7), { offset: 3 });
        await window.accumulate(Uint8Array.of(10), { op: 'sum', offset: 3 });
        await window.fence();
        assert.equal(window.local[3], 18 - rank);
        const theirs = new Uint8Array(4);
        await window.get(theirs);
        assert.equal(theirs[3], 17 + rank);
        await window.fetchAdd(rank + 1, { offset: 4 });
        await window.fence();
        assert.equal(window.local[4], 2 - rank);

        const copy = connection.dup();
        await copy.sendValue(rank);
        assert.equal((await copy.recvValue()).value, 1 - rank);
        await assert.rejects(connection.subgroup([rank]).send(got), { code: 'INVALID_ARGUMENT' });
        await window.close();
        await connection.close();
      },
    );
  });

  it('iterates over messages until the peer closes, and tells an orderly end from a death', async () => {
    const { results } = await runJob(
      { ...unrelated, size: 3, keepGoing: true, input: join(folder, 's') },
      async ({ runtime, rank, input: path, require }) => {
        if (rank > 0) {
          const connection = await require('./test/support/meet').meet(runtime, rank, { path });
          for (const tag of [5, 6, 5]) await connection.send(Uint8Array.of(rank, tag), { to: 0, tag });
          return rank === 1 ? connection.close() : process.kill(process.pid, 'SIGKILL');
        }
        const listener = await runtime.listen({ path });
        const seen = [];
        for await (const connection of listener) {
          const end = await connection.closed;
          const messages = [];
          for await (const { data } of connection.messages({ tag: 5 })) messages.push([...data]);
          if (seen.push([messages, end?.code ?? null]) === 2) await listener.close();
        }
        return seen.sort();
      },
    );
    expect(results[0]).toEqual([
      [
        [
          [1, 5],
          [1, 5],
        ],
        null,
      ],
      [
        [
          [2, 5],
          [2, 5],
        ],
        'PEER_LOST',
      ],
    ]);
  });

  it('keeps the messages and windows of two connections between the same runtimes apart', async () => {
    await runJob({ size: 1 }, async ({ runtime, assert }) => {
      const listener = await runtime.listen({ port: 0 });
      const open = () => Promise.all([listener.accept(), runtime.connect({ port: listener.port })]);
      const [[serverA, clientA], [serverB, clientB]] = [await open(), await open()];
      await clientB.send(Uint8Array.of(2), { to: 0 });
      await clientA.send(Uint8Array.of(1), { to: 0 });
      assert.deepEqual([...(await serverA.recvMessage()).data, ...(await serverB.recvMessage()).data], [1, 2]);

      const read = async (server, client, byte) => {
        const [, window] = await Promise.all([server.createWindow(Uint8Array.of(byte)), client.allocateWindow(0)]);
        return async (into = new Uint8Array(1)) => (await window.get(into, { from: 0, offset: 0 }), into[0]);
      };
      const [readA, readB] = [await read(serverA, clientA, 10), await read(serverB, clientB, 20)];
      assert.deepEqual([await readA(), await readB()], [10, 20]);

      const waiting = assert.rejects(serverA.recvMessage(), { code: 'CLOSED' });
      await serverA.close();
      await waiting;
      assert.equal(await clientA.closed, null);
      await assert.rejects(serverA.send(Uint8Array.of(1), { to: 1 }), { code: 'CLOSED' });
      await assert.rejects(clientA.send(Uint8Array.of(1), { to: 0 }), { code: 'PEER_LOST' });
      assert.equal(await readB(), 20);
    });
  });

  it('falls to the next transport when the best one carries nothing', async () => {
    await runJob({ size: 1, init: false }, async ({ rankwire, assert }) => {
      const mirage = rankwire.defineComponent({
        framework: 'transport',
        name: 'mirage',
        priority: 99,
        open: () => ({
          attributes: { maxFragment: 1024, eagerLimit: 1024 },
          address: null,
          addPeer: (peer) => (setImmediate(() => peer.lose('permission denied')), { send: () => false, close() {} }),
        }),
      });
      const open = (transport) => rankwire.init({ job: false, components: [mirage], params: { transport } });
      const [server, client, limited] = [
        await open('^ofi,verbs,ugni'),
        await open('^ofi,verbs,ugni'),
        await open('mirage'),
      ];
      const { port } = await server.listen({ port: 0 });
      assert.equal((await client.connect({ port })).transportTo(0).name, 'shm');
      await assert.rejects(limited.connect({ port }), { code: 'UNREACHABLE', message: /mirage: .*permission denied/ });
      await Promise.all([server, client, limited].map((runtime) => runtime.close()));
    });
  });

  it.each(['listener', 'caller'])('stays in step when only the %s finds the other unreachable', async (input) => {
    await runJob({ size: 1, init: false, input }, async ({ rankwire, assert, input: doubter }) => {
      const open = (side, transport) => {
        const oneway = rankwire.defineComponent({
          framework: 'transport',
          name: 'oneway',
          priority: 99,
          open: () => ({
            attributes: { maxFragment: 1024, eagerLimit: 1024 },
            address: null,
            whyUnreachable: () => (side === doubter ? 'no route' : null),
            addPeer: () => ({ send: () => false, close() {} }),
          }),
        });
        return rankwire.init({ job: false, components: [oneway], params: { transport } });
      };
      const server = await open('listener', 'oneway,shm');
      const [client, limited] = [await open('caller', 'oneway,shm'), await open('caller', 'oneway')];
      const { port } = await server.listen({ port: 0 });
      await assert.rejects(limited.connect({ port }), { code: 'UNREACHABLE', message: /oneway.*not reach.*no route/ });
      assert.equal((await client.connect({ port, timeout: 5000 })).transportTo(0).name, 'shm');
      await Promise.all([server, client, limited].map((runtime) => runtime.close()));
    });
  });

  it('reaches runtimes in a worker thread and in cluster workers', async () => {
    const { results } = await runJob({ size: 1 }, async ({ runtime, require }) => {
      const listener = await runtime.listen({ port: 0 });
      const [cluster, { Worker }] = [require('node:cluster'), require('node:worker_threads')];
      const client = require.resolve('./test/support/echo-client');
      const worker = new Worker(client, { argv: [listener.port] });
      cluster.setupPrimary({ exec: client, args: [String(listener.port)] });
      const ends = [worker, cluster.fork(), cluster.fork()].map((each) => require('node:events').once(each, 'exit'));
      const replies = [];
      for (let i = 0; i < 3; i++) {
        const connection = await listener.accept();
        await connection.send(Uint8Array.of(i), { to: 1 });
        replies.push([connection.transportTo(1).name, ...(await connection.recvMessage()).data]);
        await connection.close();
      }
      return { replies, statuses: (await Promise.all(ends)).map(([status]) => status) };
    });
    expect(results[0]).toEqual({ replies: [0, 1, 2].map((i) => ['shm', i]), statuses: [0, 0, 0] });
  });

  it('is lost, and no more than that, when its worker thread is terminated with a wake-up waiting', async () => {
    await runJob({ size: 1 }, async ({ runtime, require, assert }) => {
      const listener = await runtime.listen({ port: 0 });
      const code = `(async () => {
        const runtime = await require(${JSON.stringify(require.resolve('rankwire'))}).init();
        const connection = await runtime.connect({ port: ${listener.port} });
        for (let i = 0; i < 3; i++) await connection.send((await connection.recvMessage()).data, { to: 0 });
        setTimeout(() => { require('node:worker_threads').parentPort.postMessage('stuck'); for (;;); }, 50);
      })()`;
      const worker = new (require('node:worker_threads').Worker)(code, { eval: true });
      const stuck = require('node:events').once(worker, 'message');
      const connection = await listener.accept();
      for (let i = 0; i < 3; i++) {
        await require('node:timers/promises').setTimeout(30);
        await connection.send(Uint8Array.of(i), { to: 1 });
        assert.equal((await connection.recvMessage()).data[0], i);
      }
      await stuck;
      await connection.send(Uint8Array.of(9), { to: 1 });
      await worker.terminate();
      assert.equal((await connection.closed).code, 'PEER_LOST');
    });
  });
});

describe('a listener', () => {
  it('refuses a wrong token, another wire version and bad arguments, and never sends the token', async () => {
    await runJob({ size: 1 }, async ({ runtime, assert, require }) => {
      const [net, { once }] = [require('node:net'), require('node:events')];
      const token = 'a rather secret token';
      const { port } = await runtime.listen({ port: 0, token });
      for (const wrong of ['other', undefined]) {
        await assert.rejects(runtime.connect({ port, token: wrong }), { code: 'REFUSED', message: /token is wrong/ });
      }
      const serve = async (onSocket) => {
        const server = net.createServer((socket) => onSocket(socket.on('error', () => {}).unref())).unref();
        await once(server.listen(0, '127.0.0.1'), 'listening');
        return server.address().port;
      };
      let traffic = '';
      const relay = await serve((socket) => {
        const onward = net.connect(port, '127.0.0.1').on('error', () => {});
        for (const side of [socket, onward]) side.on('data', (data) => (traffic += data));
        socket.pipe(onward).pipe(socket);
      });
      await runtime.connect({ port: relay, token });
      assert.match(traffic, /proof/);
      assert.ok(!traffic.includes(token));

      const nonce = '0'.repeat(32);
      const newer = await serve((socket) => socket.write(`{"rankwire":99,"nonce":"${nonce}"}\n`));
      await assert.rejects(runtime.connect({ port: newer }), { code: 'REFUSED', message: /version 99.*version 2\b/ });
      const impostor = await serve((socket) => socket.write(`{"rankwire":2,"nonce":"${nonce}"}\n{"proof":"x"}\n`));
      await assert.rejects(runtime.connect({ port: impostor, token }), {
        code: 'REFUSED',
        message: /not know the token/,
      });
      const mute = await serve(() => {});
      await assert.rejects(runtime.connect({ port: mute, timeout: 30 }), { code: 'TIMEOUT' });
      await assert.rejects(runtime.connect({ port: mute, signal: AbortSignal.timeout(10) }), { code: 'ABORTED' });

      await assert.rejects(runtime.connect({ path: '/nonexistent/socket' }), { code: 'UNREACHABLE' });
      await assert.rejects(runtime.listen({ port }), { code: 'UNAVAILABLE', message: /EADDRINUSE/ });
      for (const [options, name] of [
        [{ host: '0.0.0.0', port: 0 }, 'token'],
        [{ port: 1.5 }, 'port'],
        [{}, 'port'],
        [{ port: 0, token: '' }, 'token'],
        [{ port: 0, path: 'a' }, 'path'],
        [{ path: 'x'.repeat(200) }, 'path'],
      ]) {
        await assert.rejects(runtime.listen(options), { code: 'INVALID_ARGUMENT', message: new RegExp(name) });
      }
    });
  });

  it('serves a client amid garbage, silence and a flood, and holds a bounded number of strangers', async () => {
    await runJob({ size: 1 }, async ({ runtime, assert, require }) => {
      const [net, { once }] = [require('node:net'), require('node:events')];
      const listener = await runtime.listen({ port: 0, token: 't' });
      const call = () =>
        net
          .connect(listener.port, '127.0.0.1')
          .on('error', () => {})
          .resume();
      const garbage = ['GET / HTTP/1.1\r\n\r\n', 'null\n', '{"rankwire":2,"nonce":7}\n', 'x'.repeat(1 << 20)];
      await Promise.all(garbage.map((text) => new Promise((resolve) => call().on('close', resolve).write(text))));
      const flood = Array.from({ length: 700 }, call);
      await Promise.all(flood.slice(0, 100).map((socket) => once(socket, 'close')));

      const [server, client] = await Promise.all([
        listener.accept(),
        runtime.connect({ port: listener.port, token: 't' }),
      ]);
      await client.send(Uint8Array.of(1), { to: 0 });
      assert.equal((await server.recvMessage()).data[0], 1);
      for (const socket of flood) socket.destroy();
    });
  });

  it('has a port of its own in each cluster worker that asks for any, and shares a fixed one', async () => {
    await runJob({ size: 1 }, async ({ runtime, assert, require }) => {
      const [cluster, { once }] = [require('node:cluster'), require('node:events')];
      const placeholder = await runtime.listen({ port: 0 });
      await placeholder.close();
      const exec = `${process.argv[2]}/worker.js`;
      require('node:fs').writeFileSync(
        exec,
        `require(${JSON.stringify(require.resolve('rankwire'))}).init({ job: false }).then(async (runtime) => {
          const token = String(process.pid);
          const [any, fixed] = [await runtime.listen({ port: 0, token }), await runtime.listen({ port: ${placeholder.port} })];
          process.send({ port: any.port, token, fixed: fixed.port });
        });`,
      );
      cluster.setupPrimary({ exec });
      const workers = [cluster.fork(), cluster.fork()];
      const places = (await Promise.all(workers.map((worker) => once(worker, 'message')))).flat().filter(Boolean);
      assert.notEqual(places[0].port, places[1].port);
      for (const { port, token, fixed } of [...places, ...places]) {
        assert.equal(fixed, placeholder.port);
        await (await runtime.connect({ port, token })).close();
      }
      await Promise.all(workers.map((worker) => (worker.process.kill(), once(worker, 'exit'))));
    });
  });

  it('outlives any damage to a line of the handshake, in either direction', async () => {
    await runJob({ size: 1, init: false }, async ({ rankwire, assert, require }) => {
      const [fc, net, { once }] = [require('fast-check'), require('node:net'), require('node:events')];
      const start = () => rankwire.init({ job: false, params: { transport: 'shm' } });
      const [server, client] = [await start(), await start()];
      const listener = await server.listen({ port: 0, token: 't' });
      let tamper;
      const relay = net.createServer((caller) => {
        const onward = net.connect(listener.port, '127.0.0.1');
        for (const [from, to] of [
          [caller, onward],
          [onward, caller],
        ]) {
          let count = 0;
          const change = tamper;
          from
            .setNoDelay(true)
            .on('error', () => {})
            .on('close', () => to.end());
          require('node:readline')
            .createInterface({ input: from })
            .on('error', () => {})
            .on('line', (line) => to.write(`${change(from === caller, count++, line)}\n`));
        }
      });
      await once(relay.listen(0, '127.0.0.1'), 'listening');
      const outcomes = new Set();
      const endsCleanly = async (fromCaller, lineNumber, damage) => {
        tamper = (isCaller, number, line) =>
          isCaller === fromCaller && number === lineNumber ? JSON.stringify(damage(JSON.parse(line))) : line;
        const connecting = client.connect({ port: relay.address().port, token: 't', timeout: 5000 });
        outcomes.add(
          await connecting.then(
            (connection) => connection.close().then(() => 'connected'),
            ({ code }) => code,
          ),
        );
      };
      // The record, which is the fourth line, has most parts.
      const lineNumber = fc.oneof(fc.nat(5), fc.constant(3));
      const { damages } = require('./test/support/damage');
      await fc.assert(fc.asyncProperty(fc.boolean(), lineNumber, damages, endsCleanly), { seed: 1, numRuns: 300 });
      assert.deepEqual([...outcomes].filter((code) => code !== 'UNREACHABLE').sort(), ['REFUSED', 'connected']);
      assert.equal((await client.connect({ port: listener.port, token: 't' })).transportTo(0).name, 'shm');
      relay.close();
      await Promise.all([server.close(), client.close()]);
    });
  });

  it('exposes one pool to 50 clients without copying it', async () => {
    await runJob({ size: 1 }, async ({ runtime, rankwire, assert }) => {
      const clients = await rankwire.init({ job: false });
      const listener = await runtime.listen({ port: 0 });
      const pool = runtime.alloc(1 << 20);
      const windows = [];
      for (let i = 0; i < 50; i++) {
        const [server, client] = await Promise.all([listener.accept(), clients.connect({ port: listener.port })]);
        windows.push((await Promise.all([server.createWindow(pool, { readOnly: true }), client.allocateWindow(0)]))[1]);
      }
      // The server makes no progress during a Sync call in its own thread, so these reads need no help from it.
      pool[4321] = 99;
      for (const window of windows) {
        const into = new Uint8Array(1);
        window.getSync(into, { from: 0, offset: 4321, timeout: 5000 });
        assert.equal(into[0], 99);
      }
      assert.equal(runtime.stats().memory_shared_bytes, pool.length);
      await clients.close();
    });
  });
});
