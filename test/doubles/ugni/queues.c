/* Completion queues. */
#include "emulator.h"

#include <stdio.h>

uint64_t gni_cq_get_type(uint64_t event) { return event >> 1 & 3; }
uint64_t gni_cq_get_msg_id(uint64_t event) { return (uint32_t)(event >> 20); }
uint64_t gni_cq_get_inst_id(uint64_t event) { return event >> 20 & 0xffffff; }

gni_return_t GNI_CqErrorStr(uint64_t event, char *text, uint32_t length) {
  REQUIRE(event & EVENT_FAILED, INVALID_PARAM);
  snprintf(text, length, "the target is gone, or refused the access");
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_CqCreate(domain *nic, uint32_t entries, uint32_t delay, uint32_t mode, void *handler, void *context,
                          queue **created) {
  REQUIRE(IS(nic, DOMAIN) && nic->node && entries && !delay && !handler && !context, INVALID_PARAM);
  REQUIRE(mode == GNI_CQ_NOBLOCK, INVALID_PARAM);
  REQUIRE(entries <= MAX_REMOTE_EVENTS, ERROR_RESOURCE);
  *created = malloc(sizeof(queue));
  **created = (queue){.magic = QUEUE, .capacity = entries, .domain = nic};
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_CqDestroy(queue *cq) {
  if (!IS(cq, QUEUE) || !IS(cq->domain, DOMAIN)) misuse("destruction of what is not a completion queue");
  if (cq->endpoints) misuse("a completion queue was destroyed before its endpoints");
  cq->magic = 0;
  return GNI_RC_SUCCESS;
}

/* Remote events are unordered, so one compare-and-swap publishes one, and a sender killed midway blocks nobody. */
void raise_remote_event(endpoint *ep) {
  node *peer = ep->peer;
  uint32_t start = peer->events_raised++, capacity = peer->event_capacity;
  for (uint32_t i = 0; i < capacity; i++) {
    uint64_t empty = 0, event = EVENT(GNI_CQ_EVENT_TYPE_SMSG, ep->remote_event);
    if (atomic_compare_exchange_strong(&peer->events[(start + i) % capacity], &empty, event)) return;
  }
  peer->events_raised--;
  peer->overrun = true;
}

static gni_return_t take_remote_event(queue *cq, uint64_t *event) {
  node *own = cq->domain->node;
  if (own->overrun && atomic_exchange(&own->overrun, false)) {
    *event = EVENT_OVERRUN;
    return GNI_RC_ERROR_RESOURCE;
  }
  for (uint32_t i = 0; own->events_raised != cq->events_taken && i < cq->capacity; i++) {
    _Atomic uint64_t *cell = &own->events[cq->cursor++ % cq->capacity];
    if (!*cell) continue;
    *event = atomic_exchange(cell, 0);
    cq->events_taken++;
    return GNI_RC_SUCCESS;
  }
  return GNI_RC_NOT_DONE;
}

work *enqueue(endpoint *ep, size_t extra_bytes) {
  queue *cq = ep->queue;
  work *added = calloc(1, sizeof(work) + extra_bytes);
  added->endpoint = ep;
  ep->outstanding++;
  if (++cq->count > cq->capacity) cq->overrun = true;
  *(cq->first ? &cq->last->next : &cq->first) = added;
  return cq->last = added;
}

static void retire(work *finished) {
  finished->endpoint->outstanding--;
  free(finished);
}

gni_return_t GNI_CqGetEvent(queue *cq, uint64_t *event) {
  if (!IS(cq, QUEUE) || !IS(cq->domain, DOMAIN)) misuse("polling of what is not a completion queue");
  if (cq == cq->domain->remote_queue) return take_remote_event(cq, event);
  if (cq->reported) misuse("the event of a post was not passed to GNI_GetCompleted");
  REQUIRE(!cq->overrun, ERROR_RESOURCE);
  work *next = cq->first;
  REQUIRE(next, NOT_DONE);
  cq->first = next->next;
  cq->count--;
  /* As late as can be, so that a caller which lets go of anything early is caught. */
  if (!next->done) execute_post(next);
  bool failed = next->failed;
  if (failed && !(cq->domain->modes & GNI_CDM_MODE_ERR_NO_KILL)) misuse("a transaction failed without ERR_NO_KILL");
  if (next->posted) {
    *event = EVENT(GNI_CQ_EVENT_TYPE_POST, next->endpoint->local_event);
    cq->reported = next;
  } else {
    if (memcmp(next->source, next->as_sent, next->length)) misuse("a message changed while it could be retransmitted");
    *event = EVENT(GNI_CQ_EVENT_TYPE_SMSG, next->message_id);
    retire(next);
  }
  if (failed) *event |= EVENT_FAILED;
  return failed ? GNI_RC_TRANSACTION_ERROR : GNI_RC_SUCCESS;
}

gni_return_t GNI_GetCompleted(queue *cq, uint64_t event, gni_post_descriptor_t **descriptor) {
  REQUIRE(IS(cq, QUEUE) && gni_cq_get_type(event) == GNI_CQ_EVENT_TYPE_POST, INVALID_PARAM);
  REQUIRE(cq->reported, DESCRIPTOR_ERROR);
  *descriptor = cq->reported->posted;
  if (memcmp(*descriptor, &cq->reported->as_posted, sizeof **descriptor)) misuse("a posted descriptor changed");
  retire(cq->reported);
  cq->reported = NULL;
  return event & EVENT_FAILED ? GNI_RC_TRANSACTION_ERROR : GNI_RC_SUCCESS;
}
