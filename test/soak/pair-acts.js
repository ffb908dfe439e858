// The acts in which ranks deal with each other in pairs. Each takes a Round.
const assert = require('node:assert/strict');
const { buffer: readAll } = require('node:stream/consumers');
const { finished } = require('node:stream/promises');
const { setImmediate } = require('node:timers/promises');
const { range } = require('../../dist/test/conformance/tools');

/** Each pair in turn: the lower rank sends a burst, and the higher one answers with another. */
async function bursts(round) {
  const { team, repeats } = round;
  const into = round.buffer(round.ceiling);
  const send = async (to) => {
    for (const step of range(repeats)) await round.call(team, 'send', round.messageOf(team.rank, to, step), { to });
  };
  const receive = async (from) => {
    for (const step of range(repeats)) {
      const { bytes } = await round.call(team, 'recv', into, { from, tag: 0 });
      round.check(into.subarray(0, bytes), round.messageOf(from, team.rank, step));
    }
  };
  for (const peer of round.others) {
    for (const half of peer > team.rank ? [send, receive] : [receive, send]) {
      await round.unlessLost([peer], () => half(peer));
    }
  }
}

async function sendrecv(round) {
  const { rank, size } = round.team;
  const [distance, length, isInPlace] = [round.shared(size), round.sizeOf(0), round.own(2) === 0];
  const [to, from] = [(rank + distance) % size, (rank + size - distance) % size];
  const data = round.buffer(length);
  const into = isInPlace ? data : round.buffer(length);
  for (const step of range(round.repeats)) {
    data.set(round.bytesOf(length, rank, step));
    await round.unlessLost([to, from], async () => {
      const status = await round.call(round.team, 'sendrecv', data, { to, into, from, tag: 1 });
      assert.deepEqual(status, { source: from, tag: 1, bytes: length });
      round.check(into, round.bytesOf(length, from, step));
    });
  }
}

async function batch(round) {
  const { team } = round;
  const lanes = round.ranks.flatMap((peer) => [2, 3].map((tag) => ({ peer, tag })));
  const sends = lanes.map(({ peer, tag }) => ({
    send: round.buffer(round.sizeOf(team.rank, peer, tag)),
    to: peer,
    tag,
  }));
  const receives = lanes.map(({ peer, tag }) => ({
    recv: round.buffer(round.sizeOf(peer, team.rank, tag)),
    from: peer,
    tag,
  }));
  const exchange = team.batch(round.own(2) ? [...sends, ...receives] : [...receives, ...sends]);
  const check = ({ recv, from, tag }, step) =>
    round.check(recv, round.bytesOf(recv.length, from, team.rank, tag, step));
  const waits = [
    () => round.call(exchange, 'wait'),
    async () => {
      while (!exchange.test()) await setImmediate();
    },
    async () => {
      const seen = new Set();
      for (let left = exchange.length; left > 0; left--) {
        await round.unlessLost(round.others, async () => seen.add((await round.call(exchange, 'waitAny')).index));
      }
      assert.equal(exchange.waitAnySync(), null);
      if (seen.size < exchange.length) await exchange.wait().then(() => assert.fail('waitAny left an entry out'));
    },
  ];
  const wait = waits[Math.max(0, round.own(5) - 2)];
  for (const step of range(Math.ceil(round.repeats / 4))) {
    for (const { send, to, tag } of sends) send.set(round.bytesOf(send.length, team.rank, to, tag, step));
    await round.unlessLost(round.others, async () => {
      exchange.start();
      await wait();
      for (const receive of receives) check(receive, step);
    });
  }
}

function valueOf(round, ...keys) {
  const bytes = round.messageOf(...keys);
  const doubles = Float64Array.from(bytes.subarray(0, 4096));
  return { keys, bytes, more: new Map([[BigInt(bytes.length), [doubles, `é${bytes.subarray(0, 20)}`]]]) };
}

function checkValue(round, value, ...keys) {
  const expected = valueOf(round, ...keys);
  round.check(value.bytes, expected.bytes);
  assert.deepEqual(value, expected);
}

function values(round) {
  const { team } = round;
  const steps = range(Math.ceil(round.repeats / 8));
  return round.withEachPeer(
    async (to) => {
      for (const step of steps) await team.sendValue(valueOf(round, team.rank, to, step), { to, tag: 4 });
    },
    async (from) => {
      for (const step of steps)
        checkValue(round, (await team.recvValue({ from, tag: 4 })).value, from, team.rank, step);
    },
  );
}

/** Everybody serves everybody. Some handlers throw, and some requests are given up while they are under way. */
async function requests(round) {
  const service = round.team.dup();
  const { rank } = service;
  const stop = new AbortController();
  const handle = async (value, { source }) => {
    const step = value.keys.at(-1);
    checkValue(round, value, source, rank, step);
    if (step % 3 === 1) await setImmediate();
    if (step % 7 === 6) throw new RangeError(`step ${step}`);
    return valueOf(round, source, rank, step, 1);
  };
  const serving = service.serve(handle, { signal: stop.signal, concurrency: 1 + round.own(8) });
  const ask = async (to, step) => {
    const timeout = round.own(8) === 0 ? round.own(3) : undefined;
    try {
      checkValue(round, await service.request(valueOf(round, rank, to, step), { to, timeout }), rank, to, step, 1);
      assert.notEqual(step % 7, 6);
    } catch (error) {
      const isExpected = error.remote ? error.message === `step ${step}` : error.code === 'TIMEOUT' && timeout >= 0;
      if (!isExpected) throw error;
    }
  };
  const steps = range(Math.ceil(round.repeats / 8));
  await round.withEachPeer(...steps.map((step) => (to) => ask(to, step)));
  const nothing = new Uint8Array(0);
  await round.withEachPeer((peer) => service.sendrecv(nothing, { to: peer, into: new Uint8Array(0), from: peer }));
  stop.abort();
  await serving;
  service.free();
}

/** A frame is checked as it comes, and again just before its release, when later ones have come. */
function borrowedFrames(round) {
  const { team } = round;
  const steps = range(Math.min(round.repeats, 6));
  const send = (step) => (to) => {
    const bytes = round.messageOf(team.rank, to, step);
    const frame = round.buffer(bytes.length);
    frame.set(bytes);
    return team.send(frame, { to, tag: 5 }).then(() => frame.fill(0));
  };
  return round.withEachPeer(...steps.map(send), async (from) => {
    const held = [];
    const check = (frame, step) => round.check(frame.data, round.messageOf(from, team.rank, step));
    try {
      for (const step of steps) {
        held.push(await team.recvMessage({ from, tag: 5, borrow: true }));
        check(held[step], step);
      }
    } finally {
      held.forEach(check);
      for (const frame of held) frame.release();
    }
  });
}

function streams(round) {
  const { team } = round;
  const chunksOf = (from, to) => range(Math.ceil(round.repeats / 8)).map((step) => round.messageOf(from, to, step));
  return round.withEachPeer(async (peer) => {
    const stream = team.stream({ to: peer });
    for (const chunk of chunksOf(team.rank, peer)) stream.write(chunk);
    const [received] = await Promise.all([readAll(stream), finished(stream.end())]);
    round.check(received, Buffer.concat(chunksOf(peer, team.rank)));
  });
}

module.exports = { acts: { bursts, sendrecv, batch, values, requests, borrowedFrames, streams }, valueOf, checkValue };
