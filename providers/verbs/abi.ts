// Offsets and constants of <infiniband/verbs.h> on 64-bit Linux, under their C names. A test compares them with the header.

export const ibv_device = { transport_type: 20 } as const;
export const ibv_context = {
  'ops.poll_cq': 96,
  'ops.req_notify_cq': 104,
  'ops.post_srq_recv': 168,
  'ops.post_send': 208,
  async_fd: 268,
} as const;
export const ibv_device_attr = {
  sizeof: 232,
  max_qp_wr: 112,
  max_cqe: 132,
  max_qp_rd_atom: 144,
  max_qp_init_rd_atom: 156,
  atomic_cap: 164,
  max_srq_wr: 216,
  phys_port_cnt: 227,
} as const;
export const ibv_port_attr = {
  sizeof: 52,
  state: 0,
  active_mtu: 8,
  gid_tbl_len: 12,
  max_msg_sz: 20,
  lid: 34,
  link_layer: 46,
  flags: 47,
} as const;
export const ibv_comp_channel = { fd: 8 } as const;
export const ibv_async_event = { sizeof: 16, element: 0, event_type: 8 } as const;
export const ibv_mr = { lkey: 36, rkey: 40 } as const;
export const ibv_qp = { qp_num: 52 } as const;
export const ibv_srq_init_attr = { sizeof: 24, 'attr.max_wr': 8, 'attr.max_sge': 12 } as const;
export const ibv_qp_init_attr = {
  sizeof: 64,
  send_cq: 8,
  recv_cq: 16,
  srq: 24,
  'cap.max_send_wr': 32,
  'cap.max_send_sge': 40,
  'cap.max_inline_data': 48,
  qp_type: 52,
} as const;
export const ibv_qp_attr = {
  sizeof: 144,
  qp_state: 0,
  path_mtu: 8,
  rq_psn: 20,
  sq_psn: 24,
  dest_qp_num: 28,
  qp_access_flags: 32,
  'ah_attr.grh.dgid': 56,
  'ah_attr.grh.sgid_index': 76,
  'ah_attr.grh.hop_limit': 77,
  'ah_attr.grh.traffic_class': 78,
  'ah_attr.dlid': 80,
  'ah_attr.sl': 82,
  'ah_attr.is_global': 85,
  'ah_attr.port_num': 86,
  pkey_index: 120,
  max_rd_atomic: 126,
  max_dest_rd_atomic: 127,
  min_rnr_timer: 128,
  port_num: 129,
  timeout: 130,
  retry_cnt: 131,
  rnr_retry: 132,
} as const;
export const ibv_sge = { sizeof: 16, addr: 0, length: 8, lkey: 12 } as const;
export const ibv_recv_wr = { sizeof: 32, wr_id: 0, next: 8, sg_list: 16, num_sge: 24 } as const;
export const ibv_send_wr = {
  sizeof: 128,
  wr_id: 0,
  sg_list: 16,
  num_sge: 24,
  opcode: 28,
  send_flags: 32,
  imm_data: 36,
  'wr.rdma.remote_addr': 40,
  'wr.rdma.rkey': 48,
  'wr.atomic.remote_addr': 40,
  'wr.atomic.compare_add': 48,
  'wr.atomic.swap': 56,
  'wr.atomic.rkey': 64,
} as const;
export const ibv_wc = { sizeof: 48, wr_id: 0, status: 8, byte_len: 20, imm_data: 24, qp_num: 28 } as const;

export const IBV = {
  TRANSPORT_IB: 0,
  PORT_ACTIVE: 4,
  LINK_LAYER_ETHERNET: 2,
  ATOMIC_NONE: 0,
  QPF_GRH_REQUIRED: 1,
  ACCESS_LOCAL_WRITE: 1,
  ACCESS_REMOTE_WRITE: 2,
  ACCESS_REMOTE_READ: 4,
  ACCESS_REMOTE_ATOMIC: 8,
  QPT_RC: 2,
  QPS_INIT: 1,
  QPS_RTR: 2,
  QPS_RTS: 3,
  QPS_ERR: 6,
  QP_STATE: 1 << 0,
  QP_ACCESS_FLAGS: 1 << 3,
  QP_PKEY_INDEX: 1 << 4,
  QP_PORT: 1 << 5,
  QP_AV: 1 << 7,
  QP_PATH_MTU: 1 << 8,
  QP_TIMEOUT: 1 << 9,
  QP_RETRY_CNT: 1 << 10,
  QP_RNR_RETRY: 1 << 11,
  QP_RQ_PSN: 1 << 12,
  QP_MAX_QP_RD_ATOMIC: 1 << 13,
  QP_MIN_RNR_TIMER: 1 << 15,
  QP_SQ_PSN: 1 << 16,
  QP_MAX_DEST_RD_ATOMIC: 1 << 17,
  QP_DEST_QPN: 1 << 20,
  WR_RDMA_WRITE: 0,
  WR_SEND_WITH_IMM: 3,
  WR_RDMA_READ: 4,
  WR_ATOMIC_CMP_AND_SWP: 5,
  WR_ATOMIC_FETCH_AND_ADD: 6,
  SEND_SIGNALED: 2,
  SEND_INLINE: 8,
  WC_SUCCESS: 0,
  EVENT_CQ_ERR: 0,
  EVENT_QP_FATAL: 1,
  EVENT_QP_REQ_ERR: 2,
  EVENT_QP_ACCESS_ERR: 3,
  EVENT_DEVICE_FATAL: 8,
  EVENT_SRQ_ERR: 14,
} as const;
