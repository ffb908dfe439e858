import type { DeviceIpc, DriverAllocation } from '../../../framework/contracts/accelerator';
import { RankwireError } from '../../../framework/errors';
import { CU, type Driver } from './driver';

export class CudaIpc implements DeviceIpc {
  constructor(
    private readonly driver: Driver,
    private readonly inContext: <T>(action: () => T) => T,
  ) {}

  export({ address }: DriverAllocation): Uint8Array {
    const handle = new Uint8Array(CU.CU_IPC_HANDLE_SIZE);
    this.inContext(() => this.driver.call('cuIpcGetMemHandle', handle, address));
    return handle;
  }

  open(handle: Uint8Array): number {
    if (handle.length !== CU.CU_IPC_HANDLE_SIZE) {
      throw new RankwireError('INVALID_ARGUMENT', `accelerator cuda: ${handle.length} bytes are no memory handle`);
    }
    const flags = CU.CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
    return this.inContext(() => this.driver.get('cuIpcOpenMemHandle', { reserved: handle }, flags));
  }

  close(address: number): void {
    this.inContext(() => this.driver.attempt('cuIpcCloseMemHandle', address));
  }
}
