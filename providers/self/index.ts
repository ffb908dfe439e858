import { param } from '../../config';
import { defineComponent } from '../../framework/contracts/define-component';
import { MIN_FRAGMENT, type TransportPeer } from '../../framework/contracts/transport';
import { copyBytes } from '../../framework/memory/bytes';
import { Queue } from '../../framework/queue';

/** Enough for any burst of short messages, yet a long one passes through in pieces. */
const MAX_QUEUED_BYTES = 256 * 1024;
const FRAGMENT_OVERHEAD = 64;

interface Fragment {
  readonly peer: TransportPeer;
  readonly header: Int32Array;
  readonly data: Uint8Array;
}

export const selfTransport = defineComponent({
  framework: 'transport',
  name: 'self',
  description: "A rank's messages to itself",
  priority: 100,
  params: {
    eagerLimit: param.size({
      default: '64k',
      max: '64m',
      level: 'tuner',
      help: 'A message to oneself up to this size is sent without waiting for its receive.',
    }),
  },
  open({ params: { eagerLimit } }) {
    const queue = new Queue<Fragment>();
    let queuedBytes = 0;
    return {
      attributes: { eagerLimit, maxFragment: Math.max(eagerLimit, MIN_FRAGMENT) },
      address: null,
      addPeer: (peer) => ({
        send(header, from, offset, length) {
          if (queuedBytes >= MAX_QUEUED_BYTES) return false;
          const data = Buffer.allocUnsafe(length);
          copyBytes(data, 0, from, offset, length);
          queue.push({ peer, header: header.slice(), data });
          queuedBytes += length + FRAGMENT_OVERHEAD;
          return true;
        },
        close() {},
      }),
      progress() {
        const count = queue.length;
        for (let i = 0; i < count; i++) {
          const { peer, header, data } = queue.shift()!;
          queuedBytes -= data.length + FRAGMENT_OVERHEAD;
          peer.deliver(header, data, 0, data.length);
        }
        return count;
      },
      prepareToSleep: () => (queue.length > 0 ? 0 : Infinity),
    };
  },
});
