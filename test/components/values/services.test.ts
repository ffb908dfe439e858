import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runJob } from '../../support/job';

let folder, unrelated;
beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'rankwire-services-'));
  unrelated = { init: { job: false }, input: join(folder, 's'), timeout: 20_000 };
});
afterEach(() => rmSync(folder, { recursive: true }));

it('requests to a stopped server reject, free their buffers and leave nothing behind, however many replies are late', async () => {
  const params = { messaging_unexpected_limit: '256k' };
  await runJob({ ...unrelated, params }, async ({ runtime, rank, input: path, assert, require }) => {
    const connection = await require('./test/support/meet').meet(runtime, rank, { path });
    if (rank === 1) {
      const seen = new Set();
      return connection.serve((value) => {
        if (value === 'pid') return process.pid;
        if (value === 'seen') return [...seen];
        if (value.bytes) return void seen.add(value.bytes.at(-1));
        // The serializer calls the getter, so the reply is past recall when the caller cancels.
        return {
          get late() {
            connection.sendValueSync('replying');
            connection.recvValueSync();
            return new Uint8Array(value.replyBytes);
          },
        };
      });
    }
    const pid = await connection.request('pid');
    process.kill(pid, 'SIGSTOP');
    try {
      const ask = async (size) => {
        const bytes = runtime.alloc(size).fill(1);
        await assert.rejects(connection.request({ bytes }, { timeout: 20 }), { code: 'TIMEOUT' });
        bytes.fill(2);
        runtime.free(bytes);
      };
      await Promise.all([8, 20_000, 2 ** 20, 2 ** 20, ...Array(40).fill(20_000)].map(ask));
    } finally {
      process.kill(pid, 'SIGCONT');
    }
    assert(!(await connection.request('seen')).includes(2));

    for (let round = 0; round < 20; round++) {
      const cancel = new AbortController();
      const request = connection.request({ replyBytes: round % 2 ? 2 ** 20 : 50_000 }, { signal: cancel.signal });
      await connection.recvValue();
      cancel.abort();
      await assert.rejects(request, { code: 'ABORTED' });
      await connection.sendValue('cancelled');
    }
    await connection.request('pid');
    await require('node:timers/promises').setImmediate();
    const { requests_pending, requests_cancelled, late_replies } = connection.stats();
    assert.deepEqual([requests_pending, requests_cancelled], [0, 64]);
    assert(late_replies >= 20);
    assert.equal(runtime.stats().messaging_unexpected_bytes, 0);
    await connection.close();
  });
});

it('a request that is half sent, and a reply that is half received, give way to the deadline', async () => {
  // Otherwise the caller would fetch the reply by itself.
  const params = { transport_shm_cross_memory_minimum: 'inf' };
  await runJob({ ...unrelated, params }, async ({ runtime, rank, input: path, assert, require }) => {
    const connection = await require('./test/support/meet').meet(runtime, rank, { path });
    const stopSelf = () => process.kill(process.pid, 'SIGSTOP');
    if (rank === 1) {
      return connection.serve((value) => {
        // The turn after this one has matched the long requests that follow, or has offered the long reply.
        if (value === 'stop' || value === 'long reply') setImmediate(stopSelf);
        return value === 'long reply' ? 'x'.repeat(100_000) : process.pid;
      });
    }
    const pid = await connection.request('pid');
    const isStopped = () => /State:\s+T/.test(require('node:fs').readFileSync(`/proc/${pid}/status`, 'utf8'));
    for (const values of [['stop', new Uint8Array(2 ** 24), new Uint8Array(2 ** 24)], ['long reply']]) {
      const cancel = new AbortController();
      const requests = values.map((value) => connection.request(value, { signal: cancel.signal }));
      while (!isStopped());
      const cutShort = requests.filter((_, at) => values[at] !== 'stop');
      const outcome = Promise.all(cutShort.map((request) => assert.rejects(request, { code: 'ABORTED' })));
      setTimeout(() => cancel.abort(), 10);
      await outcome.finally(() => process.kill(pid, 'SIGCONT'));
      assert.equal(await connection.request('pid'), pid);
    }
    await connection.close();
  });
});

it('tells a close from a death in every error, and publishes connections, requests and errors', async () => {
  const { results } = await runJob(
    { ...unrelated, size: 3, keepGoing: true },
    async ({ runtime, rank, input: path, assert, require }) => {
      if (rank > 0) {
        const connection = await require('./test/support/meet').meet(runtime, rank, { path });
        const leave = () => (rank === 1 ? connection.close() : process.kill(process.pid, 'SIGKILL'));
        return connection.serve((value) => (value === 'leave' ? leave() : rank));
      }
      const { subscribe, tracingChannel } = require('node:diagnostics_channel');
      const { once } = require('node:events');
      let events;
      subscribe('rankwire:connection:open', ({ connection }) => (connection.wasPublished = true));
      subscribe('rankwire:connection:close', ({ error }) => events.add(`close ${error?.code}`));
      subscribe('rankwire:error', ({ error }) => events.add(`error ${error.code}`));
      tracingChannel('rankwire:request').subscribe({ asyncEnd: ({ error }) => events.add(`request ${error?.code}`) });
      const reports = [];
      for await (const connection of await runtime.listen({ path })) {
        events = new Set();
        assert(connection.wasPublished);
        const other = await connection.request('rank');
        const before = connection.stats();
        await connection.send(new Uint8Array(100));
        const { messages_sent, bytes_sent } = connection.stats();
        assert.deepEqual([messages_sent - before.messages_sent, bytes_sent - before.bytes_sent], [1, 100]);
        assert(before.bytes_received > 0 && before.requests_sent === 1);
        const calls = [
          connection.recvValue(),
          connection.recv(new Uint8Array(1), { from: connection.peer }),
          connection.send(new Uint8Array(2 ** 20)),
          once(connection.stream().resume(), 'end'),
          connection.request('leave'),
        ];
        const errors = (await Promise.allSettled(calls)).map(({ reason }) => `${reason.code} ${reason.peerClosed}`);
        await connection.closed;
        reports[other - 1] = [[...new Set(errors)], [...events].sort()];
        if (Object.keys(reports).length === 2) return reports;
      }
    },
  );
  const requests = ['request PEER_LOST', 'request undefined'];
  expect(results[0]).toEqual([
    [['PEER_LOST true'], ['close undefined', 'error PEER_LOST', ...requests]],
    [['PEER_LOST undefined'], ['close PEER_LOST', 'error PEER_LOST', ...requests]],
  ]);
});

it('iterators, streams and servers end when asked, and lose nothing', async () => {
  await runJob({ ...unrelated, size: 1 }, async ({ runtime, rankwire, input: path, assert, require }) => {
    const { once } = require('node:events');
    const { Readable, Writable, promises } = require('node:stream');
    const { text } = require('node:stream/consumers');
    const { setImmediate } = require('node:timers/promises');
    const sink = () => new Writable({ objectMode: true, write: (_chunk, _encoding, done) => done() });
    const abortSoon = () => ({ signal: AbortSignal.timeout(5) });
    const other = await rankwire.init({ job: false });
    const listener = await runtime.listen({ path });

    await assert.rejects(promises.pipeline(Readable.from(listener), sink(), abortSoon()), { name: 'AbortError' });
    const [a, b] = await Promise.all([listener.accept(), other.connect({ path })]);
    await assert.rejects(promises.pipeline(Readable.from(a.values()), sink(), abortSoon()), { name: 'AbortError' });
    await b.sendValue('kept');
    assert.equal((await a.recvValue()).value, 'kept');

    const aborted = await Promise.all([once(a.stream(abortSoon()), 'error'), once(b.stream(), 'error')]);
    assert.deepEqual(
      aborted.map(([error]) => error.name),
      ['AbortError', 'AbortError'],
    );

    const [writer, reader] = [a.stream(), b.stream()];
    assert.throws(() => a.stream(), { code: 'INVALID_ARGUMENT' });
    const chunk = Buffer.alloc(2 ** 16, 'x');
    for (let i = 0; i < 64; i++) writer.write(chunk);
    await once(reader, 'readable');
    for (let i = 0; i < 50; i++) await setImmediate();
    assert(reader.readableLength < 1.3 * 2 ** 20 && writer.writableLength > 0);
    writer.end();
    assert.equal((await text(reader)).length, 2 ** 22);
    writer.destroy();
    const failed = once(reader, 'error');
    while (!reader.destroyed) await setImmediate(reader.write('unheard'));
    assert.equal((await failed)[0].code, 'ABORTED');

    const stop = new AbortController();
    const served = a.serve((value) => (stop.abort(), setImmediate(value)), { signal: stop.signal });
    await assert.rejects(a.serve(String), { code: 'INVALID_ARGUMENT' });
    assert.deepEqual(await Promise.all([b.request('begun'), served]), ['begun', undefined]);

    const thrown = [
      'text',
      new DOMException('too slow', 'TimeoutError'),
      Object.assign(new TypeError('odd'), { f() {}, code: 7, status: 404 }),
      Object.defineProperty(new Error('unreadable'), 'code', { get: assert.fail }),
    ];
    const [dupA, dupB] = [a.dup(), b.dup()];
    const dupServed = dupA.serve((index) => Promise.reject(thrown[index]));
    const [first, ...errors] = await Promise.all(thrown.map((_, at) => dupB.request(at).catch((e) => e)));
    assert.equal(first, 'text');
    assert.deepEqual(
      errors.map((error) => `${error} ${error.code}`),
      ['TimeoutError: too slow 23', 'TypeError: odd 7', 'Error: unreadable undefined'],
    );
    assert(errors[1] instanceof TypeError && errors[1].status === 404);
    dupA.free();
    await dupServed;

    // A writer that is done has no listener for errors, and a reader still gets what was sent before the close.
    await promises.pipeline(Readable.from(['last words']), b.stream({ tag: 1 }));
    await other.close();
    await a.closed;
    assert.equal(await text(a.stream({ tag: 1 })), 'last words');
    assert.deepEqual(runtime.pending(), []);
  });
});

it('a broadcast of a value reaches every rank from every root, and one that gives up tells those below it', async () => {
  const { results } = await runJob({ size: 6 }, async ({ world, rank, assert }) => {
    for (let root = 0; root < world.size; root++) assert.equal(await world.broadcastValue(rank, { root }), root);
    // Rank 2 passes the value on to rank 3.
    const signal = rank === 2 ? AbortSignal.abort() : undefined;
    if (rank === 0) await world.recvValue({ from: 3 });
    const outcome = await world.broadcastValue(new Uint8Array(2 ** 20), { root: 0, signal }).catch(({ code }) => code);
    if (rank === 3) await world.sendValue('told', { to: 0 });
    await world.barrier();
    return outcome.length === 2 ** 20 || outcome;
  });
  expect(results).toEqual([true, true, 'ABORTED', 'ABORTED', true, true]);
});

it('requests to a freed communicator that was never served give their credit back', async () => {
  await runJob({ params: { messaging_unexpected_limit: '64k' } }, async ({ runtime, world, rank, assert }) => {
    const [freedEarly, freedLate] = [world.dup(), world.dup()];
    if (rank === 1) freedEarly.free();
    await world.barrier();
    if (rank === 0) {
      const ask = (dup) => assert.rejects(dup.request(new Uint8Array(1000), { to: 1, timeout: 50 }));
      await Promise.all([freedEarly, freedLate].flatMap((dup) => Array.from({ length: 10 }, () => ask(dup))));
    }
    await world.barrier();
    freedLate.free();
    assert.equal(runtime.stats().messaging_unexpected_bytes, 0);
  });
});
