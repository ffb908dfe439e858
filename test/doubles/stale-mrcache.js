// An MR cache with the classic fault: it takes an address for a buffer's identity.
const { BoundedMrCache, defineComponent } = require('rankwire');

class StaleCache extends BoundedMrCache {
  all = new Set();

  find({ address, length }, access) {
    const covers = (entry) => entry.address <= address && address + length <= entry.end && entry.allows(access);
    return [...this.all].find(covers) ?? null;
  }

  add(entry) {
    this.all.add(entry);
  }

  remove(entry) {
    this.all.delete(entry);
  }

  entriesOf(bufferId) {
    return [...this.all].filter((entry) => entry.bufferId === bufferId);
  }
}

module.exports = defineComponent({
  framework: 'mrcache',
  name: 'stale',
  open: () => ({
    createCache: (registrar, options) => new StaleCache(registrar, options, { maxEntries: 64, maxBytes: Infinity }),
  }),
});
