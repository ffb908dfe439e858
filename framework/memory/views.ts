import { AddressPool, mapBlank } from '../platform/address-pool';
import { addressOf } from '../platform/block';
import { koffi } from '../platform/koffi';
import { checked, libc } from '../platform/libc';
import { roundUp } from '../platform/mapping';
import { claimMapping } from '../platform/mapping-budget';

const MREMAP_TO_FIXED_ADDRESS = 0x1 | 0x2;

/** A peer's memory as an array that the program may keep. */
export interface View {
  readonly bytes: Uint8Array;
  /** Cuts it off from the peer, and leaves it as ordinary zeroed memory. */
  withdraw(): void;
}

/**
 * A transport unmaps a peer's memory when the peer is lost or it has done with it, and an array on that mapping would then crash
 * the process. So a view is a second mapping of the same pages, whose addresses stay until the array is collected.
 */
export class Views {
  private readonly addresses = new AddressPool();
  private readonly collected = new FinalizationRegistry<[address: number, length: number]>((range) =>
    this.addresses.giveBack(...range),
  );

  of(mapped: Uint8Array): View {
    const pageBytes = libc.getpagesize();
    const start = addressOf(mapped) % pageBytes;
    const length = roundUp(start + mapped.length, pageBytes);
    claimMapping();
    const address = this.addresses.take(length);
    const buffer = koffi.view(address + start, mapped.length);
    this.collected.register(buffer, [address, length]);
    // With an old size of 0, mremap leaves a shared mapping in place and makes another.
    checked(libc.mremap(addressOf(mapped) - start, 0, length, MREMAP_TO_FIXED_ADDRESS, address), 'mremap');
    return { bytes: new Uint8Array(buffer), withdraw: () => mapBlank(length, address) };
  }
}
