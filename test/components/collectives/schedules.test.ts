import { params } from '../../../components/collectives/base/params';
import { Planner } from '../../../components/collectives/base/planner';
import { tunedCollectives } from '../../../components/collectives/tuned';
import { INPUT, OUTPUT } from '../../../framework/contracts/algorithms';

const range = (length: number) => Array.from({ length }, (_, index) => index);
const SIZES = [...range(10).slice(1), 12, 16, 17];
const ROOTED = ['broadcast', 'reduce'];
const KINDS = [...ROOTED, 'allreduce', 'allgather', 'alltoall'];
const REDUCER = { id: 1, elementSize: 1 };

function plannerOf(rank, size, threshold) {
  const thresholds = Object.fromEntries(Object.keys(params).map((name) => [name, threshold]));
  const choices = Object.fromEntries(Object.keys(tunedCollectives.params).map((name) => [name, 'auto']));
  const module = tunedCollectives.open({ params: choices, base: { thresholds } });
  const planner = new Planner({ rank, size }, [{ name: 'tuned', module, configuration: 0 }]);
  return {
    plan(kind, bytes, root, reducer, sizes) {
      const call = planner.callOf(kind, bytes, { root, reducer, sizes });
      return { signature: call.signature, schedule: planner.planOf(call).schedule };
    },
  };
}

/**
 * Runs every rank's schedule on symbols in place of bytes. Nothing is buffered, so a schedule that relies on an eager
 * send gets stuck, and one that overwrites what it is still sending gives a wrong answer.
 */
function simulate(plans, inputOf: (rank: number) => string[], eager = false) {
  const ranks = plans.map((plan, rank) => ({ plan, next: 0, open: [], areas: [inputOf(rank), [], []] }));
  const read = ({ areas }, { area, offset, length }) => range(length).map((index) => areas[area][offset + index]);
  const write = ({ areas }, { area, offset }, values) =>
    values.forEach((value, i) => (areas[area][offset + i] = value));
  const isSend = (step) => step.action.startsWith('send');
  const mustWait = (state) => state.open.some((step) => !(eager && isSend(step)));

  for (let moved = true; moved;) {
    moved = false;
    for (const [rank, state] of ranks.entries()) {
      const { steps } = state.plan.schedule;
      for (let step; (step = steps[state.next]) && !(step.waits && mustWait(state)); state.next++, moved = true) {
        if (step.action === 'copy') write(state, step.span, read(state, step.source));
        else state.open.push({ ...step, copy: step.action === 'sendCopy' ? read(state, step.span) : null });
      }
      for (const receive of state.open.filter((step) => !isSend(step))) {
        const sender = ranks[receive.peer];
        const send = sender.open.find((step) => isSend(step) && step.peer === rank);
        if (!send) continue;
        if (sender.plan.signature !== state.plan.signature) return { outcome: 'mismatch' };
        if (send.span.length !== receive.span.length) return { outcome: 'wrong length' };
        const values = send.copy ?? read(sender, send.span);
        const mine = read(state, receive.source);
        const combined = (value, i) => (receive.peer < rank ? `(${value} ${mine[i]})` : `(${mine[i]} ${value})`);
        write(state, receive.span, receive.action === 'combine' ? values.map(combined) : values);
        sender.open.splice(sender.open.indexOf(send), 1);
        state.open.splice(state.open.indexOf(receive), 1);
        moved = true;
      }
    }
  }
  const done = ranks.every(({ open, next, plan }) => open.length === 0 && next === plan.schedule.steps.length);
  return { outcome: done ? 'done' : 'stuck', outputs: ranks.map(({ areas }) => areas[OUTPUT]) };
}

const symbols = (rank, length) => range(length).map((index) => `${rank}.${index}`);

function outputsOf(size, threshold, plan, inputLength: (rank: number) => number) {
  const plans = range(size).map((rank) => plan(plannerOf(rank, size, threshold)));
  for (const { schedule } of plans) {
    expect(schedule.steps.filter(({ action, span }) => !action.startsWith('send') && span.area === INPUT)).toEqual([]);
  }
  const { outcome, outputs } = simulate(plans, (rank) => symbols(rank, inputLength(rank)));
  expect(outcome).toBe('done');
  return outputs;
}

const rootsOf = (size) => (size <= 9 ? range(size) : [0, 1, size >> 1, size - 1]);
const onlyAt = (root, size, value) => range(size).map((rank) => (rank === root ? value : []));

describe.each([
  ['small', Infinity],
  ['large', 0],
])('the algorithms for %s data, on 1 to 17 ranks', (_, threshold) => {
  it('broadcast from any root', () => {
    for (const size of SIZES) {
      for (const root of rootsOf(size)) {
        const outputs = outputsOf(
          size,
          threshold,
          (planner) => planner.plan('broadcast', 11, root, null),
          () => 11,
        );
        expect(outputs).toEqual(range(size).map((rank) => (rank === root ? [] : symbols(root, 11))));
      }
    }
  });

  it('reduce in rank order, with brackets that depend only on the number of ranks', () => {
    for (const size of SIZES) {
      const allreduce = (planner) => planner.plan('allreduce', 11, 0, REDUCER);
      const [expected] = outputsOf(size, Infinity, allreduce, () => 11);
      const unbracketed = expected.map((value) => value.replace(/[()]/g, '').split(' '));
      expect(unbracketed).toEqual(range(11).map((index) => range(size).map((rank) => `${rank}.${index}`)));
      expect(outputsOf(size, threshold, allreduce, () => 11)).toEqual(range(size).map(() => expected));
      for (const root of rootsOf(size)) {
        const outputs = outputsOf(
          size,
          threshold,
          (planner) => planner.plan('reduce', 11, root, REDUCER),
          () => 11,
        );
        expect(outputs).toEqual(onlyAt(root, size, expected));
      }
    }
  });

  it.each(['equal', 'unequal'])('allgather and reduceScatter %s blocks', (blocks) => {
    for (const size of SIZES) {
      const sizes = blocks === 'equal' ? undefined : range(size).map((rank) => (rank * 7 + 2) % 4);
      const lengthOf = (rank) => sizes?.[rank] ?? 2;
      const all = range(size).flatMap((rank) => symbols(rank, lengthOf(rank)));
      const run = (kind, bytes, inputLength) =>
        outputsOf(size, threshold, (planner) => planner.plan(kind, bytes, 0, REDUCER, sizes), inputLength);
      expect(run('allgather', 2, lengthOf)).toEqual(range(size).map(() => all));
      const dealt = run('reduceScatter', all.length, () => all.length);
      expect(dealt.map(({ length }) => length)).toEqual(range(size).map(lengthOf));
      expect(dealt.flat()).toEqual(run('allreduce', all.length, () => all.length)[0]);
    }
  });

  it.each(['scan', 'exscan'])('%s in rank order', (kind) => {
    for (const size of SIZES) {
      const outputs = outputsOf(
        size,
        threshold,
        (planner) => planner.plan(kind, 1, 0, REDUCER),
        () => 1,
      );
      const operandsOf = (rank) => range(kind === 'scan' ? rank + 1 : rank).map((lower) => `${lower}.0`);
      expect(outputs.map(([value = '']) => value.match(/[\d.]+/g) ?? [])).toEqual(range(size).map(operandsOf));
    }
  });

  it('transpose blocks in an alltoall', () => {
    for (const size of SIZES) {
      const outputs = outputsOf(
        size,
        threshold,
        (planner) => planner.plan('alltoall', 2, 0, null),
        () => 2 * size,
      );
      expect(outputs).toEqual(
        range(size).map((to) => range(size).flatMap((from) => symbols(from, 2 * to + 2).slice(-2))),
      );
    }
  });
});

it.each(KINDS)('some rank sees the mismatch, whichever ranks of a %s are over the threshold', (kind) => {
  for (const size of [2, 3, 4, 5, 6]) {
    for (const root of ROOTED.includes(kind) ? range(size) : [0]) {
      for (let over = 1; over < 2 ** size - 1; over++) {
        const plans = range(size).map((rank) =>
          plannerOf(rank, size, 1).plan(kind, 1 + ((over >> rank) & 1), root, REDUCER),
        );
        for (const eager of [false, true]) expect(simulate(plans, () => [], eager).outcome).toBe('mismatch');
      }
    }
  }
});

describe('on 1024 ranks', () => {
  const sendsOf = (rank, threshold, kind, bytes) =>
    plannerOf(rank, 1024, threshold)
      .plan(kind, bytes, 0, REDUCER)
      .schedule.steps.filter(({ action }) => action.startsWith('send'));

  it.each(['barrier', 'scan', 'exscan', ...KINDS])(
    'a small %s takes at most two messages a round for ten rounds',
    (kind) => {
      for (const rank of [0, 1, 511, 1023]) expect(sendsOf(rank, Infinity, kind, 8).length).toBeLessThanOrEqual(20);
    },
  );

  it.each(['broadcast', 'reduce', 'allreduce'])('no rank of a large %s sends its data more than twice', (kind) => {
    for (const rank of [0, 1, 512, 1023]) {
      const sent = sendsOf(rank, 0, kind, 2 ** 20).reduce((sum, { span }) => sum + span.length, 0);
      expect(sent).toBeLessThanOrEqual(2 * 2 ** 20);
    }
  });
});
