/* FMA and BTE transfers, and atomics. */
#include "emulator.h"

#include <errno.h>

enum { MAX_FMA = 64 << 10, MAX_GET = 1 << 20, MAX_PUT = 512 << 20 };

static bool is_put(const gni_post_descriptor_t *post) {
  return post->type == GNI_POST_FMA_PUT || post->type == GNI_POST_RDMA_PUT;
}

static bool is_locally_registered(endpoint *ep, const gni_post_descriptor_t *post) {
  return post->type == GNI_POST_FMA_PUT ||
         find_registration(ep->domain->node, post->local_mem_hndl, post->local_addr, post->length, !is_put(post));
}

static uint64_t atomic_width(int command) {
  switch (command) {
  case GNI_FMA_ATOMIC_FADD: case GNI_FMA_ATOMIC_FAX: case GNI_FMA_ATOMIC_CSWAP:
    return 8;
  case GNI_FMA_ATOMIC2_FIADD_S: case GNI_FMA_ATOMIC2_FSWAP_S: case GNI_FMA_ATOMIC2_FCSWAP_S:
    return is_gemini() ? 0 : 4;
  default:
    return 0;
  }
}

static uint64_t atomic_result(const gni_post_descriptor_t *post, uint64_t before) {
  uint64_t first = post->first_operand, second = post->second_operand;
  switch (post->amo_cmd) {
  case GNI_FMA_ATOMIC_FAX: return (before & first) ^ second;
  case GNI_FMA_ATOMIC_CSWAP: return before == first ? second : before;
  case GNI_FMA_ATOMIC2_FCSWAP_S: return before == (uint32_t)first ? second : before;
  case GNI_FMA_ATOMIC2_FSWAP_S: return first;
  default: return before + first;
  }
}

/* Atomic against other NICs only, not against the target's CPU. */
static bool execute_atomic(endpoint *ep, const gni_post_descriptor_t *post) {
  if (!ep->peer) return false;
  pthread_mutex_t *unit = &ep->peer->atomic_unit;
  if (pthread_mutex_lock(unit) == EOWNERDEAD) pthread_mutex_consistent(unit);
  uint64_t before = 0;
  bool moved = move_bytes(ep, &before, post->remote_mem_hndl, post->remote_addr, post->length, false);
  uint64_t after = atomic_result(post, before);
  moved = moved && move_bytes(ep, &after, post->remote_mem_hndl, post->remote_addr, post->length, true);
  pthread_mutex_unlock(unit);
  if (moved) memcpy((void *)post->local_addr, &before, post->length);
  return moved;
}

void execute_post(work *accepted) {
  endpoint *ep = accepted->endpoint;
  const gni_post_descriptor_t *post = &accepted->as_posted;
  void *local = (void *)post->local_addr;
  accepted->done = true;
  if (!is_locally_registered(ep, post)) accepted->failed = true;
  else if (post->type == GNI_POST_AMO) accepted->failed = !execute_atomic(ep, post);
  else accepted->failed = !move_bytes(ep, local, post->remote_mem_hndl, post->remote_addr, post->length, is_put(post));
}

static gni_return_t accept_post(endpoint *ep, gni_post_descriptor_t *post, uint64_t limit) {
  REQUIRE(IS(ep, ENDPOINT) && ep->bound && post->cq_mode == GNI_CQMODE_GLOBAL_EVENT, INVALID_PARAM);
  REQUIRE(post->length || post->type == GNI_POST_FMA_PUT, INVALID_PARAM);
  REQUIRE(post->length <= limit, SIZE_ERROR);
  uint64_t alignment = is_put(post) ? 1 : 4;
  if (post->type == GNI_POST_AMO) {
    alignment = atomic_width(post->amo_cmd);
    REQUIRE(alignment && post->length == alignment, ILLEGAL_OP);
  }
  REQUIRE((post->local_addr | post->remote_addr | post->length) % alignment == 0, ALIGNMENT_ERROR);
  REQUIRE(is_locally_registered(ep, post), INVALID_PARAM);
  work *accepted = enqueue(ep, 0);
  accepted->posted = post;
  memcpy(&accepted->as_posted, post, sizeof *post);
  /* The CPU itself pushes the data of an FMA put. */
  if (post->type == GNI_POST_FMA_PUT) execute_post(accepted);
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_PostFma(endpoint *ep, gni_post_descriptor_t *post) {
  REQUIRE(post->type == GNI_POST_FMA_PUT || post->type == GNI_POST_FMA_GET || post->type == GNI_POST_AMO, INVALID_PARAM);
  return accept_post(ep, post, MAX_FMA);
}

gni_return_t GNI_PostRdma(endpoint *ep, gni_post_descriptor_t *post) {
  REQUIRE(post->type == GNI_POST_RDMA_PUT || post->type == GNI_POST_RDMA_GET, INVALID_PARAM);
  return accept_post(ep, post, is_put(post) ? MAX_PUT : MAX_GET);
}
