import type { AcceleratorModule, DriverAllocation } from '../../../framework/contracts/accelerator';
import { RankwireError } from '../../../framework/errors';
import { CudaDevice } from './device';
import { Driver } from './driver';
import { PointerQuery } from './pointer-query';

export class CudaModule implements AcceleratorModule {
  private readonly driver: Driver;
  private readonly pointers: PointerQuery;
  private readonly devices = new Map<number, CudaDevice>();

  constructor(
    library: string,
    readonly defaultOrdinal: number,
  ) {
    const driver = (this.driver = new Driver(library));
    this.pointers = new PointerQuery(driver);
    driver.check('cuInit', driver.attempt('cuInit', 0), 'UNAVAILABLE');
    const count = driver.get('cuDeviceGetCount');
    if (defaultOrdinal >= count) {
      throw new RankwireError(
        'UNAVAILABLE',
        `accelerator_cuda_device is ${defaultOrdinal}, but the driver has ${count} devices; check CUDA_VISIBLE_DEVICES`,
      );
    }
  }

  device(ordinal: number): CudaDevice {
    let device = this.devices.get(ordinal);
    if (!device) {
      device = new CudaDevice(this.driver, this.pointers, ordinal);
      this.devices.set(ordinal, device);
    }
    return device;
  }

  identify(address: number): DriverAllocation | null {
    const attributes = this.pointers.attributesOf(address);
    const range = attributes && this.device(attributes.ordinal).inContext(() => this.pointers.rangeOf(address));
    return range && { ...attributes, ...range };
  }

  close(): void {
    for (const device of this.devices.values()) device.close();
  }
}
