// A model of an RDMA NIC, as a third-party transport. Its packets travel over a private instance of shm.
const { defineComponent, param } = require('rankwire');
const { shmTransport } = require('../../../dist/providers/shm');
const { Nic } = require('./nic');
const { Port } = require('./port');

const WIRE = { eagerLimit: 4096, maxFragment: 16 * 1024, ringSize: null, rdmaMinimum: Infinity };

/** One atomic at a time. It reads in one round of progress and writes in the next, so a CPU's update between is lost. */
class AtomicUnit {
  queue = [];

  progress() {
    const [atomic] = this.queue;
    if (!atomic) return 0;
    const { operation, length, operand, expected, pages, answer, previous } = atomic;
    const word = Buffer.alloc(8);
    if (previous === undefined) {
      word.set(pages.read());
      atomic.previous = word.readBigUInt64LE();
      return 1;
    }
    const next = {
      fetchAdd: previous + operand,
      swap: operand,
      compareSwap: previous === expected ? operand : previous,
    };
    word.writeBigUInt64LE(BigInt.asUintN(64, next[operation]));
    pages.write(word.subarray(0, length));
    answer({ previous });
    this.queue.shift();
    return 1;
  }
}

const size = (initial, help) => param.size({ default: initial, help });

module.exports = defineComponent({
  framework: 'transport',
  name: 'nic',
  description: 'A strict model of an RDMA NIC',
  priority: 90,
  params: {
    putThreshold: size(256, 'The largest put that needs no local registration.'),
    getThreshold: size(64, 'The largest get that needs no local registration.'),
    putLimit: size('1m', 'The largest put.'),
    getLimit: size('1m', 'The largest get.'),
    putAlignment: size(1, "Of a put's addresses and length."),
    getAlignment: size(4, "Of a get's addresses and length."),
    granularity: size(1, 'What the NIC says that a key reaches.'),
    pinBudget: size('inf', 'The most bytes that can be registered.'),
    queueDepth: size(16, 'The most open requests to one peer.'),
    capabilities: param.list({ default: 'put,get,atomic32,atomic64', help: 'What the NIC can do.' }),
    neighbours: size(0, 'Ranks below this cannot reach each other by nic.'),
  },

  open({ params, counters, log, resolve }, host) {
    const nic = new Nic(params, counters, resolve);
    const atomics = new AtomicUnit();
    const ports = new Map();
    const { rank } = host.job;
    const wire = shmTransport.open(
      { params: WIRE, counters, log, resolve },
      { ...host, admit: (greeting) => ports.get(host.admit(greeting))?.tap ?? null },
    );
    const sum = (of) => [...ports.values()].reduce((total, port) => total + of(port), 0);
    return {
      attributes: {
        ...params,
        ...WIRE,
        rdmaMinimum: 32 * 1024,
        putLocalRegistrationThreshold: params.putThreshold,
        getLocalRegistrationThreshold: params.getThreshold,
        registrationGranularity: params.granularity,
      },
      address: { rank, wire: wire.address },
      registrar: nic,
      descriptors: wire.descriptors,
      whyUnreachable: (other) => (Math.max(rank, other.rank) < params.neighbours ? 'they are neighbours' : null),
      addPeer(peer) {
        const port = new Port(nic, peer, (atomic) => atomics.queue.push(atomic));
        ports.set(peer, port);
        port.wire = wire.addPeer(port.tap);
        return port;
      },
      progress: () => wire.progress() + atomics.progress() + sum((port) => port.progress()),
      onReadable: () => wire.onReadable(),
      prepareToSleep() {
        const sleep = wire.prepareToSleep();
        return atomics.queue.length + sum((port) => port.isBusy + port.flush()) > 0 ? 0 : sleep;
      },
      close() {
        wire.close();
        nic.close();
      },
    };
  },
});
