// The shm transport with one fault, chosen by parameter, for the conformance suite to find.
const { defineComponent, param, RankwireError } = require('rankwire');
const { shmTransport } = require('../../dist/providers/shm');

/** Above this size, the pretended device cannot get into memory that is not registered. */
const TRUE_THRESHOLD = 20_000;
const EVERY = 1000;

/** Each changes an endpoint's `send`. */
const SEND_FAULTS = {
  drop: (send, isDue) => (header, data, offset, length) => isDue() || send(header, data, offset, length),
  repeat: (send, isDue) => (header, data, offset, length) => {
    if (isDue()) send(header, data, offset, length);
    return send(header, data, offset, length);
  },
  corrupt: (send, isDue) => (header, data, offset, length) => {
    const copy = Uint8Array.from(data.subarray(offset, offset + length));
    if (isDue()) copy[length - 1] ^= 1;
    return send(header, copy, 0, length);
  },
  reorder(send, isDue) {
    let held = null;
    return (header, data, offset, length) => {
      if (!held && isDue()) {
        held = [header.slice(), Uint8Array.from(data.subarray(offset, offset + length)), 0, length];
        return true;
      }
      const sent = send(header, data, offset, length);
      if (sent && held && send(...held)) held = null;
      return sent;
    };
  },
  // Carries one byte less than the `maxFragment` that it advertises.
  fragment: (send, _, limit) => (header, data, offset, length) =>
    send(header, data, offset, Math.min(length, limit - 1)),
};

module.exports = defineComponent({
  framework: 'transport',
  name: 'faulty',
  params: {
    ...shmTransport.params,
    eagerLimit: param.size({ default: '16k', help: 'As for shm.' }),
    maxFragment: param.size({ default: '16k', help: 'As for shm.' }),
    // Low enough for messages round the threshold to go by `get`.
    rdmaMinimum: param.size({ default: '16k', help: 'As for shm.' }),
    crossMemoryMinimum: param.size({ default: '16k', help: 'As for shm.' }),
    fault: param.enum({
      values: ['none', 'threshold', ...Object.keys(SEND_FAULTS)],
      default: 'none',
      help: 'The fault.',
    }),
  },
  open(context, host) {
    const { fault } = context.params;
    const module = shmTransport.open(context, host);
    const addPeer = module.addPeer.bind(module);
    module.attributes.getLocalRegistrationThreshold = TRUE_THRESHOLD + Number(fault === 'threshold');
    module.attributes.capabilities = ['get'];
    module.addPeer = (peer) => {
      const real = addPeer(peer);
      const [send, attach, detach, get, close] = ['send', 'attach', 'detach', 'get', 'close'].map((name) =>
        real[name].bind(real),
      );
      // It has no short way, so every fragment goes through `send`.
      const endpoint = { close };
      // With the mapping hidden, every byte has to go through `get`.
      endpoint.attach = (...range) => ({ hidden: attach(...range) });
      endpoint.detach = ({ hidden }) => detach(hidden);
      let sends = 0;
      endpoint.send = SEND_FAULTS[fault]?.(send, () => ++sends % EVERY === 0, module.attributes.maxFragment) ?? send;
      endpoint.get = (transfer) => {
        if (transfer.registration || transfer.length <= TRUE_THRESHOLD) {
          return get({ ...transfer, remote: transfer.remote.hidden, complete: (error) => transfer.complete(error) });
        }
        transfer.complete(new RankwireError('TRANSFER_FAILED', `a get of ${transfer.length} bytes was not registered`));
        return true;
      };
      return endpoint;
    };
    return module;
  },
});
