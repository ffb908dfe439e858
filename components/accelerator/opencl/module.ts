import type { AcceleratorModule, DriverAllocation } from '../../../framework/contracts/accelerator';
import { RankwireError } from '../../../framework/errors';
import { preservingSignalHandlers } from '../../../framework/platform/signals';
import { OpenClDevice } from './device';
import { CL, Driver } from './driver';

/** Has one device: OpenCL cannot be asked about a pointer, so there is no foreign memory on another to reach. */
export class OpenClModule implements AcceleratorModule {
  private readonly driver: Driver;
  private readonly handle: number;
  private opened: OpenClDevice | undefined;

  constructor(
    library: string,
    readonly defaultOrdinal: number,
  ) {
    const driver = (this.driver = new Driver(library));
    // PoCL takes over most signals as it starts.
    const usable = preservingSignalHandlers(() =>
      driver
        .list('clGetPlatformIDs')
        .flatMap((platform) => driver.list('clGetDeviceIDs', platform, CL.CL_DEVICE_TYPE_ALL))
        .filter((device) => driver.svmCapabilities(device) & CL.CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
    );
    if (defaultOrdinal >= usable.length) {
      throw new RankwireError(
        'UNAVAILABLE',
        `accelerator_opencl_device is ${defaultOrdinal}, but ${usable.length} OpenCL devices have shared virtual memory; ` +
          'clinfo lists the installed drivers',
      );
    }
    this.handle = usable[defaultOrdinal];
  }

  device(): OpenClDevice {
    this.opened ??= preservingSignalHandlers(() => new OpenClDevice(this.driver, this.handle, this.defaultOrdinal));
    return this.opened;
  }

  identify(address: number): DriverAllocation | null {
    return this.opened?.allocationAt(address) ?? null;
  }

  close(): void {
    this.opened?.close();
  }
}
