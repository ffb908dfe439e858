import type { Group, Peer } from '../../../framework/contracts/peers';
import { finishPayload, HostPayload } from '../../../framework/memory/host-payload';
import { Latch } from '../../../framework/progress/latch';
import type { Collective } from './collective';
import type { Resources } from './resources';

const MAX_CALL_BYTES = 16 * 1024;
const MAX_HELD_BYTES = 32 * 2 ** 20;
const CALL_OVERHEAD = 256;

/**
 * With messages, a rank that only gives, such as the root of a short broadcast, can be megabytes ahead of one that is
 * waiting for it elsewhere. A direct algorithm has less room. So once it is stuck, such calls settle with a copy of their
 * data, and run when they can.
 */
export class RunAhead {
  /** The calls that have settled and not run. They are the oldest of their group's. */
  count = 0;
  private bytes = 0;
  /** Keeps the process alive, as `underWay` keeps `close` waiting. */
  private readonly drained = new Latch('the delivery of collectives that have run ahead');

  /** `late` is a rank that has yet to make room. */
  constructor(
    private readonly group: Group,
    private readonly late: Peer,
    private readonly resources: Resources,
  ) {
    late.underWay++;
    resources.progress.promise(this.drained).catch(() => {});
  }

  static suits({ rank }: Group, { call: { kind, root, bytes } }: Collective<unknown>): boolean {
    return bytes <= MAX_CALL_BYTES && (kind === 'broadcast' ? root === rank : kind === 'reduce' && root !== rank);
  }

  /** Returns whether it has settled the collective. One that has begun has taken its data already. */
  take(collective: Collective<unknown>, hasBegun: boolean): boolean {
    const { input, call } = collective;
    if (collective.settled || !RunAhead.suits(this.group, collective) || this.bytes > MAX_HELD_BYTES) return false;
    if (!hasBegun) {
      const copy = new Uint8Array(call.bytes);
      try {
        input!.read(0, copy, 0, copy.length);
      } catch {
        // It fails in its turn.
        return false;
      }
      collective.input = new HostPayload(this.resources.memory, copy, 0, copy.length);
    }
    if (input !== null) finishPayload(input, null);
    this.count++;
    this.bytes += call.bytes + CALL_OVERHEAD;
    collective.succeed(undefined);
    return true;
  }

  /** The oldest has run, or failed. Returns whether it was the last. */
  retire({ call }: Collective<unknown>): boolean {
    this.bytes -= call.bytes + CALL_OVERHEAD;
    if (--this.count > 0) return false;
    this.late.underWay--;
    this.drained.succeed();
    return true;
  }
}
