import assert from 'node:assert/strict';
import { Counters } from '../../framework/counters';
import { MemoryKind } from '../../component';
import { RankwireError } from '../../index';
import type { MemoryRegion, MrCache, MrCacheEntry, MrCacheModule } from '../../component';
import { range, seededRandom } from './tools';

export interface MrCacheCheckOptions {
  readonly seed?: number;
  /** Each round has a new cache and a new pin budget. */
  readonly rounds?: number;
  /** The limits that the module was opened with, if they are to be checked. */
  readonly maxEntries?: number;
  readonly maxBytes?: number;
}

interface Pin {
  readonly region: MemoryRegion;
  readonly access: number;
  users: number;
}

const STEPS = 300;
const SLOTS = 5;
const UNIT = 512;
const UNITS = 8;
const BUDGETS = [Infinity, 24 * UNIT, 6 * UNIT];

const bytesOf = (pins: readonly Pin[]) => pins.reduce((sum, { region }) => sum + region.length, 0);

/** A NIC with a pin budget, and a program that allocates its buffers at the same few addresses again and again. */
class Model {
  private readonly pins = new Set<Pin>();
  private readonly held: MrCacheEntry<Pin>[] = [];
  private readonly counters = new Counters();
  private readonly cache: MrCache<Pin>;
  private readonly bufferIds = range(SLOTS);
  private readonly invalidated = new Set<number>();
  /** A cache may swallow what the registrar throws, so faults are kept. */
  private readonly faults: string[] = [];
  private lastBufferId = SLOTS;
  private attempts = 0;
  private hits = 0;
  private misses = 0;
  private closing = false;

  constructor(
    module: MrCacheModule,
    private readonly random: (below: number) => number,
    private readonly budget: number,
    private readonly limits: MrCacheCheckOptions,
  ) {
    const registrar = { register: this.register.bind(this), deregister: this.deregister.bind(this) };
    this.cache = module.createCache(registrar, { counters: this.counters, pinsMemory: true });
  }

  step(): void {
    const choice = this.random(100);
    if (choice < 45 && this.held.length < 12) this.acquire();
    else if (choice < 90) this.release();
    else if (choice < 98) this.reallocate();
    else this.flush();
    this.checkInvariants();
  }

  close(): void {
    this.closing = true;
    this.cache.close();
    assert.equal(this.pins.size, 0, 'close must deregister everything');
    for (const entry of this.held) this.cache.release(entry);
    this.checkInvariants();
  }

  private get idle(): Pin[] {
    return [...this.pins].filter(({ users }) => users === 0);
  }

  private register(region: MemoryRegion, access: number): Pin {
    const { address, length, allocationAddress, allocationLength } = region;
    this.attempts++;
    if (length === 0) this.faults.push('zero bytes were registered');
    if (address < allocationAddress || address + length > allocationAddress + allocationLength) {
      this.faults.push('a registration reaches outside its allocation');
    }
    if (bytesOf([...this.pins]) + length > this.budget) throw new RankwireError('RESOURCE_EXHAUSTED', 'over budget');
    const pin = { region, access, users: 0 };
    this.pins.add(pin);
    return pin;
  }

  private deregister(pin: Pin): void {
    if (pin.users > 0 && !this.closing) this.faults.push('an entry in use was deregistered');
    if (!this.pins.delete(pin)) this.faults.push('an entry was deregistered twice');
  }

  /** Slot 0 is a resizable buffer, and slot 1 is on a device. */
  private randomRegion(): MemoryRegion {
    const slot = this.random(SLOTS);
    const first = this.random(UNITS);
    const allocationAddress = 2 ** 40 + slot * UNITS * UNIT;
    return {
      kind: slot === 1 ? MemoryKind.Device : MemoryKind.UnregisteredHost,
      address: allocationAddress + first * UNIT,
      length: (1 + this.random(UNITS - first)) * UNIT - this.random(2),
      bufferId: this.bufferIds[slot],
      allocationAddress,
      allocationLength: UNITS * UNIT,
      heapOffset: -1,
    };
  }

  private acquire(): void {
    const [wanted, access, attempts] = [this.randomRegion(), this.random(8), this.attempts];
    let entry: MrCacheEntry<Pin>;
    try {
      entry = this.cache.acquire(wanted, access);
    } catch (thrown) {
      if (!(thrown instanceof RankwireError && thrown.code === 'RESOURCE_EXHAUSTED')) throw thrown;
      assert.equal(this.idle.length, 0, 'a refusal must evict every idle entry before it is passed on');
      assert.ok(bytesOf([...this.pins]) + wanted.length > this.budget, 'a request that fits the budget was refused');
      return void this.misses++;
    }
    const pin = entry.registration;
    const { bufferId, address, length } = pin.region;
    assert.ok(this.pins.has(pin), 'a deregistered entry was handed out');
    assert.equal(bufferId, wanted.bufferId, "a stale hit: the entry is another buffer's");
    assert.ok(
      address <= wanted.address && wanted.address + wanted.length <= address + length,
      'the entry is too short',
    );
    assert.equal(pin.access & access, access, 'the entry lacks a right that was asked for');
    assert.ok(bufferId !== 0 || pin.users === 0, 'a buffer whose id is 0 must never hit');
    if (this.attempts === attempts) this.hits++;
    else this.misses++;
    pin.users++;
    this.held.push(entry);
  }

  private release(): void {
    const [entry] = this.held.splice(this.random(this.held.length), 1);
    if (!entry) return;
    entry.registration.users--;
    this.cache.release(entry);
  }

  /** Half of the time the cache is not told, as when a finalizer is late. */
  private reallocate(): void {
    const slot = 1 + this.random(SLOTS - 1);
    const bufferId = this.bufferIds[slot];
    this.bufferIds[slot] = ++this.lastBufferId;
    if (this.random(2) === 0) return;
    this.invalidated.add(bufferId);
    this.cache.invalidate(bufferId);
  }

  private flush(): void {
    const { length } = this.idle;
    assert.equal(this.cache.flush(), length, 'flush must count the idle entries');
    assert.equal(this.idle.length, 0, 'flush must deregister every idle entry');
  }

  private checkInvariants(): void {
    const { idle } = this;
    const { maxEntries = Infinity, maxBytes = Infinity } = this.limits;
    assert.deepEqual(this.faults, []);
    for (const { region } of idle) {
      assert.notEqual(region.bufferId, 0, 'a buffer whose id is 0 must not be cached');
      assert.ok(!this.invalidated.has(region.bufferId), 'an entry of an invalidated buffer outlived its last release');
    }
    assert.ok(idle.length <= maxEntries, 'more entries are kept than the limit allows');
    const onHost = idle.filter(({ region }) => region.kind & MemoryKind.Host);
    assert.ok(bytesOf(onHost) <= maxBytes, 'more bytes are kept than the limit allows');
    const { hits = 0, misses = 0, pinned_bytes = 0 } = this.counters.snapshot();
    const expected = { hits: this.hits, misses: this.misses, pinned_bytes: bytesOf([...this.pins]) };
    assert.deepEqual({ hits, misses, pinned_bytes }, expected);
  }
}

/** Drives caches of `module` with a seeded workload, and throws at the first breach of the contract. Any policy passes. */
export function checkMrCache(module: MrCacheModule, options: MrCacheCheckOptions = {}): void {
  const { seed = 1, rounds = 30 } = options;
  const random = seededRandom(seed);
  for (let round = 0; round < rounds; round++) {
    const model = new Model(module, random, BUDGETS[round % BUDGETS.length], options);
    let step = 0;
    try {
      for (; step < STEPS; step++) model.step();
      model.close();
    } catch (cause) {
      throw new Error(`seed ${seed}, round ${round}, step ${step}: ${(cause as Error).message}`, { cause });
    }
  }
}
