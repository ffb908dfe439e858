/*
 * A stand-in for Cray's libugni, for tests only. Each process is a node whose NIC address is its pid. A domain's
 * registrations and remote events lie in a memory file that peers map, and the initiator moves the data by
 * cross-memory attach, so a stopped target is still served, as by a real NIC.
 *
 * Misuse that libugni has a return code for gets that code. Misuse that would corrupt silently aborts the process.
 *
 *   UGNI_EMULATOR_DEVICE=gemini        no 32-bit atomics
 *   UGNI_EMULATOR_MAX_REGISTRATIONS=N  fewer memory descriptors
 */
#pragma once
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "gni.h"

enum { MAX_REGISTRATIONS = 4096, MAX_REMOTE_EVENTS = 65536, PAGE = 4096 };
enum { DOMAIN = 0x646f6d31, QUEUE = 0x63713131, ENDPOINT = 0x65703131 };

/* The layout of an event is the emulator's own, so that callers have to use the gni_cq_get_* functions. */
#define EVENT(type, value) (1ull | (uint64_t)(type) << 1 | (uint64_t)(uint32_t)(value) << 20)
#define EVENT_FAILED (1ull << 8)
#define EVENT_OVERRUN (1ull << 9)

typedef struct {
  _Atomic uint64_t serial; /* 0 while free */
  uint64_t start, end;
  bool read_only, raises_events;
} registration;

/* What peers see of a domain. Polling takes no lock, so a stopped process holds nobody up. */
typedef struct {
  uint32_t ptag, cookie;
  _Atomic bool alive, overrun;
  pthread_mutex_t atomic_unit;
  registration registrations[MAX_REGISTRATIONS];
  uint32_t event_capacity;
  _Atomic uint32_t events_raised;
  _Atomic uint64_t events[MAX_REMOTE_EVENTS];
} node;

/* Serves as both the cdm and the nic handle. */
typedef struct {
  uint32_t magic, instance, ptag, cookie, modes;
  int fd;
  node *node;
  uint64_t last_serial;
  struct queue *remote_queue;
} domain;

/* A send or post, from its acceptance until the caller has collected its event. */
typedef struct work {
  struct work *next;
  struct endpoint *endpoint;
  gni_post_descriptor_t *posted, as_posted;
  bool done, failed;
  uint32_t message_id, length;
  const void *source;
  unsigned char as_sent[];
} work;

typedef struct queue {
  uint32_t magic, capacity, count, endpoints, events_taken, cursor;
  domain *domain;
  bool overrun;
  work *first, *last, *reported;
} queue;

typedef struct endpoint {
  uint32_t magic, pid, local_event, remote_event, outstanding;
  domain *domain;
  queue *queue;
  bool bound, has_mailbox, holds_message;
  node *peer; /* null if nobody is at the bound address */
  gni_smsg_attr_t inbox, outbox;
  uint32_t sent, released;
} endpoint;

#define IS(handle, kind) ((handle) && (handle)->magic == (kind))
#define REQUIRE(condition, code) do { if (!(condition)) return GNI_RC_##code; } while (0)

_Noreturn void misuse(const char *what);
bool is_gemini(void);
registration *find_registration(node *, gni_mem_handle_t, uint64_t address, uint64_t length, bool writing);
bool move_bytes(endpoint *, void *local, gni_mem_handle_t, uint64_t remote, uint64_t length, bool writing);
void raise_remote_event(endpoint *);
work *enqueue(endpoint *, size_t extra_bytes);
void execute_post(work *);
