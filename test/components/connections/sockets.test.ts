import { createCertificate } from '../../support/certificates';
import { runJob } from '../../support/job';
import { findFreePort } from '../../support/sockets';

const certificates = {
  server: createCertificate('server'),
  client: createCertificate('client'),
  other: createCertificate('other'),
};
const onSocket = { init: { job: false, params: { transport: 'tcp' } } };

it.each([
  ["by Linux's calls", {}],
  ['on the portable way', { RANKWIRE_PORTABLE: '1' }],
])('%s, a connection needs only its own socket: TCP, Unix or TLS', async (_, env) => {
  const input = { ports: [await findFreePort(), await findFreePort()], ...certificates.server };
  const { results } = await runJob({ ...onSocket, env, input }, async ({ runtime, rank, input, require }) => {
    const { ports, key, cert } = input;
    const places = [
      { port: ports[0] },
      { path: `${process.argv[2]}/socket` },
      { port: ports[1], tls: rank ? { ca: cert } : { key, cert } },
    ];
    const names = [];
    for (const place of places) {
      const connection = await require('./test/support/meet').meet(runtime, rank, place);
      names.push(await require('./test/support/exercise').exercise(runtime, connection));
      await (rank === 0 ? connection.close() : connection.closed.then((error) => names.push(error)));
    }
    return names;
  });
  expect(results).toEqual([
    ['tcp', 'tcp', 'tcp'],
    ['tcp', null, 'tcp', null, 'tcp', null],
  ]);
});

it('works through a forwarded port, opens no other, and is lost by damage to its stream', async () => {
  await runJob({ size: 1, ...onSocket }, async ({ runtime, assert, require }) => {
    const fc = require('fast-check');
    const { countTcpSockets, forwardPort } = require('./test/support/sockets');
    const listener = await runtime.listen({ port: 0 });
    let damage = null;
    const port = await forwardPort(listener.port, (chunk, isFromCaller) => (isFromCaller && damage?.(chunk)) || chunk);
    const survives = async (position, garbage) => {
      damage = null;
      const [server, client] = await Promise.all([listener.accept(), runtime.connect({ port })]);
      await client.send(Buffer.from('intact'), { to: 0 });
      assert.equal(Buffer.from((await server.recvMessage()).data).toString(), 'intact');
      damage = (chunk) => Buffer.concat([chunk.subarray(0, position), garbage, chunk.subarray(position)]);
      await client.send(Buffer.alloc(8), { to: 0 });
      // More bytes than any frame that the damage could claim.
      await client.send(Buffer.alloc(2 ** 20, 0xff), { to: 0 }).catch(() => {});
      assert.match((await server.closed).message, /no frame|malformed/);
      await client.closed;
    };
    const garbage = fc.uint8Array({ minLength: 1, maxLength: 23 });
    await fc.assert(fc.asyncProperty(fc.nat(31), garbage, survives), { seed: 1, numRuns: 25 });
    assert.equal(countTcpSockets().listening, 2);
  });
});

it('with TLS, a changed byte is never delivered, and ends the connection or its handshake', async () => {
  await runJob({ size: 1, ...onSocket, input: certificates.server }, async ({ runtime, assert, require, input }) => {
    const fc = require('fast-check');
    const listener = await runtime.listen({ port: 0, tls: { ...input, pauseOnConnect: true } });
    let damage = null;
    const port = await require('./test/support/sockets').forwardPort(listener.port, (chunk, isFromCaller) => {
      if (damage?.isFromCaller !== isFromCaller || damage.chunks-- !== 0) return chunk;
      // A longer length in a record's header would only keep the reader waiting.
      chunk[chunk.length - 1 - damage.fromEnd] ^= 1;
      return chunk;
    });
    const connect = () => runtime.connect({ port, tls: { ca: input.cert } });
    const loses = async (isFromCaller, fromEnd) => {
      damage = null;
      const [server, client] = await Promise.all([listener.accept(), connect()]);
      const [sender, receiver] = isFromCaller ? [client, server] : [server, client];
      await Promise.all([server.barrier(), client.barrier()]);
      damage = { isFromCaller, fromEnd, chunks: 0 };
      await sender.send(Buffer.alloc(8));
      await assert.rejects(receiver.recvMessage(), { code: 'PEER_LOST', message: /TLS/ });
      await sender.closed;
      damage = { isFromCaller, fromEnd, chunks: 1 };
      await assert.rejects(connect(), { code: 'REFUSED', message: /TLS|hung up/ });
    };
    await fc.assert(fc.asyncProperty(fc.boolean(), fc.nat(15), loses), { seed: 1, numRuns: 6 });
  });
});

it('with TLS, shows no data to the network, keeps shm, and says on both sides what is wrong', async () => {
  const options = { size: 1, init: false as const, input: certificates };
  const { results, ranks } = await runJob(options, async ({ rankwire, assert, require, input }) => {
    const { server: own, client: proof, other } = input;
    const clear = rankwire.defineComponent({
      framework: 'transport',
      name: 'clear',
      priority: 99,
      open: () => ({
        attributes: { maxFragment: 1024, eagerLimit: 1024 },
        address: null,
        addPeer: () => assert.fail(),
      }),
    });
    const open = (transport) => rankwire.init({ job: false, components: [clear], params: { transport } });
    const runtimes = [
      await open('clear,shm,tcp'),
      await open('clear,shm,tcp'),
      await open('clear,tcp'),
      await open('clear'),
    ];
    const [server, near, far, unsafe] = runtimes;
    const listener = await server.listen({ port: 0, tls: own });
    const trusting = { ca: own.cert };

    let traffic = '';
    const port = await require('./test/support/sockets').forwardPort(
      listener.port,
      (chunk) => ((traffic += chunk), chunk),
    );
    const [accepted, connection] = await Promise.all([listener.accept(), far.connect({ port, tls: trusting })]);
    const data = Buffer.alloc(100_000, 'a secret ');
    await connection.send(data, { to: 0 });
    assert(data.equals((await accepted.recvMessage()).data));
    assert(traffic.length > data.length / 2 && !/secret|rankwire/.test(traffic));

    // A message that wakes a sleeping runtime must not have the program's ticks run from within the transport.
    const received = accepted.recvMessage();
    await require('node:timers/promises').setTimeout(20);
    const { progress } = accepted;
    const takeTurn = progress.takeTurn;
    progress.takeTurn = () => {
      let hasTicked = false;
      process.nextTick(() => (hasTicked = true));
      takeTurn.call(progress);
      assert(!hasTicked);
    };
    await Promise.all([connection.send(data.subarray(0, 8), { to: 0 }), received]);

    assert.equal((await near.connect({ port, tls: trusting })).transportTo(0).name, 'shm');

    const strict = await server.listen({ port: 0, tls: { ...own, requestCert: true, ca: proof.cert } });
    await far.connect({ port: strict.port, tls: { ...trusting, ...proof } });
    const plain = await server.listen({ port: 0 });
    const refusals = [];
    for (const [runtime, { port }, tls] of [
      [unsafe, listener, trusting],
      [far, listener, {}],
      [far, listener, { ...trusting, servername: 'elsewhere' }],
      [far, listener, undefined],
      [far, plain, trusting],
      [far, strict, trusting],
      [far, strict, { ...trusting, ...other }],
      [far, listener, 'yes'],
      [far, listener, { key: 'nonsense' }],
    ]) {
      refusals.push(await runtime.connect({ port, tls }).catch(({ code, message }) => `${code} ${message}`));
    }
    const trustingAnyone = { host: '0.0.0.0', port: 0, tls: { ...own, requestCert: true } };
    await assert.rejects(server.listen(trustingAnyone), { code: 'INVALID_ARGUMENT', message: /`token` is required/ });
    await assert.rejects(server.listen({ port: 0, tls: { cert: own.cert } }), {
      code: 'INVALID_ARGUMENT',
      message: /`key` and `cert`/,
    });
    await Promise.all(runtimes.map((runtime) => runtime.close()));
    return refusals;
  });
  expect(results[0]).toEqual(
    [
      /^UNREACHABLE .*clear: it does not encrypt/,
      /^REFUSED .*certificate.*SELF_SIGNED/,
      /^REFUSED .*certificate.*ALTNAME/,
      /^REFUSED .*requires TLS/,
      /^REFUSED .*does not use TLS/,
      /^REFUSED .*TLS.*certificate required/,
      /^REFUSED .*TLS.*this side's certificate/,
      /^INVALID_ARGUMENT `tls`/,
      /^INVALID_ARGUMENT `tls`/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(ranks[0].stderr.trim().split('\n')).toEqual(
    [
      /no transport reaches/,
      /TLS.*this side's certificate/,
      /does not use TLS/,
      /uses TLS, but this side has no `tls`/,
      /TLS.*did not return a certificate/,
      /certificate.*SELF_SIGNED/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});
