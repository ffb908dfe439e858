const { MemoryKind } = require('rankwire');

const resizes = new WeakMap();
const { resize } = ArrayBuffer.prototype;
ArrayBuffer.prototype.resize = function (length) {
  resizes.set(this, (resizes.get(this) ?? 0) + 1);
  return resize.call(this, length);
};

/**
 * Pins memory as a NIC does: a pin reaches the pages that were there when it was made, whatever lies at their address
 * later. It trusts no buffer id. Instead it watches which ArrayBuffer each address was last taken from.
 */
class PageTable {
  #owners = new Map();
  #resolve;
  #onStale;

  constructor(resolve, onStale) {
    this.#resolve = resolve;
    this.#onStale = onStale;
    const memory = resolve('memory');
    const describe = memory.describe.bind(memory);
    memory.describe = (bytes, offset, length) => {
      const region = describe(bytes, offset, length);
      this.#owners.set(region.allocationAddress, new WeakRef(bytes.buffer));
      return region;
    };
  }

  /** Gives `read(at, length)` and `write(at, bytes)`, with `at` counted from the region's start. */
  pin(region) {
    const pages = region.kind & MemoryKind.Host ? this.#hostPages(region) : this.#devicePages(region);
    const oldPages = pages.read(0, region.length);
    const stale = {
      read: (at, length) => oldPages.slice(at, at + length),
      write: (at, bytes) => oldPages.set(bytes, at),
    };
    const current = () => (pages.areThere() ? pages : (this.#onStale(), stale));
    return { read: (at, length) => current().read(at, length), write: (at, bytes) => current().write(at, bytes) };
  }

  #hostPages({ address, allocationAddress }) {
    const owner = this.#owners.get(allocationAddress);
    const generation = resizes.get(owner.deref());
    const view = (at, length) => new Uint8Array(owner.deref(), address - allocationAddress + at, length);
    return {
      areThere: () => owner.deref()?.byteLength > 0 && resizes.get(owner.deref()) === generation,
      read: (at, length) => view(at, length).slice(),
      write: (at, bytes) => view(at, bytes.length).set(bytes),
    };
  }

  /** The driver's own id tells whether the allocation is still the same. */
  #devicePages({ address, device: { accelerator, ordinal } }) {
    const { module } = this.#resolve('registry').openNamedSync({ name: 'accelerator' }, accelerator);
    const { id } = module.identify(address);
    const device = module.device(ordinal);
    const copy = (direction, at, bytes) => {
      const host = Number(require('koffi').address(bytes));
      const [to, from] = direction === 'h2d' ? [address + at, host] : [host, address + at];
      device.copy(direction, to, from, bytes.length);
      device.synchronize();
      return bytes;
    };
    return {
      areThere: () => module.identify(address)?.id === id,
      read: (at, length) => copy('d2h', at, new Uint8Array(length)),
      write: (at, bytes) => copy('h2d', at, bytes),
    };
  }
}

module.exports = { PageTable };
