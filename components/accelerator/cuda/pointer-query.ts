import type { DriverAllocation } from '../../../framework/contracts/accelerator';
import { Block } from '../../../framework/platform/block';
import { CU, type Driver } from './driver';

const ATTRIBUTES = Int32Array.of(
  CU.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
  CU.CU_POINTER_ATTRIBUTE_IS_MANAGED,
  CU.CU_POINTER_ATTRIBUTE_BUFFER_ID,
  CU.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
);
const SLOT_BYTES = 8;

/** Asks the driver what an address is. */
export class PointerQuery {
  private readonly values = Block.allocate(ATTRIBUTES.length * SLOT_BYTES);
  private readonly valuePointers = Block.allocate(ATTRIBUTES.length * SLOT_BYTES);

  constructor(private readonly driver: Driver) {
    ATTRIBUTES.forEach((_, i) => this.valuePointers.setSize(i * SLOT_BYTES, this.values.address + i * SLOT_BYTES));
  }

  /** Null unless the address is in device or managed memory. Needs no current context. */
  attributesOf(address: number): Omit<DriverAllocation, 'address' | 'length'> | null {
    const { driver, values } = this;
    // The values are of different widths, and the driver writes only its own.
    values.bytes.fill(0);
    const pointers = this.valuePointers.address;
    const result = driver.attempt('cuPointerGetAttributes', ATTRIBUTES.length, ATTRIBUTES, pointers, address);
    if (result === CU.CUDA_ERROR_INVALID_VALUE || result === CU.CUDA_ERROR_INVALID_CONTEXT) return null;
    driver.check('cuPointerGetAttributes', result);
    const [type, managed, id, ordinal] = Array.from(ATTRIBUTES, (_, i) => values.getSize(i * SLOT_BYTES));
    return type === CU.CU_MEMORYTYPE_DEVICE || managed ? { id, ordinal, managed: managed !== 0 } : null;
  }

  /** What is mapped, whereas the RANGE attributes give what is reserved. Needs the device's context to be current. */
  rangeOf(address: number): Pick<DriverAllocation, 'address' | 'length'> | null {
    const [base, size] = [new BigUint64Array(1), new BigUint64Array(1)];
    if (this.driver.attempt('cuMemGetAddressRange', base, size, address) !== 0) return null;
    return { address: Number(base[0]), length: Number(size[0]) };
  }
}
