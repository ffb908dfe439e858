// The acts in which a whole group takes part. Each takes a Round.
const assert = require('node:assert/strict');
const { NO_RANK } = require('../../dist');
const { checkAgainstSerialModel } = require('../../dist/test/conformance/serial-model');
const { range, shuffled } = require('../../dist/test/conformance/tools');
const { checkValue, valueOf } = require('./pair-acts');

const integersOf = (round, length, ...keys) => new Int32Array(round.bytesOf(4 * length, ...keys).buffer);

function sumOf(length, terms) {
  const sum = new Int32Array(length);
  for (const term of terms) for (let index = 0; index < length; index++) sum[index] += term[index];
  return sum;
}

/** One collective again and again, on the same arrays with new contents, as a solver's loop calls it. */
function repeatedCollective(round, group = round.team) {
  const { rank, size } = group;
  const [block, root] = [round.sizeOf(0) >> 4, round.shared(size)];
  const length = block * size;
  const mine = (array) => array.subarray(rank * block, (rank + 1) * block);
  const joined = (parts) =>
    Buffer.concat(parts.map((part) => new Uint8Array(part.buffer, part.byteOffset, part.byteLength)));
  const [data, into] = [0, 1].map(() => new Int32Array(length));
  const [op, part] = ['sum', into.subarray(0, block)];
  // The arguments, where the result goes, and what it should be, given every rank's data.
  const calls = {
    allreduce: [[data, { op, into }], into, (all) => sumOf(length, all)],
    scan: [[data, { op, into }], into, (all) => sumOf(length, all.slice(0, rank + 1))],
    exscan: [[data, { op, into }], into, (all) => sumOf(length, all.slice(0, rank))],
    reduceScatter: [[data, { op, into: part }], part, (all) => sumOf(block, all.map(mine))],
    reduce: [[data, { op, root }], data, (all) => (rank === root ? sumOf(length, all) : all[rank])],
    broadcast: [[data, { root }], data, (all) => all[root]],
    allgather: [[data.subarray(0, block), { into }], into, (all) => joined(all.map((each) => each.subarray(0, block)))],
    alltoall: [[data, { into }], into, (all) => joined(all.map(mine))],
  };
  const [name, [args, result, expect]] = Object.entries(calls)[round.shared(Object.keys(calls).length)];
  return round.unlessBroken(async () => {
    for (const step of range(round.repeats)) {
      const all = range(size).map((owner) => integersOf(round, length, owner, step));
      data.set(all[rank]);
      await round.call(group, name, ...args);
      round.check(result, expect(all));
    }
  });
}

function everyCollective(round) {
  return round.unlessBroken(() => checkAgainstSerialModel(round.team, round.sizeOf(0) >> 8, round.shared(2) === 0));
}

function valueCollectives(round) {
  const { team, ranks } = round;
  const root = round.shared(team.size);
  const isRoot = team.rank === root;
  const all = () => ranks.map((rank) => valueOf(round, rank));
  const calls = [
    async () => checkValue(round, await round.call(team, 'broadcastValue', isRoot && valueOf(round, 0), { root }), 0),
    async () => checkValue(round, await round.call(team, 'scatterValues', isRoot && all(), { root }), team.rank),
    async () => {
      const gathered = await round.call(team, 'gatherValues', valueOf(round, team.rank), { root });
      if (isRoot) for (const rank of ranks) checkValue(round, gathered[rank], rank);
    },
  ];
  return round.unlessBroken(calls[round.shared(calls.length)]);
}

async function grids(round) {
  const periodic = [round.shared(2) === 0, round.shared(2) === 0];
  const grid = round.team.cartesian({ dims: [0, 0], periodic });
  const dimension = round.shared(2);
  const { from, to } = grid.shift(dimension, 1);
  const into = round.buffer(round.ceiling);
  await round.unlessLost([from, to], async () => {
    const { bytes } = await round.call(grid, 'sendrecv', round.messageOf(grid.rank), { to, into, from });
    round.check(into.subarray(0, bytes), from === NO_RANK ? new Uint8Array(0) : round.messageOf(from));
  });
  const line = grid.sub([dimension === 0, dimension === 1]);
  assert.equal(line.rank, grid.coords[dimension]);
  grid.free();
  await repeatedCollective(round, line);
  line.free();
}

async function subgroups(round) {
  const members = shuffled(round.ranks, round.shared(2 ** 30)).slice(round.shared(round.team.size));
  const group = round.team.subgroup(members);
  assert.equal(group?.rank ?? -1, members.indexOf(round.team.rank));
  if (group === null) return;
  await repeatedCollective(round, group);
  group.free();
}

/** Everybody adds into overlapping ranges of everybody's part at once. */
function accumulate(round) {
  const { team, ranks } = round;
  const length = 1 + (round.ceiling >> 4);
  const steps = range(Math.ceil(round.repeats / 16));
  const termOf = (...keys) => {
    const data = integersOf(round, round.sizeOf(...keys) >> 4, ...keys);
    return { data, start: round.randomFor(...keys, 0)(length - data.length) };
  };
  return round.unlessBroken(async () => {
    const window = await (round.shared(2)
      ? team.allocateWindow(4 * length)
      : team.createWindow(new Int32Array(length)));
    const add = (to, { data, start }) => window.accumulate(data, { op: 'sum', to, offset: 4 * start });
    // After a death, a living rank may have failed to open its part, or have closed it already.
    const codes = ['PEER_LOST', 'CLOSED'];
    await Promise.all(
      ranks.flatMap((to) =>
        steps.map((step) => round.unlessLost(ranks, () => add(to, termOf(team.rank, to, step)), codes)),
      ),
    );
    try {
      await round.call(window, 'fence');
      const expected = new Int32Array(length);
      for (const { data, start } of ranks.flatMap((from) => steps.map((step) => termOf(from, team.rank, step)))) {
        data.forEach((value, index) => (expected[start + index] += value));
      }
      round.check(window.local, expected);
    } finally {
      await window.close();
    }
  });
}

module.exports = { acts: { repeatedCollective, everyCollective, valueCollectives, grids, subgroups, accumulate } };
