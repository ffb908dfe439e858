import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { arrayMrCache } from '../../../components/mrcache/array';
import { noMrCache } from '../../../components/mrcache/none';
import { treeMrCache } from '../../../components/mrcache/tree';
import { MemoryKind } from '../../../framework/contracts/memory';
import { Access } from '../../../framework/contracts/mrcache';
import { Counters } from '../../../framework/counters';
import { RankwireError } from '../../../framework/errors';
import { checkMrCache } from '../../conformance/mrcache';
import { describeIf } from '../../support/requires';

const COMPONENTS = { array: arrayMrCache, tree: treeMrCache, none: noMrCache };
const BUFFER = 0x10000;

const open = (name, params = {}) =>
  COMPONENTS[name].open({ params: { maxEntries: 16, maxBytes: Infinity, checkStale: true, ...params } });

function setUp(name, { budget = Infinity, pinsMemory = true, ...params } = {}) {
  const counters = new Counters();
  const live = new Set();
  const registrar = {
    register({ bufferId, address, length, allocationAddress }, access) {
      if (budget < Infinity && [...live].reduce((sum, pin) => sum + pin.length, length) > budget) {
        throw new RankwireError('RESOURCE_EXHAUSTED', 'over budget');
      }
      const pin = { bufferId, offset: address - allocationAddress, length, access };
      live.add(pin);
      return pin;
    },
    deregister: (pin) => live.delete(pin),
  };
  const cache = open(name, params).createCache(registrar, { counters, pinsMemory });
  const use = (region, access = Access.LocalRead) => {
    const entry = cache.acquire(region, access);
    cache.release(entry);
    return entry.registration;
  };
  const liveIds = () => [...live].map(({ bufferId }) => bufferId);
  return { cache, use, live, liveIds, stats: () => counters.snapshot() };
}

function region(bufferId, offset = 0, length = 100, { at = bufferId, kind = MemoryKind.UnregisteredHost } = {}) {
  const allocationAddress = 2 ** 40 + at * BUFFER;
  const address = allocationAddress + offset;
  return { kind, bufferId, address, length, allocationAddress, allocationLength: BUFFER, heapOffset: -1 };
}

describe('a random workload keeps the contract', () => {
  it.each([
    ['none', { maxEntries: 0 }],
    ['array', { maxEntries: 16 }],
    ['array', { maxEntries: 2, checkStale: false }],
    ['array', { maxEntries: 16, maxBytes: 5000, checkStale: false }],
    ['tree', { maxEntries: Infinity }],
    ['tree', { maxEntries: 2 }],
    ['tree', { maxEntries: 16, maxBytes: 5000 }],
  ])('%s with %j', (name, params) => checkMrCache(open(name, params), { ...params, rounds: 12 }));

  it('exposes a cache that takes an address for an identity', () => {
    const byAddress = {
      createCache(registrar, options) {
        const cache = open('tree').createCache(registrar, options);
        const firstIds = new Map();
        const acquire = cache.acquire.bind(cache);
        cache.acquire = (wanted, access) => {
          if (!firstIds.has(wanted.allocationAddress)) firstIds.set(wanted.allocationAddress, wanted.bufferId);
          return acquire({ ...wanted, bufferId: firstIds.get(wanted.allocationAddress) }, access);
        };
        return cache;
      },
    };
    expect(() => checkMrCache(byAddress)).toThrow('a stale hit');
  });
});

describe.each(['array', 'tree'])('%s', (name) => {
  it('hits within an entry, and misses one byte past it', () => {
    const { use, stats } = setUp(name);
    const first = use(region(1, 10, 100));
    expect(use(region(1, 10, 100))).toBe(first);
    expect(use(region(1, 109, 1))).toBe(first);
    expect(use(region(1, 109, 2))).not.toBe(first);
    expect(use(region(1, 9, 2))).not.toBe(first);
    expect(stats()).toMatchObject({ hits: 2, misses: 3, pinned_bytes: 104, entries: 3 });
  });

  it('evicts the entry that has been idle longest', () => {
    const { use, liveIds, stats } = setUp(name, { maxEntries: 3 });
    for (const id of [1, 2, 3, 1, 4, 5]) use(region(id));
    expect(liveIds()).toEqual([1, 4, 5]);
    expect(stats().evictions).toBe(2);
  });

  it('evicts by bytes, but not for a region that could never fit', () => {
    const { use, liveIds } = setUp(name, { maxBytes: 250 });
    for (const id of [1, 2, 3]) use(region(id));
    expect(use(region(4, 0, 251)).length).toBe(251);
    expect(liveIds()).toEqual([2, 3]);
  });

  it('serves 4 slices of each of 5 buffers at once from 2 entries', () => {
    const { cache, live } = setUp(name, { maxEntries: 2 });
    const entries = [1, 2, 3, 4, 5].flatMap((id) => [0, 1, 2, 3].map((n) => cache.acquire(region(id, 100 * n), 0)));
    expect(entries.map(({ registration }) => registration)).toEqual([...live]);
    for (const entry of entries) cache.release(entry);
    expect(live.size).toBe(2);
  });

  it('evicts no more than a refusal calls for', () => {
    const { use, liveIds } = setUp(name, { budget: 300 });
    for (const id of [1, 2, 3, 4]) use(region(id));
    expect(liveIds()).toEqual([2, 3, 4]);
  });

  it('widens device memory to its allocation, outside the byte limit, and misses when the address is reused', () => {
    const { use, stats } = setUp(name, { maxBytes: 10 });
    const onDevice = { at: 1, kind: MemoryKind.Device };
    expect(use(region(1, 500, 8, onDevice))).toMatchObject({ offset: 0, length: BUFFER });
    use(region(1, 9000, 8, onDevice));
    expect(use(region(2, 500, 8, onDevice)).bufferId).toBe(2);
    expect(stats()).toMatchObject({ hits: 1, misses: 2 });
  });

  it('registers only what was asked if the whole allocation is refused', () => {
    const { use, liveIds } = setUp(name, { budget: 300 });
    use(region(1));
    expect(use(region(2, 500, 8, { kind: MemoryKind.Device }))).toMatchObject({ offset: 500, length: 8 });
    expect(liveIds()).toEqual([1, 2]);
  });

  it('counts the entries of a buffer that is gone as stale', () => {
    const { cache, use, liveIds, stats } = setUp(name);
    [region(1), region(1, 200), region(2)].forEach((each) => use(each));
    cache.invalidate(1);
    expect(liveIds()).toEqual([2]);
    expect(stats()).toMatchObject({ stale: 2, evictions: 0, pinned_bytes: 100 });
  });
});

it.each(Object.keys(COMPONENTS))('%s registers neither zero bytes nor anything after close', (name) => {
  const { cache, use, live } = setUp(name);
  expect(() => use(region(1, 0, 0))).toThrow(expect.objectContaining({ code: 'INVALID_ARGUMENT' }));
  cache.close();
  expect(() => use(region(1))).toThrow(expect.objectContaining({ code: 'CLOSED' }));
  expect(live.size).toBe(0);
});

it.each([
  [{ checkStale: true }, [2]],
  [{ checkStale: false }, [1, 2]],
  [{ checkStale: true, pinsMemory: false }, [1, 2]],
])('array with %j, given a new buffer at an old address, keeps %j', (params, kept) => {
  const { use, liveIds } = setUp('array', params);
  use(region(1));
  expect(use(region(2, 0, 100, { at: 1 })).bufferId).toBe(2);
  expect(liveIds()).toEqual(kept);
});

describe('tree', () => {
  it('upgrades an entry to both sets of rights, and leaves the old one to its user', () => {
    const { cache, use, live } = setUp('tree');
    const held = cache.acquire(region(1, 0, 1000), Access.RemoteRead);
    const upgraded = use(region(1, 10, 10), Access.LocalWrite);
    expect(upgraded).toMatchObject({ offset: 0, length: 1000, access: Access.RemoteRead | Access.LocalWrite });
    expect(live.size).toBe(2);
    cache.release(held);
    expect([...live]).toEqual([upgraded]);
    expect(use(region(1, 0, 1000), Access.RemoteRead)).toBe(upgraded);
  });

  it('drops the entries that a new one encloses', () => {
    const { use, live } = setUp('tree');
    for (const offset of [100, 300, 500]) use(region(1, offset));
    use(region(1, 100, 450));
    expect([...live].map(({ offset, length }) => [offset, length])).toEqual([
      [500, 100],
      [100, 450],
    ]);
  });

  it('finds each of 10,000 slices', () => {
    const { use, stats } = setUp('tree', { maxEntries: Infinity });
    const slices = Array.from({ length: 10_000 }, (_, n) => region(1, ((n * 7919) % 10_000) * 6, 8));
    const pins = slices.map((slice) => use(slice));
    expect(slices.every((slice, n) => use(slice) === pins[n])).toBe(true);
    expect(stats()).toMatchObject({ hits: 10_000, misses: 10_000 });
  });
});

const noPrlimit = spawnSync('prlimit', ['--version']).status !== 0 && 'prlimit (util-linux)';

describeIf(noPrlimit)('the default byte limit', () => {
  it('is RLIMIT_MEMLOCK for a process without CAP_IPC_LOCK', () => {
    const unprivileged = process.geteuid() === 0 ? ['setpriv', '--bounding-set=-ipc_lock', '--inh-caps=-ipc_lock'] : [];
    const limits = JSON.stringify(join(__dirname, '../../../dist/components/mrcache/base/limits'));
    const script = `require(${limits}).defaultByteLimit()`;
    const { stdout } = spawnSync('prlimit', ['--memlock=32768', ...unprivileged, process.execPath, '-p', script]);
    expect(Number(stdout)).toBe(32768);
  });
});
