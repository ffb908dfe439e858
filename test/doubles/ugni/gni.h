/* The part of the libugni ABI (version 0x5c) that the emulator implements. */
#pragma once
#include <stdint.h>

typedef enum {
  GNI_RC_SUCCESS, GNI_RC_NOT_DONE, GNI_RC_INVALID_PARAM, GNI_RC_ERROR_RESOURCE, GNI_RC_TIMEOUT,
  GNI_RC_PERMISSION_ERROR, GNI_RC_DESCRIPTOR_ERROR, GNI_RC_ALIGNMENT_ERROR, GNI_RC_INVALID_STATE, GNI_RC_NO_MATCH,
  GNI_RC_SIZE_ERROR, GNI_RC_TRANSACTION_ERROR, GNI_RC_ILLEGAL_OP, GNI_RC_ERROR_NOMEM,
} gni_return_t;

enum { GNI_POST_RDMA_PUT = 1, GNI_POST_RDMA_GET = 2, GNI_POST_FMA_PUT = 3, GNI_POST_FMA_GET = 5, GNI_POST_AMO = 6 };
enum { GNI_CDM_MODE_FORK_FULLCOPY = 2, GNI_CDM_MODE_ERR_NO_KILL = 8, GNI_CDM_MODE_FMA_SHARED = 0x20000 };
enum { GNI_MEM_READWRITE = 0, GNI_MEM_READ_ONLY = 1 };
enum { GNI_CQ_NOBLOCK = 0, GNI_CQMODE_GLOBAL_EVENT = 2 };
enum { GNI_CQ_EVENT_TYPE_POST = 0, GNI_CQ_EVENT_TYPE_SMSG = 1 };
enum { GNI_SMSG_TYPE_MBOX = 1, GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT = 2, GNI_SMSG_ANY_TAG = 0xff };
enum { GNI_DEVICE_GEMINI = 0, GNI_DEVICE_ARIES = 1 };
enum {
  GNI_FMA_ATOMIC_FADD = 0x008, GNI_FMA_ATOMIC_FAX = 0x00c, GNI_FMA_ATOMIC_CSWAP = 0x00d,
  GNI_FMA_ATOMIC2_FSWAP_S = 0x246, GNI_FMA_ATOMIC2_FCSWAP_S = 0x24a, GNI_FMA_ATOMIC2_FIADD_S = 0x254,
};

typedef struct {
  uint64_t qword1, qword2;
} gni_mem_handle_t;

typedef struct {
  int msg_type;
  void *msg_buffer;
  uint32_t buff_size;
  gni_mem_handle_t mem_hndl;
  uint32_t mbox_offset;
  uint16_t mbox_maxcredit;
  uint32_t msg_maxsize;
} gni_smsg_attr_t;

typedef struct {
  void *next_descr, *prev_descr;
  uint64_t post_id, status;
  uint16_t cq_mode_complete;
  int type;
  uint16_t cq_mode, dlvr_mode;
  uint64_t local_addr;
  gni_mem_handle_t local_mem_hndl;
  uint64_t remote_addr;
  gni_mem_handle_t remote_mem_hndl;
  uint64_t length;
  uint16_t rdma_mode;
  void *src_cq_hndl;
  uint64_t sync_flag_value, sync_flag_addr;
  int amo_cmd;
  uint64_t first_operand, second_operand, cqwrite_value;
  int ce_cmd;
  uint32_t ce_mode;
  uint64_t ce_red_id;
} gni_post_descriptor_t;

_Static_assert(sizeof(gni_smsg_attr_t) == 56 && sizeof(gni_post_descriptor_t) == 184, "sizes of the real ABI");
