import { AddressPool, mapBlank } from '../../framework/platform/address-pool';
import { addressOf } from '../../framework/platform/block';
import { koffi } from '../../framework/platform/koffi';
import { checked, libc } from '../../framework/platform/libc';
import { roundUp } from '../../framework/platform/mapping';
import { claimMapping } from '../../framework/platform/mapping-budget';

const MREMAP_TO_FIXED_ADDRESS = 0x1 | 0x2;

/** A peer's part as an array that the program may keep. */
export interface View {
  readonly bytes: Uint8Array;
  /** Cuts it off from the part, and leaves it as ordinary zeroed memory. */
  withdraw(): void;
}

/**
 * A transport unmaps a part when its owner is lost or the window closes, and an array on that mapping would then crash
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
