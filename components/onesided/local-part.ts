import { types } from 'node:util';
import type { Data, DeviceBuffer, MemoryRegion, Payload } from '../../framework/contracts/memory';
import type { WindowSource, Word } from '../../framework/contracts/onesided';
import type { Namespace, OpenTransport } from '../../framework/contracts/peers';
import type { Exposure } from '../../framework/contracts/rma';
import type { AtomicOperation } from '../../framework/contracts/transport';
import type { Typerep } from '../../framework/contracts/typerep';
import type { Layout } from '../../framework/datatype';
import { RankwireError } from '../../framework/errors';
import { bytesOf, reaches } from '../../framework/memory/bytes';
import type { Memory } from '../../framework/memory/memory';
import { BOTH_WIDTHS, widthOf, Words } from './words';

const WHOLE: Layout = {};

/** This member's memory in a window, with the registrations that expose it. */
export class LocalPart {
  readonly id: number;
  readonly data: Uint8Array | DeviceBuffer;
  readonly size: number;
  readonly readOnly: boolean;
  /** Null for device memory. Its length is fixed, even if the program's buffer can grow. */
  readonly bytes: Uint8Array | null;
  /** Null if the part is empty. */
  readonly region: MemoryRegion | null;
  /** By the name of the transport. */
  readonly exposures = new Map<string, Exposure>();
  /** Whether other threads' atomics can reach it. */
  isShared: boolean;
  private readonly allocated: boolean;
  /** Keeps `runtime.free` away for as long as the window is open. */
  private readonly held: Payload;
  private readonly words: Words | null;

  constructor(
    private readonly shared: { readonly memory: Memory; readonly typerep: Typerep; readonly parts: PartTable },
    readonly namespace: Namespace,
    { memory, readOnly }: WindowSource,
  ) {
    this.allocated = typeof memory === 'number';
    const data: Data = typeof memory === 'number' ? shared.memory.allocateDiscardable(memory) : memory;
    const bytes = bytesOf('data', data);
    this.held = shared.typerep.payloadOf('data', data, WHOLE);
    this.data = bytes ?? (data as DeviceBuffer);
    this.size = this.held.size;
    this.readOnly = readOnly;
    this.bytes = bytes && new Uint8Array(bytes.buffer, bytes.byteOffset, this.size);
    this.words = this.bytes && new Words(this.bytes, BOTH_WIDTHS);
    this.region = this.size > 0 ? this.held.region() : null;
    this.isShared = types.isSharedArrayBuffer(bytes?.buffer);
    this.id = shared.parts.add(this);
  }

  /** Runs `action` on the part, or on a layout within it, and waits for its copies. */
  access<T>(action: (payload: Payload) => T, layout = WHOLE): T {
    if (this.bytes !== null && !reaches(this.bytes, this.size)) {
      throw new RankwireError('INVALID_ARGUMENT', "the window's buffer was detached or shrunk while it was open");
    }
    const payload = this.shared.typerep.payloadOf('data', this.bytes ?? this.data, layout);
    try {
      return action(payload);
    } finally {
      payload.finish();
    }
  }

  /** The word must lie within the part. */
  atomic(operation: AtomicOperation, offset: number, operand: Word, expected: Word): Word {
    const previous = this.words?.apply(operation, offset, operand, expected);
    if (previous !== undefined) return previous;
    // Device memory, or a buffer at an odd address. Every member then asks this thread, which makes a copy atomic.
    return this.access((payload) => {
      const copy = new Uint8Array(widthOf(operand));
      payload.read(offset, copy, 0, copy.length);
      const before = new Words(copy, copy.length).apply(operation, 0, operand, expected)!;
      payload.write(offset, copy, 0, copy.length);
      return before;
    });
  }

  addExposure({ name, attributes }: OpenTransport, exposure: Exposure): void {
    this.exposures.set(name, exposure);
    this.isShared ||= attributes.capabilities.includes('map') && this.region!.heapOffset >= 0;
  }

  /** From here on no peer's key or request reaches the memory. */
  withdraw(): void {
    if (!this.shared.parts.delete(this.id)) return;
    for (const exposure of this.exposures.values()) exposure.release();
    this.held.finish();
  }

  free(): void {
    this.withdraw();
    if (this.allocated) this.shared.memory.discard(this.bytes!.buffer);
  }
}

/** A runtime's open parts, by the ids that requests carry. */
export class PartTable {
  private readonly parts = new Map<number, LocalPart>();
  private lastId = 0;

  add(part: LocalPart): number {
    do this.lastId = (this.lastId + 1) | 0;
    while (this.parts.has(this.lastId));
    this.parts.set(this.lastId, part);
    return this.lastId;
  }

  delete(id: number): boolean {
    return this.parts.delete(id);
  }

  /** A peer finds only the windows of its own job or connection. */
  find(id: number, namespace: Namespace): LocalPart {
    const part = this.parts.get(id);
    if (part?.namespace !== namespace) throw new RankwireError('CLOSED', 'the window is closed');
    return part;
  }
}
