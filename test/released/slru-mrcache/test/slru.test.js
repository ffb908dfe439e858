const assert = require('node:assert/strict');
const { test } = require('node:test');
const { Access, MemoryKind } = require('rankwire');
const { checkMrCache } = require('rankwire/conformance');
const { default: slru } = require('..');

const open = (params) => slru.open({ params: { maxEntries: 1024, maxBytes: null, protectedPercent: 80, ...params } });

/** Gives a function that uses each of a run of buffers once, and returns how many had to be registered. */
function workload(params) {
  let registered = 0;
  const registrar = { register: () => registered++, deregister() {} };
  const counters = { counter: () => ({ value: 0 }) };
  const cache = open(params).createCache(registrar, { counters, pinsMemory: true });
  return (first, count) => {
    registered = 0;
    for (let bufferId = first; bufferId < first + count; bufferId++) {
      const [address, length] = [bufferId * 4096, 4096];
      const allocation = { bufferId, allocationAddress: address, allocationLength: length, heapOffset: -1 };
      cache.release(
        cache.acquire({ kind: MemoryKind.UnregisteredHost, address, length, ...allocation }, Access.LocalRead),
      );
    }
    return registered;
  };
}

test('keeps the contract, with room to spare and with tight limits', () => {
  for (const limits of [{}, { maxEntries: 3 }, { maxBytes: 4096 }]) checkMrCache(open(limits), limits);
});

for (const limit of [{ maxEntries: 20 }, { maxBytes: 20 * 4096 }]) {
  test(`a scan leaves the buffers that are used repeatedly cached, under ${Object.keys(limit)}`, () => {
    const use = workload(limit);
    assert.deepEqual([use(1, 10), use(1, 10), use(100, 1000), use(1, 10)], [10, 0, 1000, 0]);
  });

  test(`a new working set displaces an old one, under ${Object.keys(limit)}`, () => {
    const use = workload(limit);
    assert.deepEqual([use(1, 20), use(1, 20), use(100, 4), use(100, 4)], [20, 0, 4, 0]);
  });
}

test('with nothing protected it is plain LRU, which a scan flushes', () => {
  const use = workload({ maxEntries: 20, protectedPercent: 0 });
  assert.deepEqual([use(1, 10), use(1, 10), use(100, 1000), use(1, 10)], [10, 0, 1000, 10]);
});
