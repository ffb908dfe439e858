import { runJob } from '../../support/job';

// shm is tapped for its peers, so that frames can be fed to a live runtime as if a peer had sent them.
it('random frames and keys drop at most their sender, and reach no memory outside a buffer', async () => {
  const { results } = await runJob({ size: 1, init: false }, async ({ rankwire, assert, require }) => {
    const fc = require('fast-check');
    const { shmTransport } = require('./dist/providers/shm');
    const { encodeDescriptor } = require('./dist/components/rma/descriptor');
    const { FragmentKinds } = require('./dist/framework/contracts/peers');
    let latestPeer;
    const tapped = {
      ...shmTransport,
      name: 'tapped',
      aliases: [],
      params: {},
      open(context, host) {
        const params = { eagerLimit: 512, maxFragment: 512, rdmaMinimum: 1024, ringSize: 4096 };
        const module = shmTransport.open({ ...context, params }, host);
        const addPeer = module.addPeer.bind(module);
        module.addPeer = (peer) => (peer.label.includes('client') && (latestPeer = peer), addPeer(peer));
        return module;
      },
    };
    const start = () => rankwire.init({ job: false, components: [tapped], params: { transport: 'tapped' } });
    const [server, client] = [await start(), await start()];
    const listener = await server.listen({ port: 0 });
    const connect = () => Promise.all([listener.accept(), client.connect({ port: listener.port })]);
    const bystanders = await connect();
    client.alloc(1 << 16);

    const doubles = (...values) => Buffer.from(Float64Array.from(values).buffer);
    const number = fc.oneof(
      { weight: 4, arbitrary: fc.constantFrom(0, 8, 100, 2048, 4096, 1 << 16) },
      fc.constantFrom(-1, 0.5, NaN, 2049, 2 ** 31, 2 ** 32 + 1, 2 ** 53),
    );
    const key = fc.tuple(number, number, number).map((fields) => doubles(...fields));
    const descriptor = fc
      .record({
        address: number,
        length: number,
        key,
        head: fc.uint8Array({ size: 'xsmall' }),
        tail: fc.uint8Array({ size: 'xsmall' }),
      })
      .map(encodeDescriptor);
    const record = fc
      .tuple(number, fc.constantFrom(0, 4, 64, 2 ** 32 - 1))
      .map(([offset, length]) =>
        Buffer.concat([doubles(offset), Buffer.from(Uint32Array.of(length).buffer), Buffer.alloc(length % 65, 9)]),
      );
    const body = fc.oneof(
      fc.uint8Array({ maxLength: 512, size: 'max' }),
      number.map(doubles),
      fc.tuple(number, descriptor).map(([size, bytes]) => Buffer.concat([doubles(size), bytes])),
      record,
    );
    // Small numbers name links and lanes, and those near the wrap name the transfers under way.
    const word = fc.oneof(
      { weight: 4, arbitrary: fc.nat(2) },
      fc.integer({ min: 2 ** 31 - 8, max: 2 ** 31 - 4 }),
      fc.integer(),
    );
    const kind = fc.oneof(
      fc.nat(2),
      fc.nat(9),
      fc.nat(5).map((each) => FragmentKinds.collectives + each),
      fc.integer(),
    );
    const frames = fc.array(fc.tuple(fc.tuple(kind, word, word, word), body), { minLength: 1, maxLength: 4 });

    const outcomes = {};
    const survives = async (fed) => {
      const [near, far] = await connect();
      const arena = new Uint8Array(5 * 2048).fill(1);
      const [exposed, into] = [arena.subarray(2048, 4096), arena.subarray(6144, 8192)];
      const windows = await Promise.all([near.createWindow(exposed), far.allocateWindow(8)]);
      await Promise.all([far.send(new Uint8Array(1), { to: 0 }), near.recvMessage()]);
      const pending = Promise.allSettled([
        near.recv(into),
        near.recvMessage({ maxBytes: 1 << 20 }),
        near.send(new Uint8Array(4096), { to: 1 }),
      ]);
      for (const [header, data] of fed) latestPeer.deliver(Int32Array.from(header), data, 0, data.length);

      const [{ data }] = await Promise.all([
        bystanders[0].recvMessage(),
        bystanders[1].send(Uint8Array.of(7), { to: 0 }),
      ]);
      assert.deepEqual(data, Uint8Array.of(7));
      await Promise.all([near.close({ timeout: 0 }), far.close({ timeout: 0 })]);
      for (const { reason } of await pending) {
        assert(reason === undefined || reason instanceof rankwire.RankwireError, reason);
        outcomes[reason?.code ?? 'ok'] = true;
      }
      await Promise.all(windows.map((window) => window.close()));
      for (const at of [0, 4096, 8192]) assert(arena.subarray(at, at + 2048).every((byte) => byte === 1));
      assert.deepEqual(server.pending(), []);
    };
    await fc.assert(fc.asyncProperty(frames, survives), { seed: 1, numRuns: 200, endOnFailure: true });
    assert.equal(server.stats().peers_connected, 1);
    await Promise.all([server.close(), client.close()]);
    return Object.keys(outcomes);
  });
  expect(results[0]).toEqual(expect.arrayContaining(['ok', 'PEER_LOST']));
});
