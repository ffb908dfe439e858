const { Access, MemoryKind, RankwireError } = require('rankwire');
const { PageTable } = require('./pages');

const NEEDS = { put: Access.RemoteWrite, get: Access.RemoteRead, atomic: Access.RemoteAtomic };

/** The registrations and the rules of a strict RDMA NIC. Breaking a rule is counted, and fails the process. */
class Nic {
  registrations = new Map();
  #pinned;
  #lastKey = 0;
  #pages;

  constructor(params, counters, resolve) {
    this.params = params;
    this.counters = counters;
    this.#pinned = counters.counter('pinned');
    this.#pages = new PageTable(resolve, () => this.#report('a registration was used after its pages had gone'));
  }

  check(holds, rule) {
    if (holds) return;
    this.#report(rule);
    throw new Error(rule);
  }

  register(region, access) {
    const { address, length, allocationAddress, allocationLength, kind } = region;
    this.check(length > 0, 'zero bytes were registered');
    const isWithin = address >= allocationAddress && address + length <= allocationAddress + allocationLength;
    this.check(isWithin, 'a registration reaches outside its allocation');
    this.check(kind & MemoryKind.Host || this.params.capabilities.includes('device'), 'device memory was registered');
    if (this.#pinned.value + length > this.params.pinBudget) {
      throw new RankwireError('RESOURCE_EXHAUSTED', 'the pin budget is used up');
    }
    const key = Buffer.from(String(++this.#lastKey));
    const registration = { key, address, length, access, users: 0, pages: this.#pages.pin(region) };
    this.registrations.set(String(key), registration);
    this.#pinned.value += length;
    this.counters.counter('registrations').value++;
    return registration;
  }

  deregister(registration) {
    this.check(registration.users === 0, 'a registration was released while a transfer was using it');
    this.check(this.registrations.delete(String(registration.key)), 'a registration was released twice');
    this.#pinned.value -= registration.length;
  }

  /** Checks a posted put or get, and gives the pages of its local side. */
  localSide(direction, { localAddress, localBytes, localOffset, length, registration, remote, remoteOffset }) {
    const [limit, alignment, threshold] = ['Limit', 'Alignment', 'Threshold'].map((n) => this.params[direction + n]);
    const aligned = [localAddress, remote.address + remoteOffset, length].every((value) => value % alignment === 0);
    this.check(length > 0 && length <= limit, `a ${direction} of ${length} bytes is empty or over the limit`);
    this.check(aligned, `a ${direction} is misaligned`);
    this.check(remoteOffset >= 0 && remoteOffset + length <= remote.length, `a ${direction} leaves the attached range`);
    if (registration === null) {
      this.check(length <= threshold && localBytes !== null, `a ${direction} of ${length} bytes is not registered`);
      const view = localBytes.subarray(localOffset, localOffset + length);
      return { read: () => view.slice(), write: (bytes) => view.set(bytes) };
    }
    const access = direction === 'get' ? Access.LocalWrite : Access.LocalRead;
    this.check(this.#covers(registration, localAddress, length, access), `a ${direction} has the wrong local key`);
    const at = localAddress - registration.address;
    return { read: () => registration.pages.read(at, length), write: (bytes) => registration.pages.write(at, bytes) };
  }

  /** The pages that a peer's request reaches, or null if its key does not allow it. */
  remoteSide({ kind, key, address, length }) {
    const registration = this.registrations.get(key);
    if (!registration || !this.#covers(registration, address, length, NEEDS[kind])) return null;
    const at = address - registration.address;
    return { read: () => registration.pages.read(at, length), write: (bytes) => registration.pages.write(at, bytes) };
  }

  close() {
    if (this.registrations.size > 0) this.#report(`${this.registrations.size} registrations outlived the transport`);
  }

  #covers(registration, address, length, access) {
    const inside = address >= registration.address && address + length <= registration.address + registration.length;
    return this.registrations.has(String(registration.key)) && inside && (registration.access & access) === access;
  }

  #report(rule) {
    this.counters.counter('violations').value++;
    console.error(`nic: ${rule}`);
    process.exitCode = 70;
  }
}

module.exports = { Nic };
