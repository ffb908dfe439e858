// What a hit costs: one acquire and its release, in random order over a full cache. Run it after `npm run build`.
const { arrayMrCache } = require('../../dist/components/mrcache/array');
const { treeMrCache } = require('../../dist/components/mrcache/tree');
const { Counters } = require('../../dist/framework/counters');
const { seededRandom } = require('../../dist/test/conformance/tools');

const SLICE = 4096;
const HITS = 2 ** 18;
const PASSES = 9;
const CASES = [
  { component: arrayMrCache, entries: 16, buffers: 16, targetNs: 100 },
  { component: treeMrCache, entries: 16, buffers: 16, targetNs: 100 },
  { component: treeMrCache, entries: 10_000, buffers: 10_000, targetNs: 300 },
  { component: treeMrCache, entries: 10_000, buffers: 1, targetNs: 300 },
];

function regionsOf(entries, buffers) {
  const allocationLength = (entries / buffers) * SLICE;
  return Array.from({ length: entries }, (_, index) => {
    const buffer = Math.floor((index * SLICE) / allocationLength);
    const [address, allocationAddress] = [2 ** 46 + index * SLICE, 2 ** 46 + buffer * allocationLength];
    return {
      kind: 1,
      address,
      length: SLICE,
      bufferId: buffer + 1,
      allocationAddress,
      allocationLength,
      heapOffset: -1,
    };
  });
}

function timePass(cache, order) {
  const start = process.cpuUsage();
  for (let i = 0; i < order.length; i++) cache.release(cache.acquire(order[i], 0));
  const { user, system } = process.cpuUsage(start);
  return (1000 * (user + system)) / order.length;
}

function measure({ component, entries, buffers, targetNs }) {
  const counters = new Counters();
  const module = component.open({ params: { maxEntries: entries, maxBytes: Infinity, checkStale: true } });
  const cache = module.createCache({ register: () => ({}), deregister() {} }, { counters, pinsMemory: true });
  const regions = regionsOf(entries, buffers);
  timePass(cache, regions);
  const random = seededRandom(1);
  const order = Array.from({ length: HITS }, () => regions[random(entries)]);
  const ns = Math.round(Math.min(...Array.from({ length: PASSES }, () => timePass(cache, order))));
  if (counters.snapshot().misses !== entries) throw new Error('the timed passes did not all hit');
  return { cache: component.name, entries, buffers, ns, targetNs, met: ns <= targetNs };
}

console.table(CASES.map(measure));
