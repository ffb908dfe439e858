import { RankwireError } from '../../framework/errors';
import {
  bindLibrary,
  bindPointer,
  errnoName,
  lastErrno,
  memlockLimit,
  readPointer,
  shortageBy,
} from '../../framework/platform';
import { ibv_context } from './abi';

export interface Verbs {
  isForkInitialized(): number;
  forkInit(): number;
  getDeviceList(count: Int32Array): number;
  freeDeviceList(list: number): void;
  getDeviceName(device: number): string;
  openDevice(device: number): number;
  closeDevice(context: number): number;
  queryDevice(context: number, attributes: Uint8Array): number;
  queryPort(context: number, port: number, attributes: Uint8Array): number;
  queryGid(context: number, port: number, index: number, gid: Uint8Array): number;
  getAsyncEvent(context: number, event: number): number;
  ackAsyncEvent(event: number): void;
  describeEvent(type: number): string;
  describeStatus(status: number): string;
  allocPd(context: number): number;
  deallocPd(pd: number): number;
  regMr(pd: number, address: number, length: number, access: number): number;
  deregMr(mr: number): number;
  createChannel(context: number): number;
  destroyChannel(channel: number): number;
  createCq(context: number, entries: number, cqContext: number, channel: number, vector: number): number;
  resizeCq(cq: number, entries: number): number;
  destroyCq(cq: number): number;
  getCqEvent(channel: number, cq: number, cqContext: number): number;
  ackCqEvents(cq: number, count: number): void;
  createSrq(pd: number, attributes: Uint8Array): number;
  destroySrq(srq: number): number;
  createQp(pd: number, attributes: Uint8Array): number;
  modifyQp(qp: number, attributes: Uint8Array, mask: number): number;
  destroyQp(qp: number): number;
}

export function loadVerbs(path: string): Verbs {
  const remedy = 'install rdma-core (libibverbs1 and ibverbs-providers on Debian)';
  return bindLibrary<Verbs>(path, remedy, {
    isForkInitialized: 'int ibv_is_fork_initialized()',
    forkInit: 'int ibv_fork_init()',
    getDeviceList: 'uintptr_t ibv_get_device_list(void *)',
    freeDeviceList: 'void ibv_free_device_list(uintptr_t)',
    getDeviceName: 'const char *ibv_get_device_name(uintptr_t)',
    openDevice: 'uintptr_t ibv_open_device(uintptr_t)',
    closeDevice: 'int ibv_close_device(uintptr_t)',
    queryDevice: 'int ibv_query_device(uintptr_t, void *)',
    queryPort: 'int ibv_query_port(uintptr_t, uint8_t, void *)',
    queryGid: 'int ibv_query_gid(uintptr_t, uint8_t, int, void *)',
    getAsyncEvent: 'int ibv_get_async_event(uintptr_t, uintptr_t)',
    ackAsyncEvent: 'void ibv_ack_async_event(uintptr_t)',
    describeEvent: 'const char *ibv_event_type_str(int)',
    describeStatus: 'const char *ibv_wc_status_str(int)',
    allocPd: 'uintptr_t ibv_alloc_pd(uintptr_t)',
    deallocPd: 'int ibv_dealloc_pd(uintptr_t)',
    regMr: 'uintptr_t ibv_reg_mr(uintptr_t, uintptr_t, size_t, int)',
    deregMr: 'int ibv_dereg_mr(uintptr_t)',
    createChannel: 'uintptr_t ibv_create_comp_channel(uintptr_t)',
    destroyChannel: 'int ibv_destroy_comp_channel(uintptr_t)',
    createCq: 'uintptr_t ibv_create_cq(uintptr_t, int, uintptr_t, uintptr_t, int)',
    resizeCq: 'int ibv_resize_cq(uintptr_t, int)',
    destroyCq: 'int ibv_destroy_cq(uintptr_t)',
    getCqEvent: 'int ibv_get_cq_event(uintptr_t, uintptr_t, uintptr_t)',
    ackCqEvents: 'void ibv_ack_cq_events(uintptr_t, unsigned int)',
    createSrq: 'uintptr_t ibv_create_srq(uintptr_t, void *)',
    destroySrq: 'int ibv_destroy_srq(uintptr_t)',
    createQp: 'uintptr_t ibv_create_qp(uintptr_t, void *)',
    modifyQp: 'int ibv_modify_qp(uintptr_t, void *, int)',
    destroyQp: 'int ibv_destroy_qp(uintptr_t)',
  });
}

/** The calls that verbs.h defines inline, through the context's table. */
export interface DataPath {
  pollCq(cq: number, capacity: number, completions: number): number;
  requestNotification(cq: number, solicitedOnly: number): number;
  postReceive(srq: number, request: number, badRequest: number): number;
  postSend(qp: number, request: number, badRequest: number): number;
}

export function bindDataPath(context: number): DataPath {
  const entry = (offset: number, ...parameters: string[]) =>
    bindPointer(readPointer(context + offset), 'int', parameters);
  return {
    pollCq: entry(ibv_context['ops.poll_cq'], 'uintptr_t', 'int', 'uintptr_t'),
    requestNotification: entry(ibv_context['ops.req_notify_cq'], 'uintptr_t', 'int'),
    postReceive: entry(ibv_context['ops.post_srq_recv'], 'uintptr_t', 'uintptr_t', 'uintptr_t'),
    postSend: entry(ibv_context['ops.post_send'], 'uintptr_t', 'uintptr_t', 'uintptr_t'),
  };
}

/** For a call that returns null and sets errno. */
export function checkPointer(pointer: number, call: string): number {
  if (pointer === 0) throw failure(lastErrno(), call);
  return pointer;
}

/** For a call that returns an errno. */
export function checkStatus(errno: number, call: string): void {
  if (errno !== 0) throw failure(errnoName(errno), call);
}

function failure(errno: string, call: string): RankwireError {
  const problem = `verbs: ${call} failed with ${errno}`;
  const limit = memlockLimit();
  // With a limit of 0 the kernel says EPERM.
  if (errno !== 'ENOMEM' && !(errno === 'EPERM' && limit === 0)) {
    return shortageBy(errno, `verbs: ${call}`) ?? new RankwireError('COMPONENT_FAILED', problem);
  }
  const advice =
    limit === Infinity
      ? "the device's or the host's memory is used up"
      : `this process may lock ${limit} bytes; raise \`ulimit -l\``;
  return new RankwireError('RESOURCE_EXHAUSTED', `${problem}: ${advice}`);
}
