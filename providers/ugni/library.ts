import { RankwireError } from '../../framework/errors';
import { bindLibrary, Block } from '../../framework/platform';
import { GNI } from './abi';

/** Handles and results are addresses. The `event*` functions stand for the GNI_CQ_GET_* macros. */
export interface Gni {
  getDeviceType(type: number): number;
  cdmCreate(instance: number, ptag: number, cookie: number, modes: number, cdm: number): number;
  cdmAttach(cdm: number, device: number, address: Uint32Array, nic: number): number;
  cdmDestroy(cdm: number): number;
  cqCreate(nic: number, entries: number, delay: 0, mode: number, handler: 0, context: 0, cq: number): number;
  cqDestroy(cq: number): number;
  cqGetEvent(cq: number, event: number): number;
  cqErrorStr(event: bigint, text: Uint8Array, length: number): number;
  getCompleted(cq: number, event: bigint, descriptor: number): number;
  eventType(event: bigint): number;
  eventMessageId(event: bigint): number;
  eventInstance(event: bigint): number;
  epCreate(nic: number, cq: number, ep: number): number;
  epBind(ep: number, address: number, instance: number): number;
  epSetEventData(ep: number, local: number, remote: number): number;
  epUnbind(ep: number): number;
  epDestroy(ep: number): number;
  memRegister(nic: number, at: number, length: number, cq: number, flags: number, vmdh: number, handle: number): number;
  memDeregister(nic: number, handle: number): number;
  postFma(ep: number, descriptor: number): number;
  postRdma(ep: number, descriptor: number): number;
  smsgBufferSizeNeeded(attributes: Uint8Array, bytes: Uint32Array): number;
  smsgInit(ep: number, local: number, remote: number): number;
  smsgSend(ep: number, header: number, length: number, data: 0, dataLength: 0, id: number, tag: number): number;
  smsgGetNext(ep: number, message: number, tag: number): number;
  smsgRelease(ep: number): number;
}

export function loadGni(path: string): Gni {
  const remedy = 'load the ugni module, or set transport_ugni_library';
  return bindLibrary<Gni>(path, remedy, {
    getDeviceType: 'int GNI_GetDeviceType(uintptr_t)',
    cdmCreate: 'int GNI_CdmCreate(uint32_t, uint8_t, uint32_t, uint32_t, uintptr_t)',
    cdmAttach: 'int GNI_CdmAttach(uintptr_t, uint32_t, void *, uintptr_t)',
    cdmDestroy: 'int GNI_CdmDestroy(uintptr_t)',
    cqCreate: 'int GNI_CqCreate(uintptr_t, uint32_t, uint32_t, uint32_t, uintptr_t, uintptr_t, uintptr_t)',
    cqDestroy: 'int GNI_CqDestroy(uintptr_t)',
    cqGetEvent: 'int GNI_CqGetEvent(uintptr_t, uintptr_t)',
    cqErrorStr: 'int GNI_CqErrorStr(uint64_t, void *, uint32_t)',
    getCompleted: 'int GNI_GetCompleted(uintptr_t, uint64_t, uintptr_t)',
    eventType: 'uint64_t gni_cq_get_type(uint64_t)',
    eventMessageId: 'uint64_t gni_cq_get_msg_id(uint64_t)',
    eventInstance: 'uint64_t gni_cq_get_inst_id(uint64_t)',
    epCreate: 'int GNI_EpCreate(uintptr_t, uintptr_t, uintptr_t)',
    epBind: 'int GNI_EpBind(uintptr_t, uint32_t, uint32_t)',
    epSetEventData: 'int GNI_EpSetEventData(uintptr_t, uint32_t, uint32_t)',
    epUnbind: 'int GNI_EpUnbind(uintptr_t)',
    epDestroy: 'int GNI_EpDestroy(uintptr_t)',
    memRegister: 'int GNI_MemRegister(uintptr_t, uint64_t, uint64_t, uintptr_t, uint32_t, uint32_t, uintptr_t)',
    memDeregister: 'int GNI_MemDeregister(uintptr_t, uintptr_t)',
    postFma: 'int GNI_PostFma(uintptr_t, uintptr_t)',
    postRdma: 'int GNI_PostRdma(uintptr_t, uintptr_t)',
    smsgBufferSizeNeeded: 'int GNI_SmsgBufferSizeNeeded(void *, void *)',
    smsgInit: 'int GNI_SmsgInit(uintptr_t, uintptr_t, uintptr_t)',
    smsgSend: 'int GNI_SmsgSendWTag(uintptr_t, uintptr_t, uint32_t, uintptr_t, uint32_t, uint32_t, uint8_t)',
    smsgGetNext: 'int GNI_SmsgGetNextWTag(uintptr_t, uintptr_t, uintptr_t)',
    smsgRelease: 'int GNI_SmsgRelease(uintptr_t)',
  });
}

const RETURN_CODES = [
  'SUCCESS',
  'NOT_DONE',
  'INVALID_PARAM',
  'ERROR_RESOURCE',
  'TIMEOUT',
  'PERMISSION_ERROR',
  'DESCRIPTOR_ERROR',
  'ALIGNMENT_ERROR',
  'INVALID_STATE',
  'NO_MATCH',
  'SIZE_ERROR',
  'TRANSACTION_ERROR',
  'ILLEGAL_OP',
  'ERROR_NOMEM',
];

export function describeFailure(code: number, call: string): string {
  return `${call} failed with GNI_RC_${RETURN_CODES[code] ?? code}`;
}

export function check(code: number, call: string): void {
  if (code !== GNI.RC_SUCCESS) throw errorOf(code, call);
}

export function errorOf(code: number, call: string): RankwireError {
  const problem = `ugni: ${describeFailure(code, call)}`;
  if (code !== GNI.RC_ERROR_RESOURCE && code !== GNI.RC_ERROR_NOMEM)
    return new RankwireError('COMPONENT_FAILED', problem);
  return new RankwireError(
    'RESOURCE_EXHAUSTED',
    `${problem}: the NIC's resources, or this process's, are used up; run fewer ranks on each node, and check \`ulimit -n\` and \`ulimit -v\``,
  );
}

/** For a call that stores a handle through its last argument. */
export function created(call: string, create: (result: number) => number): number {
  const result = Block.allocate(8);
  check(create(result.address), call);
  return result.getSize(0);
}
