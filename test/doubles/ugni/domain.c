/* Domains, registrations and endpoints. Destroyed handles are never freed, so that any later use is recognised. */
#include "emulator.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

void misuse(const char *what) {
  fprintf(stderr, "ugni emulator: %s\n", what);
  abort();
}

bool is_gemini(void) {
  const char *device = getenv("UGNI_EMULATOR_DEVICE");
  return device && !strcmp(device, "gemini");
}

static node *map_node(int fd) {
  void *mapped = mmap(NULL, sizeof(node), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  return mapped == MAP_FAILED ? NULL : mapped;
}

static node *find_node(uint32_t pid, uint32_t instance) {
  char path[64], wanted[64], target[64];
  snprintf(path, sizeof path, "/proc/%u/fd", pid);
  int wanted_length = snprintf(wanted, sizeof wanted, "/memfd:ugni-%u ", instance);
  DIR *descriptors = opendir(path);
  if (!descriptors) return NULL;
  node *found = NULL;
  for (struct dirent *entry; !found && (entry = readdir(descriptors));) {
    if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target) < wanted_length) continue;
    if (memcmp(target, wanted, wanted_length)) continue;
    int fd = openat(dirfd(descriptors), entry->d_name, O_RDWR | O_CLOEXEC);
    found = map_node(fd);
    close(fd);
  }
  closedir(descriptors);
  return found;
}

gni_return_t GNI_GetDeviceType(int *type) {
  *type = is_gemini() ? GNI_DEVICE_GEMINI : GNI_DEVICE_ARIES;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_CdmCreate(uint32_t instance, uint8_t ptag, uint32_t cookie, uint32_t modes, domain **created) {
  REQUIRE(created && instance < 1 << 24, INVALID_PARAM);
  *created = malloc(sizeof(domain));
  **created = (domain){.magic = DOMAIN, .instance = instance, .ptag = ptag, .cookie = cookie, .modes = modes};
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_CdmAttach(domain *cdm, uint32_t device, uint32_t *address, domain **nic) {
  REQUIRE(IS(cdm, DOMAIN) && address && nic, INVALID_PARAM);
  REQUIRE(device == 0, NO_MATCH);
  REQUIRE(cdm->ptag != 0, PERMISSION_ERROR);
  REQUIRE(!find_node(getpid(), cdm->instance), INVALID_STATE);
  char name[32];
  snprintf(name, sizeof name, "ugni-%u", cdm->instance);
  cdm->fd = memfd_create(name, MFD_CLOEXEC);
  REQUIRE(!ftruncate(cdm->fd, sizeof(node)) && (cdm->node = map_node(cdm->fd)), ERROR_RESOURCE);
  /* Under Yama, the launcher's other children may then reach this process's memory. */
  prctl(PR_SET_PTRACER, getppid());
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&cdm->node->atomic_unit, &attributes);
  cdm->node->ptag = cdm->ptag;
  cdm->node->cookie = cdm->cookie;
  cdm->node->alive = true;
  *address = getpid();
  *nic = cdm;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_CdmDestroy(domain *cdm) {
  REQUIRE(IS(cdm, DOMAIN), INVALID_PARAM);
  cdm->magic = 0;
  if (!cdm->node) return GNI_RC_SUCCESS;
  cdm->node->alive = false;
  munmap(cdm->node, sizeof(node));
  close(cdm->fd);
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_MemRegister(domain *nic, uint64_t address, uint64_t length, queue *events, uint32_t flags,
                             uint32_t vmdh_index, gni_mem_handle_t *handle) {
  REQUIRE(IS(nic, DOMAIN) && nic->node && address && length && handle, INVALID_PARAM);
  REQUIRE(flags <= GNI_MEM_READ_ONLY && vmdh_index == UINT32_MAX, INVALID_PARAM);
  uint64_t start = address / PAGE * PAGE, end = (address + length + PAGE - 1) / PAGE * PAGE;
  REQUIRE(!msync((void *)start, end - start, MS_ASYNC), PERMISSION_ERROR);
  if (events) {
    REQUIRE(IS(events, QUEUE) && events->domain == nic && !events->endpoints, INVALID_PARAM);
    if (nic->remote_queue && nic->remote_queue != events) misuse("only one queue of remote events is emulated");
    nic->remote_queue = events;
    nic->node->event_capacity = events->capacity;
  }
  const char *lowered = getenv("UGNI_EMULATOR_MAX_REGISTRATIONS");
  for (int i = 0, limit = lowered ? atoi(lowered) : MAX_REGISTRATIONS; i < limit && i < MAX_REGISTRATIONS; i++) {
    registration *entry = &nic->node->registrations[i];
    if (entry->serial) continue;
    entry->start = start;
    entry->end = end;
    entry->read_only = flags == GNI_MEM_READ_ONLY;
    entry->raises_events = events;
    /* The top bit catches a caller that keeps a handle in a double. */
    entry->serial = 1ull << 63 | (uint64_t)nic->instance << 36 | ++nic->last_serial;
    *handle = (gni_mem_handle_t){i, entry->serial};
    return GNI_RC_SUCCESS;
  }
  return GNI_RC_ERROR_RESOURCE;
}

static registration *registration_of(node *owner, gni_mem_handle_t handle) {
  if (handle.qword1 >= MAX_REGISTRATIONS || !handle.qword2) return NULL;
  registration *entry = &owner->registrations[handle.qword1];
  return entry->serial == handle.qword2 ? entry : NULL;
}

gni_return_t GNI_MemDeregister(domain *nic, gni_mem_handle_t *handle) {
  if (!IS(nic, DOMAIN) || !registration_of(nic->node, *handle)) misuse("deregistration of what is not registered");
  registration_of(nic->node, *handle)->serial = 0;
  return GNI_RC_SUCCESS;
}

registration *find_registration(node *owner, gni_mem_handle_t handle, uint64_t address, uint64_t length, bool writing) {
  registration *entry = registration_of(owner, handle);
  if (!entry || (writing && entry->read_only)) return NULL;
  return address >= entry->start && address <= entry->end && length <= entry->end - address ? entry : NULL;
}

bool move_bytes(endpoint *ep, void *local, gni_mem_handle_t handle, uint64_t remote, uint64_t length, bool writing) {
  node *peer = ep->peer;
  if (!peer || !peer->alive || peer->ptag != ep->domain->ptag || peer->cookie != ep->domain->cookie) return false;
  if (!find_registration(peer, handle, remote, length, writing)) return false;
  struct iovec here = {local, length}, there = {(void *)remote, length};
  return (writing ? process_vm_writev : process_vm_readv)(ep->pid, &here, 1, &there, 1, 0) == (ssize_t)length;
}

gni_return_t GNI_EpCreate(domain *nic, queue *cq, endpoint **created) {
  REQUIRE(IS(nic, DOMAIN) && IS(cq, QUEUE) && cq->domain == nic && cq != nic->remote_queue, INVALID_PARAM);
  *created = malloc(sizeof(endpoint));
  **created = (endpoint){.magic = ENDPOINT, .domain = nic, .queue = cq};
  cq->endpoints++;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpBind(endpoint *ep, uint32_t address, uint32_t instance) {
  REQUIRE(IS(ep, ENDPOINT) && !ep->bound, INVALID_PARAM);
  ep->bound = true;
  ep->pid = address;
  ep->peer = find_node(address, instance);
  ep->local_event = instance;
  ep->remote_event = ep->domain->instance;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpSetEventData(endpoint *ep, uint32_t local_event, uint32_t remote_event) {
  REQUIRE(IS(ep, ENDPOINT), INVALID_PARAM);
  ep->local_event = local_event;
  ep->remote_event = remote_event;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpUnbind(endpoint *ep) {
  REQUIRE(IS(ep, ENDPOINT) && ep->bound, INVALID_PARAM);
  REQUIRE(!ep->outstanding, NOT_DONE);
  static int attempts;
  REQUIRE(!getenv("UGNI_EMULATOR_SLOW_UNBIND") || ++attempts > 20, NOT_DONE);
  if (ep->peer) munmap(ep->peer, sizeof(node));
  ep->peer = NULL;
  ep->bound = ep->has_mailbox = false;
  return GNI_RC_SUCCESS;
}

gni_return_t GNI_EpDestroy(endpoint *ep) {
  if (!IS(ep, ENDPOINT)) misuse("destruction of what is not an endpoint");
  if (ep->bound && GNI_EpUnbind(ep)) misuse("an endpoint was destroyed with transactions outstanding");
  ep->queue->endpoints--;
  ep->magic = 0;
  return GNI_RC_SUCCESS;
}
