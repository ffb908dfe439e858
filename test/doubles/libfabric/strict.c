/* A libfabric that demands what efa, cxi and verbs do, and aborts the process on any breach. Debian's libfabric moves
 * the data beneath it. Built with -DHARDWARE it needs every mr_mode bit and FI_CONTEXT2; without, it needs FI_CONTEXT
 * and takes the application's keys, of two bytes. Either way it has small limits, often answers FI_EAGAIN, and reports
 * completions out of order. An injected packet that contains "drop me" is lost, with an error that has no context.
 *
 * Asked for efa, opx, psm3 or ucx by name, it poses as that provider, on loopback, with the ways of its source.
 * STRICT_OLD_KERNEL stands for a kernel that does not copy pinned pages at a fork. STRICT_REFUSE is "send" or "recv",
 * and has that call refused for ever. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef HARDWARE
#define MR_MODE (FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_HMEM)
#define MODE FI_CONTEXT2
#define KEY_SIZE 8
#define SCRATCH sizeof(struct fi_context2)
#else
#define MR_MODE 0
#define MODE FI_CONTEXT
#define KEY_SIZE 2
#define SCRATCH sizeof(struct fi_context)
#endif

enum { MAX_MESSAGE = 40000, INJECT_SIZE = 48, SCRIBBLE = 0x5c, ADDRESS_BITS = 48, MAX_BATCH = 64 };
enum { EFA_DIRECT_MAX_SEND = 8192, UCX_NAME_BYTES = 1024, IBV_FORK_DISABLED = 0, IBV_FORK_UNNEEDED = 2 };

#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "strict libfabric: %s needs %s\n", __func__, #condition), abort()))
#define REAL(function) ((typeof(&function))dlsym(dlopen("libfabric.so.1", RTLD_NOW), #function))

/* Points an object at a copy of one of its tables, and keeps the original in `real`. */
#define INTERCEPT(table, real) (real = *(table), (table) = memcpy(malloc(sizeof real), &real, sizeof real))

static struct fi_ops_fabric real_fabric;
static struct fi_ops_domain real_domain;
static struct fi_ops_mr real_mr;
static struct fi_ops_cq real_cq;
static struct fi_ops_msg real_msg;
static struct fi_ops_rma real_rma;
static struct fi_ops_atomic real_atomic;
static struct fi_ops_cm real_cm;
static int dropped, is_efa_direct, has_efa_shm, is_fork_safe;
static const char *guise = "";
/* The real provider's offer, beneath the guise. */
static struct fi_info *disguised;

struct region {
  struct fid_mr mr, *real;
  const char *start, *end;
  uint64_t access, key;
  int bound, enabled;
};

static int poses_as(const char *provider) { return !strcmp(guise, provider); }
static int is_set(const char *variable, const char *value) { return !strcmp(getenv(variable) ?: "", value); }
static int is_busy(void) { return rand() % 8 == 0; }

int ibv_is_fork_initialized(void) { return getenv("STRICT_OLD_KERNEL") ? IBV_FORK_DISABLED : IBV_FORK_UNNEEDED; }

/* As libibverbs does after ibv_fork_init. */
static void advise_pages(const struct region *region, int advice) {
  if (!is_fork_safe || ibv_is_fork_initialized() == IBV_FORK_UNNEEDED) return;
  uintptr_t first = (uintptr_t)region->start & -(uintptr_t)getpagesize();
  madvise((void *)first, (uintptr_t)region->end - first, advice);
}

static int has_cuda_context(void) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context = NULL;
  if (driver) ((int (*)(void **))dlsym(driver, "cuCtxGetCurrent"))(&context);
  return context != NULL;
}

static void check_local(const void *buffer, size_t length, const struct region *region, uint64_t access) {
  REQUIRE(length <= MAX_MESSAGE);
  if (!(MR_MODE & FI_MR_LOCAL)) return;
  REQUIRE(region && region->enabled && (region->access & access));
  REQUIRE((const char *)buffer >= region->start && (const char *)buffer + length <= region->end);
}

/* The real provider counts from the start of a region, so a key of ours carries that address. */
static uint64_t offset_of(uint64_t address, uint64_t key) {
  return MR_MODE & FI_MR_VIRT_ADDR ? address - (key & ((1ull << ADDRESS_BITS) - 1)) : address;
}

static int is_lent(const unsigned char *context) {
  for (size_t i = 0; i < SCRATCH; i++)
    if (context[i] != SCRIBBLE) return 0;
  return 1;
}

static ssize_t lend(void *context, ssize_t result) {
  REQUIRE(context && !is_lent(context));
  if (result == 0) memset(context, SCRIBBLE, SCRATCH);
  return result;
}

static void give_back(void *context) {
  REQUIRE(is_lent(context));
  memset(context, 0, SCRATCH);
}

static ssize_t post_recv(struct fid_ep *ep, void *buffer, size_t length, void *desc, fi_addr_t from, void *context) {
  check_local(buffer, length, desc, FI_RECV);
  if (is_set("STRICT_REFUSE", "recv")) return -FI_ENOMEM;
  return lend(context, real_msg.recv(ep, buffer, length, NULL, from, context));
}

static ssize_t post_send(struct fid_ep *ep, const void *buffer, size_t length, void *desc, fi_addr_t to, void *context) {
  check_local(buffer, length, desc, FI_SEND);
  REQUIRE(!is_efa_direct || length <= EFA_DIRECT_MAX_SEND);
  if (is_set("STRICT_REFUSE", "send")) return -FI_EAGAIN;
  return is_busy() ? -FI_EAGAIN : lend(context, real_msg.send(ep, buffer, length, NULL, to, context));
}

static ssize_t post_inject(struct fid_ep *ep, const void *buffer, size_t length, fi_addr_t to) {
  REQUIRE(length <= INJECT_SIZE);
  if (is_set("STRICT_REFUSE", "send")) return -FI_EAGAIN;
  if (memmem(buffer, length, "drop me", 7)) return dropped++, 0;
  return is_busy() ? -FI_EAGAIN : real_msg.inject(ep, buffer, length, to);
}

static ssize_t post_read(struct fid_ep *ep, void *buffer, size_t length, void *desc, fi_addr_t from, uint64_t address,
                         uint64_t key, void *context) {
  check_local(buffer, length, desc, FI_READ);
  if (is_busy()) return -FI_EAGAIN;
  return lend(context, real_rma.read(ep, buffer, length, NULL, from, offset_of(address, key), key, context));
}

static ssize_t post_write(struct fid_ep *ep, const struct fi_msg_rma *message, uint64_t flags) {
  REQUIRE(message->iov_count == 1 && message->rma_iov_count == 1 && (flags & FI_DELIVERY_COMPLETE));
  check_local(message->msg_iov->iov_base, message->msg_iov->iov_len, message->desc[0], FI_WRITE);
  struct fi_rma_iov remote = *message->rma_iov;
  struct fi_msg_rma copy = *message;
  remote.addr = offset_of(remote.addr, remote.key);
  copy.rma_iov = &remote;
  copy.desc = NULL;
  return is_busy() ? -FI_EAGAIN : lend(message->context, real_rma.writemsg(ep, &copy, flags));
}

static ssize_t post_fetch(struct fid_ep *ep, const void *operand, size_t count, void *desc, void *result,
                          void *result_desc, fi_addr_t to, uint64_t address, uint64_t key, enum fi_datatype type,
                          enum fi_op op, void *context) {
  check_local(operand, 8, desc, FI_WRITE);
  check_local(result, 8, result_desc, FI_READ);
  address = offset_of(address, key);
  return lend(context, real_atomic.readwrite(ep, operand, count, NULL, result, NULL, to, address, key, type, op, context));
}

static ssize_t post_compare(struct fid_ep *ep, const void *operand, size_t count, void *desc, const void *expected,
                            void *expected_desc, void *result, void *result_desc, fi_addr_t to, uint64_t address,
                            uint64_t key, enum fi_datatype type, enum fi_op op, void *context) {
  check_local(operand, 8, desc, FI_WRITE);
  check_local(expected, 8, expected_desc, FI_WRITE);
  check_local(result, 8, result_desc, FI_READ);
  return lend(context, real_atomic.compwrite(ep, operand, count, NULL, expected, NULL, result, NULL, to,
                                             offset_of(address, key), key, type, op, context));
}

static ssize_t read_queue(struct fid_cq *cq, void *buffer, size_t count) {
  struct fi_cq_msg_entry batch[MAX_BATCH], *entries = buffer;
  if (dropped) return -FI_EAVAIL;
  ssize_t found = real_cq.read(cq, batch, count < MAX_BATCH ? count : MAX_BATCH);
  for (ssize_t i = 0; i < found; i++) {
    give_back(batch[i].op_context);
    entries[found - 1 - i] = batch[i];
  }
  return found;
}

static ssize_t read_error(struct fid_cq *cq, struct fi_cq_err_entry *entry, uint64_t flags) {
  REQUIRE(entry->err_data_size == 0);
  if (dropped) return dropped--, entry->err = FI_EIO, 1;
  ssize_t found = real_cq.readerr(cq, entry, flags);
  if (found > 0 && entry->op_context) memset(entry->op_context, 0, SCRATCH);
  return found;
}

static int close_region(struct fid *fid) {
  struct region *region = (struct region *)fid;
  REQUIRE(region->real);
  int result = fi_close(&region->real->fid);
  advise_pages(region, MADV_DOFORK);
  region->real = NULL;
  region->enabled = 0;
  return result;
}

static int bind_region(struct fid *fid, struct fid *to, uint64_t flags) {
  REQUIRE((MR_MODE & FI_MR_ENDPOINT) && to->fclass == FI_CLASS_EP && flags == 0);
  ((struct region *)fid)->bound = 1;
  return 0;
}

static int enable_region(struct fid *fid, int command, void *argument) {
  struct region *region = (struct region *)fid;
  REQUIRE(region->bound && command == FI_ENABLE && !argument);
  region->enabled = 1;
  region->mr.key = region->key;
  return 0;
}

static int register_region(struct fid *domain, const struct fi_mr_attr *attr, uint64_t flags, struct fid_mr **opened) {
  static struct fi_ops ops = {sizeof ops, .close = close_region, .bind = bind_region, .control = enable_region};
  static uint64_t serial;
  REQUIRE(attr->iov_count == 1 && attr->mr_iov->iov_len > 0 && attr->offset == 0);
  REQUIRE(attr->iface == FI_HMEM_SYSTEM || ((MR_MODE & FI_MR_HMEM) && attr->iface == FI_HMEM_CUDA));
  /* Device 1 stands for a library that was built without CUDA. */
  if (attr->iface == FI_HMEM_CUDA && attr->device.cuda == 1) return -FI_ENOSYS;
  if (attr->iface == FI_HMEM_CUDA && !has_cuda_context()) return -FI_EIO;
  struct fi_mr_attr copy = *attr;
  const char *start = attr->mr_iov->iov_base;
  copy.iface = FI_HMEM_SYSTEM;
  if (MR_MODE & FI_MR_PROV_KEY) copy.requested_key = ++serial << ADDRESS_BITS | (uintptr_t)start;
  else if (is_busy()) return -FI_ENOKEY;
  else REQUIRE(attr->requested_key < 1 << 16);

  struct fid_mr *real;
  int result = real_mr.regattr(domain, &copy, flags, &real);
  if (result) return result;
  struct region *region = malloc(sizeof *region);
  *region = (struct region){
      .mr = {{FI_CLASS_MR, NULL, &ops}, region, MR_MODE & FI_MR_ENDPOINT ? FI_KEY_NOTAVAIL : real->key},
      .real = real, .start = start, .end = start + attr->mr_iov->iov_len, .access = attr->access, .key = real->key};
  advise_pages(region, MADV_DONTFORK);
  *opened = &region->mr;
  return 0;
}

static int open_queue(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq, void *context) {
  REQUIRE(attr->format == FI_CQ_FORMAT_MSG);
  if (has_efa_shm && attr->wait_obj == FI_WAIT_FD) return -FI_ENOSYS;
  int result = real_domain.cq_open(domain, attr, cq, context);
  if (result) return result;
  INTERCEPT((*cq)->ops, real_cq);
  (*cq)->ops->read = read_queue;
  (*cq)->ops->readerr = read_error;
  return 0;
}

static void unmask(struct fi_fabric_attr *attr) {
  if (!disguised) return;
  attr->name = strdup(disguised->fabric_attr->name);
  attr->prov_name = strdup(disguised->fabric_attr->prov_name);
}

static int get_ucx_name(fid_t ep, void *name, size_t *length) {
  int result = *length < UCX_NAME_BYTES ? -FI_ETOOSMALL : real_cm.getname(ep, name, length);
  *length = UCX_NAME_BYTES;
  return result;
}

static int refuse_trywait(struct fid_fabric *fabric, struct fid **fids, int count) { return -FI_ENOSYS; }

/* What the real provider offered, without our demands. */
static struct fi_info *relaxed(const struct fi_info *info) {
  struct fi_info *copy = fi_dupinfo(info);
  copy->caps &= ~FI_HMEM;
  copy->mode = copy->domain_attr->mr_mode = 0;
  copy->domain_attr->mr_key_size = copy->domain_attr->mr_key_size ? 8 : 0;
  return copy;
}

static struct fi_info *unmasked(const struct fi_info *info) {
  struct fi_info *copy = relaxed(info);
  unmask(copy->fabric_attr);
  if (disguised) copy->addr_format = disguised->addr_format;
  return copy;
}

static int open_endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep, void *context) {
  int result = real_domain.endpoint(domain, unmasked(info), ep, context);
  if (result) return result;
  INTERCEPT((*ep)->cm, real_cm);
  if (poses_as("ucx")) (*ep)->cm->getname = get_ucx_name;
  INTERCEPT((*ep)->msg, real_msg);
  (*ep)->msg->recv = post_recv;
  (*ep)->msg->send = post_send;
  (*ep)->msg->inject = post_inject;
  INTERCEPT((*ep)->rma, real_rma);
  (*ep)->rma->read = post_read;
  (*ep)->rma->writemsg = post_write;
  if (!(info->caps & FI_ATOMIC)) return 0;
  INTERCEPT((*ep)->atomic, real_atomic);
  (*ep)->atomic->readwrite = post_fetch;
  (*ep)->atomic->compwrite = post_compare;
  return 0;
}

static int open_domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **domain, void *context) {
  int result = real_fabric.domain(fabric, unmasked(info), domain, context);
  if (result) return result;
  if (poses_as("efa") && !is_fork_safe && ibv_is_fork_initialized() != IBV_FORK_UNNEEDED) pthread_atfork(abort, NULL, NULL);
  INTERCEPT((*domain)->ops, real_domain);
  (*domain)->ops->cq_open = open_queue;
  (*domain)->ops->endpoint = open_endpoint;
  INTERCEPT((*domain)->mr, real_mr);
  (*domain)->mr->regattr = register_region;
  return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
  struct fi_fabric_attr plain = *attr;
  is_efa_direct = !strcmp(attr->name, "efa-direct");
  unmask(&plain);
  int result = REAL(fi_fabric)(&plain, fabric, context);
  if (result) return result;
  INTERCEPT((*fabric)->ops, real_fabric);
  (*fabric)->ops->domain = open_domain;
  if (poses_as("opx")) (*fabric)->ops->trywait = NULL;
  if (poses_as("ucx")) (*fabric)->ops->trywait = refuse_trywait;
  return 0;
}

static void choose_guise(const char *provider) {
  static const char *const guises[] = {"efa", "opx", "psm3", "ucx"};
  if (*guise || !provider) return;
  for (size_t i = 0; i < sizeof guises / sizeof *guises; i++)
    if (!strcmp(provider, guises[i])) guise = guises[i];
  has_efa_shm = poses_as("efa") && !is_set("FI_EFA_ENABLE_SHM_TRANSFER", "0");
  is_fork_safe = poses_as("efa") && is_set("FI_EFA_FORK_SAFE", "1");
}

static struct fi_info *in_guise(const char *fabric, struct fi_info *next) {
  struct fi_info *info = fi_dupinfo(disguised);
  info->fabric_attr->name = strdup(fabric);
  info->fabric_attr->prov_name = strdup(guise);
  info->addr_format = poses_as("efa") ? FI_ADDR_EFA : poses_as("psm3") ? FI_ADDR_PSMX3 : FI_FORMAT_UNSPEC;
  info->next = next;
  return info;
}

static struct fi_info *disguise(struct fi_info *offers) {
  disguised = offers;
  while (((struct sockaddr_in *)disguised->src_addr)->sin_addr.s_addr != htonl(INADDR_LOOPBACK))
    disguised = disguised->next;
  struct fi_info *info = in_guise(guise, NULL);
  return poses_as("efa") ? in_guise("efa-direct", info) : info;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints,
               struct fi_info **found) {
  if (!(hints->mode & MODE) || (hints->domain_attr->mr_mode & MR_MODE) != MR_MODE) return -FI_ENODATA;
  if ((hints->caps & FI_HMEM) && !(MR_MODE & FI_MR_HMEM)) return -FI_ENODATA;
  choose_guise(hints->fabric_attr->prov_name);
  if (poses_as("efa") && (hints->caps & FI_HMEM) && version < FI_VERSION(1, 18)) return -FI_ENODATA;
  struct fi_info *plain = relaxed(hints);
  if (*guise) plain->fabric_attr->prov_name = strdup("tcp;ofi_rxm");
  if (version > REAL(fi_version)()) version = REAL(fi_version)();
  int result = REAL(fi_getinfo)(version, node, service, flags, plain, found);
  fi_freeinfo(plain);
  if (*guise && !result) *found = disguise(*found);
  for (struct fi_info *info = result ? NULL : *found; info; info = info->next) {
    info->caps |= hints->caps & FI_HMEM;
    info->mode = MODE;
    info->domain_attr->mr_mode = MR_MODE;
    info->domain_attr->mr_key_size = KEY_SIZE;
    info->ep_attr->max_msg_size = MAX_MESSAGE;
    info->tx_attr->inject_size = INJECT_SIZE;
  }
  return result;
}

uint32_t fi_version(void) { return FI_VERSION(2, 1); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }
