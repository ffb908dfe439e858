import { WaitPolicy } from '../../../framework/progress/policy';

const mockWorld = { now: 0, yieldMs: 0, yields: 0, moves: 0 };
jest.mock('../../../framework/platform/cpus', () => ({ leaveCpu: () => mockWorld.moves++ }));
jest.mock('../../../framework/progress/event-loop', () => ({ clock: () => mockWorld.now }));
jest.mock('../../../framework/platform/libc', () => ({
  libc: {
    schedYield() {
      mockWorld.yields++;
      mockWorld.now += mockWorld.yieldMs;
    },
  },
}));

beforeEach(() => Object.assign(mockWorld, { now: 0, yieldMs: 0, yields: 0, moves: 0 }));

function policyFor({ spinMs = 0.2, isInJob = true, hasCpuToItself = true } = {}) {
  const policy = new WaitPolicy(spinMs);
  policy.setPlace({ isInJob, hasCpuToItself });
  return policy;
}

/** Waits for an answer that takes `ms`, and returns how much of that was spent polling. */
function wait(policy, ms, blocking = false) {
  const start = mockWorld.now;
  policy.beginWait();
  while (mockWorld.now < start + ms && policy.mayPoll(mockWorld.now, blocking)) mockWorld.now += 0.004;
  const polled = mockWorld.now - start;
  mockWorld.now = Math.max(mockWorld.now, start + ms);
  policy.onEvent(true);
  return polled;
}

const repeat = (count, action) => Array.from({ length: count }, action);
const sum = (values) => values.reduce((total, value) => total + value);

it('polls for as long as polling is answered, and never beyond the spin time', () => {
  const policy = policyFor();
  expect(Math.min(...repeat(50, () => wait(policy, 0.15)))).toBeGreaterThanOrEqual(0.15);
  expect(wait(policy, 50)).toBeLessThan(0.21);
  expect(wait(policy, 0.15)).toBeGreaterThanOrEqual(0.15);
});

it('sleeps at once after a few waits in vain, and polls again after a few short sleeps', () => {
  const policy = policyFor();
  repeat(50, () => wait(policy, 0.01));
  expect(repeat(20, () => wait(policy, 5)).slice(5)).toEqual(Array(15).fill(0));
  expect(repeat(20, () => wait(policy, 0.1)).slice(6)).not.toContain(0);
});

it("does not poll for a server's quick replies between its slow requests", () => {
  const policy = policyFor({ isInJob: false });
  expect(sum(repeat(100, () => wait(policy, 0.04) + wait(policy, 1)))).toBeLessThan(0.2);
});

it('gives a Sync call outside a job the whole spin time, and a promise a quarter of it', () => {
  expect(wait(policyFor({ isInJob: false }), 5, true)).toBeCloseTo(0.2, 1);
  expect(wait(policyFor({ isInJob: false }), 5, false)).toBeLessThan(0.06);
});

it.each([{ spinMs: 0 }, { hasCpuToItself: false }])('never polls or yields with %o', (place) => {
  const policy = policyFor(place);
  expect([sum(repeat(50, () => wait(policy, 0.001))), mockWorld.yields, policy.spins]).toEqual([0, 0, 0]);
});

it('remembers a shared core past one quick yield, and forgets it after many', () => {
  const policy = policyFor();
  const yieldsInShortWait = (yieldMs) => {
    Object.assign(mockWorld, { yieldMs, yields: 0 });
    wait(policy, 0.002);
    return mockWorld.yields;
  };
  mockWorld.yieldMs = 0.01;
  wait(policy, 0.05);
  expect([0, 0.01, 0, 0].map(yieldsInShortWait)).toEqual([1, 1, 1, 1]);
  expect(repeat(20, () => yieldsInShortWait(0)).at(-1)).toBe(0);
});

it('leaves a core that it keeps handing to a peer, and ever more rarely if that does not help', () => {
  const policy = policyFor();
  mockWorld.yieldMs = 0.004;
  wait(policy, 0.05);
  repeat(50, () => wait(policy, 0.002));
  expect(mockWorld.moves).toBeGreaterThan(0);
  repeat(5000, () => wait(policy, 0.002));
  expect(mockWorld.moves).toBeLessThan(40);
});

it('yields ever more rarely to a stranger that keeps the core for a time slice', () => {
  const policy = policyFor();
  mockWorld.yieldMs = 3;
  repeat(10_000, () => wait(policy, 0.05));
  expect(mockWorld.yields).toBeLessThan(20);
});
