import { randomBytes } from 'node:crypto';
import type { Peer } from '../../../framework/contracts/peers';
import { MAX_KEY_BYTES } from '../../../framework/contracts/transport';
import { messageOf } from '../../../framework/errors';
import type { Logger } from '../../../framework/logger';
import type { Accelerators, DeviceAllocation, OpenAccelerator } from '../../../framework/memory/device-buffer';
import { addressOf } from '../../../framework/platform/block';
import { delay } from '../../../framework/progress/event-loop';
import { decodeKey, deviceOf, encodeKey, Message, SAMPLE_BYTES, tell, type IpcCounters } from './wire';

/** Closing is not collective, so it does not wait long for a peer that is busy. */
const CLOSING_MS = 500;

interface Export {
  readonly key: Uint8Array;
  /** The peers that were sent the key. Null once a window has published it. */
  recipients: WeakSet<Peer> | null;
  /** A peer that can no longer be asked may have it open. */
  isStranded: boolean;
}

/** A peer that opens our memory. It has asked for a sample first, so none is unknown. */
interface Opener {
  /** By token, what waits for its answer to a revocation. */
  readonly awaited: Map<number, () => void>;
  hasClosedAll: boolean;
}

const mayHold = (peer: Peer, { recipients }: Export) => recipients?.has(peer) ?? true;

/** Hands out keys to this rank's device memory, and has peers close it before it is freed, as the driver requires. */
export class Exporter {
  private readonly exports = new Map<DeviceAllocation, Export>();
  private readonly refused = new WeakSet<DeviceAllocation>();
  private readonly devices = new Map<string, { accelerator: OpenAccelerator; ordinal: number }>();
  private readonly openers = new Map<Peer, Opener>();
  private lastToken = 0;

  constructor(
    private readonly accelerators: Accelerators,
    private readonly counters: IpcCounters,
    private readonly log: Logger,
  ) {}

  /** For `peer`, or for whoever gets it. Null if the memory cannot be shared. */
  keyOf(allocation: DeviceAllocation, peer: Peer | null): Uint8Array | null {
    if (this.refused.has(allocation)) return null;
    const exported = this.exports.get(allocation) ?? this.export(allocation);
    if (!exported) return null;
    if (peer === null) exported.recipients = null;
    else exported.recipients?.add(peer);
    return exported.key;
  }

  onProbe(peer: Peer, token: number, key: Uint8Array): void {
    const { accelerator, ordinal } = this.devices.get(deviceOf(decodeKey(key)))!;
    if (!this.openers.has(peer)) {
      this.openers.set(peer, { awaited: new Map(), hasClosedAll: false });
      if (peer.namespace.closed) this.onClosing(peer);
    }
    try {
      this.sendSample(peer, token, accelerator, ordinal);
    } catch (thrown) {
      this.log.info(`cannot give ${peer.label} a sample of device memory: ${messageOf(thrown)}`);
      tell(peer, Message.Sample, token);
    }
  }

  onClosed(peer: Peer, token: number): void {
    const { awaited } = this.openers.get(peer)!;
    awaited.get(token)!();
    awaited.delete(token);
  }

  onClosing(peer: Peer): void {
    const opener = this.openers.get(peer);
    if (!opener) return;
    let isWaiting = true;
    const stopWaiting = () => {
      if (isWaiting) peer.underWay--;
      isWaiting = false;
    };
    peer.underWay++;
    void delay(CLOSING_MS).then(stopWaiting);
    this.revoke(peer, undefined, () => {
      opener.hasClosedAll = true;
      stopWaiting();
    });
  }

  /** A peer that we left without an answer may still have memory open. That is left to the end of the driver's context. */
  onLost(peer: Peer): void {
    const opener = this.openers.get(peer);
    if (!opener) return;
    this.openers.delete(peer);
    if (peer.lost!.code !== 'CLOSED' || opener.hasClosedAll) for (const listener of opener.awaited.values()) listener();
    else for (const exported of this.exports.values()) exported.isStranded ||= mayHold(peer, exported);
  }

  private export(allocation: DeviceAllocation): Export | null {
    const { accelerator, driver, device } = allocation;
    try {
      if (driver.managed) throw new Error('it is managed');
      const fields = { ...driver, accelerator: accelerator.name, handle: device.ipc!.export(driver) };
      const exported = { key: encodeKey(fields), recipients: new WeakSet<Peer>(), isStranded: false };
      if (exported.key.length > MAX_KEY_BYTES) throw new Error('its handle is too long');
      this.devices.set(deviceOf(fields), { accelerator, ordinal: driver.ordinal });
      this.exports.set(allocation, exported);
      allocation.closeInPeers = (free) => this.closeInPeers(allocation, free);
      return exported;
    } catch (thrown) {
      this.refused.add(allocation);
      this.log[this.counters.refusals.value++ === 0 ? 'info' : 'debug'](
        `peers cannot open ${driver.length} bytes of device memory (${messageOf(thrown)}), so they go through the host`,
      );
      return null;
    }
  }

  private closeInPeers(allocation: DeviceAllocation, free: () => void): void {
    const exported = this.exports.get(allocation)!;
    this.exports.delete(allocation);
    const peers = [...this.openers.keys()].filter((peer) => mayHold(peer, exported));
    let owed = exported.isStranded ? Infinity : peers.length;
    if (owed === 0) free();
    for (const peer of peers) {
      this.revoke(peer, exported.key, () => {
        if (--owed === 0) free();
      });
    }
  }

  private revoke(peer: Peer, key: Uint8Array | undefined, listener: () => void): void {
    this.lastToken = (this.lastToken + 1) | 0;
    this.openers.get(peer)!.awaited.set(this.lastToken, listener);
    tell(peer, Message.Revoke, this.lastToken, key);
  }

  /** Releasing it at once is safe: its revocation reaches the peer after the sample does. */
  private sendSample(peer: Peer, token: number, accelerator: OpenAccelerator, ordinal: number): void {
    const { lease, address } = this.accelerators.allocateOn(accelerator, ordinal, SAMPLE_BYTES);
    try {
      const { device } = lease.allocation;
      const sample = randomBytes(SAMPLE_BYTES);
      device.copy('h2d', address, addressOf(sample), SAMPLE_BYTES);
      device.synchronize();
      const key = this.keyOf(lease.allocation, peer);
      tell(peer, Message.Sample, token, key ? Buffer.concat([sample, decodeKey(key).handle]) : undefined);
    } finally {
      this.accelerators.release(lease);
    }
  }
}
