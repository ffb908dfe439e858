import { MemoryKind, type MemoryRegion } from '../../framework/contracts/memory';
import { Access, type MrCacheEntry } from '../../framework/contracts/mrcache';
import type { OpenTransport } from '../../framework/contracts/peers';
import type { Direction } from '../../framework/contracts/rma';
import type { Registration } from '../../framework/contracts/transport';
import type { Counter } from '../../framework/counters';
import { messageOf, RankwireError } from '../../framework/errors';
import type { Logger } from '../../framework/logger';
import type { Memory } from '../../framework/memory/memory';
import { Block } from '../../framework/platform/block';
import { roundUp } from '../../framework/platform/mapping';

const PAGE = 4096;
const MAX_SPARE_BUFFERS = 32;

export type Way = 'mapped' | 'unregistered' | 'bounced' | 'registered';

/** A transport's attributes and counters for one direction. */
export interface Rules {
  readonly threshold: number;
  readonly alignment: number;
  /** A multiple of the alignment. */
  readonly limit: number;
  readonly localAccess: number;
  readonly counts: Record<Way, Counter>;
}

export interface BounceBuffer {
  readonly block: Block;
  /** Made when a piece above the threshold first needs it. */
  registration: Registration | null;
}

export interface BounceParams {
  readonly bounceLimit: number;
  readonly bounceSize: number;
  readonly bounceDepth: number;
}

/** What all the peers on one transport share: its rules, its registrations and its bounce buffers. */
export class Domain {
  readonly put: Rules;
  readonly get: Rules;
  readonly bounceSize: number;
  private readonly bounceAlignment: number;
  private readonly spare: BounceBuffer[] = [];
  private readonly refusals: Counter;
  private readonly bounceBytes: Counter;
  private queues = 0;

  constructor(
    private readonly transport: OpenTransport,
    readonly params: BounceParams,
    private readonly memory: Memory,
    private readonly log: Logger,
  ) {
    this.put = rulesOf(transport, 'put');
    this.get = rulesOf(transport, 'get');
    this.bounceAlignment = Math.max(PAGE, this.put.alignment, this.get.alignment);
    this.bounceSize = roundUp(params.bounceSize, this.bounceAlignment);
    this.refusals = transport.counters.counter('registrations_refused');
    this.bounceBytes = transport.counters.counter('bounce_pinned_bytes');
  }

  canRegister(region: MemoryRegion, access: number): boolean {
    const { module, attributes } = this.transport;
    if (!module.registrar || region.length === 0 || canShrink(region)) return false;
    const isRegistrable =
      (region.kind & MemoryKind.Host) !== 0 ||
      (region.kind === MemoryKind.Device && attributes.capabilities.includes('device'));
    return isRegistrable && module.registrar.accepts?.(region, access) !== false;
  }

  /** Through the cache. Null if the memory cannot be registered, now or ever. */
  acquire(region: MemoryRegion, access: number): MrCacheEntry<Registration> | null {
    if (!this.canRegister(region, access)) return null;
    const { registrations } = this.transport;
    try {
      return registrations ? registrations.acquire(region, access) : { registration: this.register(region, access) };
    } catch (thrown) {
      this.noteRefusal(region, thrown);
      return null;
    }
  }

  release(entry: MrCacheEntry<Registration>): void {
    const { registrations } = this.transport;
    if (registrations) registrations.release(entry);
    else this.deregister(entry.registration);
  }

  /** Past the cache, whose idle entries make way for it. Null if refused. */
  registerExactly(region: MemoryRegion, access: number): Registration | null {
    if (!this.canRegister(region, access)) return null;
    for (;;) {
      try {
        return this.register(region, access);
      } catch (thrown) {
        const mayHelp = thrown instanceof RankwireError && thrown.code === 'RESOURCE_EXHAUSTED';
        if (mayHelp && this.transport.registrations?.flush()) continue;
        this.noteRefusal(region, thrown);
        return null;
      }
    }
  }

  deregister(registration: Registration): void {
    this.transport.module.registrar!.deregister(registration);
  }

  /** Null if it must be registered and cannot be. */
  takeBuffer(registered: boolean): BounceBuffer | null {
    const buffer = this.spare.pop() ?? {
      block: Block.allocate(this.bounceSize, this.bounceAlignment),
      registration: null,
    };
    if (!registered || buffer.registration) return buffer;
    const region = this.memory.describe(buffer.block.bytes, 0, this.bounceSize);
    buffer.registration = this.registerExactly(region, Access.LocalWrite);
    if (buffer.registration) {
      this.bounceBytes.value += this.bounceSize;
      return buffer;
    }
    const other = this.spare.findIndex(({ registration }) => registration !== null);
    this.spare.push(buffer);
    return other < 0 ? null : this.spare.splice(other, 1)[0];
  }

  returnBuffer(buffer: BounceBuffer): void {
    if (this.queues > 0 && this.spare.length < MAX_SPARE_BUFFERS) this.spare.push(buffer);
    else if (buffer.registration) {
      this.bounceBytes.value -= this.bounceSize;
      this.deregister(buffer.registration);
    }
  }

  addQueue(): void {
    this.queues++;
  }

  /** The buffers go with the last peer, and so before the transport closes. */
  removeQueue(): void {
    if (--this.queues === 0) for (const buffer of this.spare.splice(0)) this.returnBuffer(buffer);
  }

  private register(region: MemoryRegion, access: number): Registration {
    return this.transport.module.registrar!.register(region, access);
  }

  private noteRefusal({ length }: MemoryRegion, thrown: unknown): void {
    this.log[this.refusals.value++ === 0 ? 'info' : 'debug'](
      `transport ${this.transport.name} refused to register ${length} bytes (${messageOf(thrown)}), so they are copied; a higher memlock limit (\`ulimit -l\`) may help`,
    );
  }
}

/** A resizable buffer gives its pages back when it shrinks, so no transport is lent one. */
export function canShrink({ kind, bufferId }: MemoryRegion): boolean {
  return bufferId === 0 && (kind & MemoryKind.Host) !== 0;
}

function rulesOf({ attributes, counters }: OpenTransport, direction: Direction): Rules {
  const alignment = attributes[`${direction}Alignment`];
  const count = (way: Way) => counters.counter(`${direction}s_${way}`);
  return {
    threshold: attributes[`${direction}LocalRegistrationThreshold`],
    alignment,
    limit: Math.floor(attributes[`${direction}Limit`] / alignment) * alignment,
    localAccess: direction === 'put' ? Access.LocalRead : Access.LocalWrite,
    counts: {
      mapped: count('mapped'),
      unregistered: count('unregistered'),
      bounced: count('bounced'),
      registered: count('registered'),
    },
  };
}
