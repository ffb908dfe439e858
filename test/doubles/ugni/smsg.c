/* Short messages. A mailbox, in the caller's registered memory, is a count of returned credits and a ring of slots. */
#include "emulator.h"

#include <stddef.h>

enum { LINE = 64, MAX_MESSAGE = 65535 };

typedef struct {
  _Atomic uint32_t sequence; /* written last */
  uint32_t tag;
  unsigned char bytes[];
} slot;

static uint32_t slot_bytes(const gni_smsg_attr_t *box) {
  return (sizeof(slot) + box->msg_maxsize + LINE - 1) / LINE * LINE;
}

static uint64_t start_of(const gni_smsg_attr_t *box) { return (uint64_t)box->msg_buffer + box->mbox_offset; }

static uint64_t slot_address(const gni_smsg_attr_t *box, uint32_t index) {
  return start_of(box) + LINE + (uint64_t)(index % box->mbox_maxcredit) * slot_bytes(box);
}

gni_return_t GNI_SmsgBufferSizeNeeded(const gni_smsg_attr_t *box, uint32_t *bytes) {
  REQUIRE(box->msg_type == GNI_SMSG_TYPE_MBOX || box->msg_type == GNI_SMSG_TYPE_MBOX_AUTO_RETRANSMIT, INVALID_PARAM);
  REQUIRE(box->mbox_maxcredit && box->msg_maxsize && box->msg_maxsize <= MAX_MESSAGE, INVALID_PARAM);
  *bytes = LINE + box->mbox_maxcredit * slot_bytes(box);
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_SmsgInit(endpoint *ep, const gni_smsg_attr_t *inbox, const gni_smsg_attr_t *outbox) {
  REQUIRE(IS(ep, ENDPOINT) && ep->bound && !ep->has_mailbox, INVALID_PARAM);
  uint32_t needed;
  REQUIRE(!GNI_SmsgBufferSizeNeeded(outbox, &needed) && outbox->buff_size >= needed, INVALID_PARAM);
  REQUIRE(!GNI_SmsgBufferSizeNeeded(inbox, &needed) && inbox->buff_size >= needed, INVALID_PARAM);
  REQUIRE(inbox->mbox_maxcredit == outbox->mbox_maxcredit && inbox->msg_maxsize == outbox->msg_maxsize, INVALID_PARAM);
  REQUIRE((start_of(inbox) | start_of(outbox)) % LINE == 0, ALIGNMENT_ERROR);
  registration *memory = find_registration(ep->domain->node, inbox->mem_hndl, start_of(inbox), needed, true);
  REQUIRE(memory && memory->raises_events, INVALID_PARAM);
  ep->inbox = *inbox;
  ep->outbox = *outbox;
  ep->has_mailbox = true;
  return GNI_RC_SUCCESS;
}

static bool write_outbox(endpoint *ep, uint64_t address, const void *bytes, uint64_t length) {
  return move_bytes(ep, (void *)bytes, ep->outbox.mem_hndl, address, length, true);
}

gni_return_t GNI_SmsgSendWTag(endpoint *ep, const void *header, uint32_t header_length, const void *data,
                              uint32_t data_length, uint32_t message_id, uint8_t tag) {
  REQUIRE(IS(ep, ENDPOINT) && ep->has_mailbox && tag != GNI_SMSG_ANY_TAG, INVALID_PARAM);
  REQUIRE((uint64_t)header_length + data_length <= ep->outbox.msg_maxsize, ERROR_RESOURCE);
  uint32_t returned = *(_Atomic uint32_t *)start_of(&ep->inbox);
  REQUIRE(ep->sent - returned < ep->outbox.mbox_maxcredit, NOT_DONE);

  work *accepted = enqueue(ep, header_length);
  accepted->done = true;
  accepted->message_id = message_id;
  accepted->source = header;
  accepted->length = header_length;
  memcpy(accepted->as_sent, header, header_length);

  uint64_t at = slot_address(&ep->outbox, ep->sent++);
  uint32_t wide_tag = tag;
  /* On the real network, too, an event can overtake its message. */
  bool event_first = ep->sent % 4 == 0;
  bool moved = write_outbox(ep, at + offsetof(slot, tag), &wide_tag, sizeof wide_tag);
  if (moved && event_first) raise_remote_event(ep);
  moved = moved && write_outbox(ep, at + sizeof(slot), header, header_length) &&
          (!data_length || write_outbox(ep, at + sizeof(slot) + header_length, data, data_length)) &&
          write_outbox(ep, at, &ep->sent, sizeof ep->sent);
  if (moved && !event_first) raise_remote_event(ep);
  accepted->failed = !moved;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_SmsgGetNextWTag(endpoint *ep, void **message, uint8_t *tag) {
  if (!IS(ep, ENDPOINT) || !ep->has_mailbox) misuse("polling of an endpoint that has no mailbox");
  slot *next = (slot *)slot_address(&ep->inbox, ep->released);
  REQUIRE(next->sequence == ep->released + 1, NOT_DONE);
  REQUIRE(*tag == GNI_SMSG_ANY_TAG || *tag == next->tag, NO_MATCH);
  *tag = next->tag;
  *message = next->bytes;
  ep->holds_message = true;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_SmsgRelease(endpoint *ep) {
  if (!IS(ep, ENDPOINT) || !ep->has_mailbox || !ep->holds_message) misuse("release of a message that is not held");
  ep->holds_message = false;
  /* Whoever reads the message after this sees rubbish. */
  memset(((slot *)slot_address(&ep->inbox, ep->released++))->bytes, 0xdb, ep->inbox.msg_maxsize);
  uint32_t batch = (ep->inbox.mbox_maxcredit + 1) / 2;
  if (ep->released % batch == 0) write_outbox(ep, start_of(&ep->outbox), &ep->released, sizeof ep->released);
  return GNI_RC_SUCCESS;
}
