import { param } from '../../../config';
import { defineComponent } from '../../../framework/contracts/define-component';
import { IS_NATIVE } from '../../../framework/platform/support';
import { COLLECTIVES_BASE } from '../base/service';
import { SegmentOffer, type Count, type Shared } from './offer';

/** Every rank reads a flag of every other, so beyond this a tree of messages is quicker. */
const MOST_RANKS = 256;

export const shmCollectives = defineComponent({
  framework: 'collectives',
  name: 'shm',
  description: 'Flags and slots in a shared segment, for the ranks of one host',
  priority: 70,
  params: {
    maxSegments: param.integer({
      default: 32,
      min: 0,
      level: 'tuner',
      help: 'How many communicators of a runtime may have a segment at once. Further ones use messages.',
    }),
    copyLimit: param.size({
      default: 'inf',
      level: 'tuner',
      help: 'A broadcast, or a block of an allgather or alltoall, of more bytes than this is left to messages, which are copied only once.',
    }),
  },
  needs: { base: COLLECTIVES_BASE },
  query: () => (IS_NATIVE ? { available: true } : { available: false, reason: "it needs Linux's memory files" }),
  open({ params, counters, log, base: { thresholds } }) {
    const offers = new Set<SegmentOffer>();
    const shared: Shared = { ...params, thresholds, log, offers, made: 0, past: { rounds: 0, bytesWritten: 0 } };
    const totalOf = (what: Count) => [...offers].reduce((sum, offer) => sum + offer.count(what), shared.past[what]);
    counters.gauge('segments', () => offers.size);
    counters.gauge('rounds', () => totalOf('rounds'));
    counters.gauge('bytes_written', () => totalOf('bytesWritten'));
    return {
      offer: (group) =>
        group.size > 1 && group.size <= MOST_RANKS && group.sharesMemory() ? new SegmentOffer(group, shared) : null,
      close: () => offers.forEach((offer) => offer.free()),
    };
  },
});
