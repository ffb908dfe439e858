import type { Outgoing, Peer } from '../../framework/contracts/peers';
import type { RankwireError } from '../../framework/errors';
import { Queue } from '../../framework/queue';
import type { Domain } from './domain';

/** These bound the time between two looks at the event loop. */
const JOBS_PER_TURN = 256;
export const BYTES_PER_TURN = 2 ** 22;

/**
 * `posted`: nothing is left to post. `full`: the transport has no room, or a device is busy. `starved`: one of the
 * queue's bounce buffers must come back first. `paused`: it has had its share of this turn.
 */
export type Outcome = 'posted' | 'full' | 'starved' | 'paused';

export interface Job {
  advance(): Outcome;
  /** Nothing more will be posted. */
  abort(error: RankwireError): void;
}

/** The transfers and atomics that wait to be posted to one peer, in order. */
export class WorkQueue implements Outgoing {
  buffersInUse = 0;
  /** Above 0 within a call to or from the transport, when posting must wait for the next turn. */
  depth = 0;
  /** What the jobs have copied or posted in this turn. */
  bytesMoved = 0;
  private readonly jobs = new Queue<Job>();
  private starved = false;

  constructor(
    readonly peer: Peer,
    readonly domain: Domain,
  ) {
    domain.addQueue();
  }

  submit(job: Job): void {
    if (this.peer.lost) return job.abort(this.peer.lost);
    this.jobs.push(job);
    if (this.jobs.length === 1 && (this.depth > 0 || !this.pump())) this.peer.schedule(this);
  }

  pump(): boolean {
    'no inline';
    let turns = 0;
    let outcome: Outcome = 'posted';
    this.bytesMoved = 0;
    this.depth++;
    for (let job; outcome === 'posted' && !this.peer.lost && (job = this.jobs.peek());) {
      outcome = turns++ === JOBS_PER_TURN || this.bytesMoved >= BYTES_PER_TURN ? 'paused' : job.advance();
      if (outcome === 'posted') this.jobs.shift();
    }
    this.depth--;
    this.starved = outcome === 'starved';
    // Finishing and being scheduled anew counts as progress, so the runtime does not sleep on work that can go on.
    if (outcome === 'paused') this.peer.schedule(this);
    return outcome !== 'full';
  }

  onBufferReturned(): void {
    this.buffersInUse--;
    if (!this.starved) return;
    this.starved = false;
    this.peer.schedule(this);
  }

  close(error: RankwireError): void {
    for (let job; (job = this.jobs.shift());) job.abort(error);
    this.domain.removeQueue();
  }
}
