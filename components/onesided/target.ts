import type { Peer } from '../../framework/contracts/peers';
import type { Attachment, Direction, RmaRequest } from '../../framework/contracts/rma';
import type { Counter } from '../../framework/counters';
import { pastAlignment, toAlignment } from '../../framework/memory/alignment';
import type { DataCall } from './operation';
import type { EmulatedRange, Requester } from './requester';
import type { Shared } from './shared';
import type { PartSummary } from './summary';

/** Another member's part, from its first use on. */
export class Target {
  /** Null if the transport cannot reach the part, so that everything is emulated. */
  readonly attachment: Attachment | null;
  readonly emulated: Record<DataCall | 'atomic', Counter>;
  readonly nicAtomics: Counter;
  private knownRequester: Requester | null = null;

  constructor(
    private readonly shared: Shared,
    readonly peer: Peer,
    readonly part: PartSummary,
  ) {
    const { name, counters } = peer.transport;
    const descriptor = part.descriptors.find(([transport]) => transport === name)?.[1];
    let attachment = descriptor === undefined ? null : shared.rma.attach(peer, Buffer.from(descriptor, 'base64'));
    if (attachment !== null && attachment.length !== part.size) {
      attachment.release();
      attachment = null;
    }
    this.attachment = attachment;
    const emulated = (what: string) => counters.counter(`${what}s_emulated`);
    this.emulated = {
      put: emulated('put'),
      get: emulated('get'),
      accumulate: emulated('accumulate'),
      atomic: emulated('atomic'),
    };
    this.nicAtomics = counters.counter('atomics_card');
  }

  get requester(): Requester {
    return (this.knownRequester ??= this.shared.requesterOf(this.peer));
  }

  /**
   * The stretch of a range that the transport can move exactly; it is empty if there is none. A put must itself be
   * aligned. A get can be widened, but not beyond the part.
   */
  reachable(direction: Direction, offset: number, length: number): { start: number; end: number } {
    const { attachment } = this;
    const { attributes } = this.peer.transport;
    if (attachment === null || length < attachment.minimum || !attributes.capabilities.includes(direction))
      return { start: offset, end: offset };
    const alignment = direction === 'put' ? attributes.putAlignment : attributes.getAlignment;
    const low = direction === 'put' ? offset : 0;
    const high = direction === 'put' ? offset + length : attachment.length;
    const start = Math.max(offset, low + toAlignment(attachment.address + low, alignment));
    const end = Math.min(offset + length, high - pastAlignment(attachment.address + high, alignment));
    return start < end ? { start, end } : { start: offset, end: offset };
  }

  transfer(request: RmaRequest): void {
    this.shared.rma.transfer(this.peer, this.attachment!, request);
  }

  /** Nothing is sent before `pump`, so that the ranges of a batch share fragments. */
  emulate(request: EmulatedRange): void {
    this.emulated[request.accumulator ? 'accumulate' : request.direction].value++;
    this.requester.addRange(this.part.id, request);
  }

  pump(): void {
    this.knownRequester?.pump();
  }
}
