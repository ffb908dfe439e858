import type { Group } from '../../framework/contracts/peers';
import type { Counter, Counters } from '../../framework/counters';
import { NO_PEER, type Site } from './parts';
import type { Recorder } from './recorder';

/** A `Site` without its communicator. Each has an `index` of its own. */
export interface CallType extends Pick<Site, 'call' | 'kind'> {
  readonly index: number;
}

let typeCount = 0;

export const newCallType = (call: CallType['call'], kind: CallType['kind']): CallType => ({
  index: typeCount++,
  call,
  kind,
});

interface Traffic {
  readonly messages: Counter;
  readonly bytes: Counter;
}

/** One runtime's counters of time and traffic. */
export class Totals {
  private readonly waited: Counter;
  private readonly sent: Traffic[] = [];
  private readonly received: Traffic[] = [];
  private countedUntil = 0;

  constructor(private readonly counters: Counters) {
    this.waited = counters.counter('waited_ms');
  }

  /** Calls that overlap are counted once. */
  addTime(start: number, end: number): void {
    this.waited.value += end - Math.max(start, this.countedUntil);
    this.countedUntil = end;
  }

  addMessage(isSent: boolean, peer: number, bytes: number): void {
    const traffic = ((isSent ? this.sent : this.received)[peer] ??= this.trafficOf(isSent, peer));
    traffic.messages.value++;
    traffic.bytes.value += bytes;
  }

  private trafficOf(isSent: boolean, peer: number): Traffic {
    const counter = (what: string) => this.counters.counter(`rank_${peer}_${what}_${isSent ? 'sent' : 'received'}`);
    return { messages: counter('messages'), bytes: counter('bytes') };
  }
}

/** Takes the finished calls of one communicator or window. */
export class Meter {
  private readonly sites: number[] = [];

  constructor(
    private readonly group: Group,
    /** The communicator's, or one that sets a window's collectives apart from it. */
    private readonly name: string,
    private readonly totals: Totals,
    private readonly recorder: Recorder | null,
  ) {}

  /** For a call that has no one peer. */
  addCall(type: CallType, start: number, end: number): void {
    this.add(type, start, end, NO_PEER, 0, 0);
  }

  /** `rank` is the communicator's, or negative for none. */
  add(type: CallType, start: number, end: number, rank: number, tag: number, bytes: number): void {
    const { totals, recorder } = this;
    const peer = rank < 0 ? NO_PEER : this.group.rankInNamespace(rank);
    if (type.call !== null) totals.addTime(start, end);
    if (peer !== NO_PEER && type.kind !== 'other') totals.addMessage(type.kind === 'send', peer, bytes);
    recorder?.record(start, end, (this.sites[type.index] ??= this.addSite(recorder, type)), peer, tag, bytes);
  }

  private addSite(recorder: Recorder, { call, kind }: CallType): number {
    return recorder.addSite({ call, kind, communicator: this.name, size: this.group.size });
  }
}
