/*
 * A stand-in for the CUDA driver, as unforgiving as the API allows:
 * - device memory faults when the host touches it, starts as junk, and is handed out again at the same address;
 * - no copy runs until something waits for it;
 * - calls need the right current context, ranges are checked, and pitches have limits.
 * It has two devices, one queue for all streams, and no locks.
 */
#define _GNU_SOURCE
#ifdef HAVE_CUDA_H
#include <cuda.h>
#else
#include "cuda-subset.h"
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEVICES 2
#define ARENA_BYTES (8ULL << 30)
#define ALIGNMENT 512
#define MAX_PITCH (1 << 20)
#define REQUIRE(condition, error) do { if (!(condition)) return error; } while (0)
#define VALID(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)
#define IN_CONTEXT() do { REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT); REQUIRE(!failure, failure); } while (0)
#define OWN(handle) do { IN_CONTEXT(); REQUIRE((handle)->context == stack[depth - 1], CUDA_ERROR_INVALID_HANDLE); } while (0)

struct CUctx_st { int references; };
struct CUstream_st { CUcontext context; };
struct CUevent_st { CUcontext context; size_t after; };

typedef struct Range {
  struct Range *next;
  CUdeviceptr address;
  size_t length;
  char *contents;
  unsigned long long id;
  int ordinal, managed;
  unsigned sync_memops;
} Range;

/* Without `from`, it fills. */
typedef struct Copy {
  struct Copy *next;
  char *to;
  const char *from;
  size_t to_pitch, from_pitch, width, height;
  int fill;
} Copy;

static struct CUctx_st contexts[DEVICES];
static __thread CUcontext stack[16];
static __thread int depth;
static CUdeviceptr arena;
static Range *allocations, *pinned;
static Copy *first, *last;
static size_t queued, completed;
static unsigned long long last_id;
static CUresult failure;
static struct { long copies, pageable_copies, copied_bytes, waits, queries, allocations, pinned_bytes, handles; } counts;

/* For tests. */
const void *stand_in_counts(void) { return &counts; }
size_t stand_in_pending(void) { return queued - completed; }
void stand_in_fail(int error) { failure = (CUresult)error; }

static Range *find(Range *range, CUdeviceptr address) {
  while (range && address - range->address >= range->length) range = range->next;
  return range;
}

static Range *take(Range **link, CUdeviceptr address) {
  while (*link && (*link)->address != address) link = &(*link)->next;
  Range *range = *link;
  if (range) *link = range->next;
  return range;
}

static Range *insert(Range **link, CUdeviceptr address, size_t length) {
  Range *range = malloc(sizeof *range);
  *range = (Range){.next = *link, .address = address, .length = length};
  return *link = range;
}

static char *on_device(CUdeviceptr address, size_t length) {
  Range *range = find(allocations, address);
  if (!range || length > range->address + range->length - address) return NULL;
  return range->contents + (address - range->address);
}

static char *on_host(const void *pointer, size_t length) {
  CUdeviceptr address = (CUdeviceptr)pointer;
  Range *range = find(pinned, address);
  if (address - arena < ARENA_BYTES || (range && length > range->address + range->length - address)) return NULL;
  counts.pageable_copies += !range;
  return (char *)pointer;
}

static CUresult enqueue(Copy copy) {
  VALID(copy.to && copy.width && copy.height);
  Copy *node = malloc(sizeof *node);
  *node = copy;
  *(first ? &last->next : &first) = node;
  last = node;
  queued++;
  return CUDA_SUCCESS;
}

static CUresult enqueue_copy(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width, size_t height) {
  VALID(from);
  if (height == 1 && to < from + width && from < to + width) return CUDA_ERROR_INVALID_VALUE;
  counts.copies++;
  counts.copied_bytes += width * height;
  return enqueue((Copy){NULL, to, from, to_pitch, from_pitch, width, height, 0});
}

static CUresult run_until(size_t count) {
  counts.waits++;
  for (; completed < count; completed++) {
    Copy *copy = first;
    first = copy->next;
    for (size_t row = 0; row < copy->height && !failure; row++) {
      if (copy->from) memcpy(copy->to + row * copy->to_pitch, copy->from + row * copy->from_pitch, copy->width);
      else memset(copy->to, copy->fill, copy->width);
    }
    free(copy);
  }
  return failure;
}

CUresult cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  VALID(flags == 0);
  REQUIRE(!visible || *visible, CUDA_ERROR_NO_DEVICE);
  if (!arena) arena = (CUdeviceptr)mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(code) if (error == code) return *name = #code, CUDA_SUCCESS
  NAME(CUDA_ERROR_INVALID_VALUE);
  NAME(CUDA_ERROR_OUT_OF_MEMORY);
  NAME(CUDA_ERROR_NO_DEVICE);
  NAME(CUDA_ERROR_INVALID_CONTEXT);
  NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
  *name = NULL;
  return CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int *count) {
  REQUIRE(arena, CUDA_ERROR_NOT_INITIALIZED);
  *count = DEVICES;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  REQUIRE(ordinal >= 0 && ordinal < DEVICES, CUDA_ERROR_INVALID_DEVICE);
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  snprintf(name, length, "Stand-in GPU %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  if (attribute == CU_DEVICE_ATTRIBUTE_MAX_PITCH) *value = MAX_PITCH;
  else if (attribute == CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING) *value = 1;
  else if (attribute == CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY) *value = device == 0;
  else return CUDA_ERROR_INVALID_VALUE;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  (*context = &contexts[device])->references++;
  counts.handles++;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  REQUIRE(contexts[device].references > 0, CUDA_ERROR_INVALID_CONTEXT);
  contexts[device].references--;
  counts.handles--;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  REQUIRE(context && context->references > 0 && depth < 16, CUDA_ERROR_INVALID_CONTEXT);
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  *context = stack[--depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  *context = depth ? stack[depth - 1] : NULL;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
  IN_CONTEXT();
  VALID(flags <= 1);
  (*stream = malloc(sizeof **stream))->context = stack[depth - 1];
  counts.handles++;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT();
  VALID(flags <= 7);
  (*event = calloc(1, sizeof **event))->context = stack[depth - 1];
  counts.handles++;
  return CUDA_SUCCESS;
}

static CUresult destroy(void *handle) {
  free(handle);
  counts.handles--;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) { return destroy(stream); }
CUresult cuEventDestroy(CUevent event) { return destroy(event); }
CUresult cuStreamSynchronize(CUstream stream) { return stream ? run_until(queued) : CUDA_ERROR_INVALID_HANDLE; }
CUresult cuEventSynchronize(CUevent event) { return run_until(event->after); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  OWN(event);
  OWN(stream);
  event->after = queued;
  return CUDA_SUCCESS;
}

static CUresult allocate(CUdeviceptr *pointer, size_t length, int managed) {
  IN_CONTEXT();
  VALID(length > 0);
  CUdeviceptr address = arena;
  Range **link = &allocations;
  for (; *link && (*link)->address - address < length; link = &(*link)->next) {
    address = ((*link)->address + (*link)->length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }
  REQUIRE(length <= arena + ARENA_BYTES - address, CUDA_ERROR_OUT_OF_MEMORY);
  Range *range = insert(link, address, length);
  range->contents = memset(malloc(length), 0xdb, length);
  range->id = ++last_id;
  range->ordinal = stack[depth - 1] - contexts;
  range->managed = managed;
  counts.allocations++;
  *pointer = address;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t length) { return allocate(pointer, length, 0); }

/* It faults on the host as well, which real managed memory may do while a kernel runs. */
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t length, unsigned flags) {
  VALID(flags == CU_MEM_ATTACH_GLOBAL);
  return allocate(pointer, length, 1);
}

/* Freeing need not synchronise, so doing it under a queued copy ends the process. */
static void check_unused(const char *start, size_t length) {
  for (Copy *copy = first; copy; copy = copy->next) {
    if ((size_t)(copy->to - start) >= length && (size_t)(copy->from - start) >= length) continue;
    fputs("stand-in libcuda: memory was released under a queued copy\n", stderr);
    abort();
  }
}

CUresult cuMemFree(CUdeviceptr address) {
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  Range *range = take(&allocations, address);
  VALID(range);
  check_unused(range->contents, range->length);
  free(range->contents);
  free(range);
  counts.allocations--;
  return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange(CUdeviceptr *base, size_t *length, CUdeviceptr address) {
  IN_CONTEXT();
  Range *range = find(allocations, address);
  REQUIRE(range, CUDA_ERROR_NOT_FOUND);
  *base = range->address;
  *length = range->length;
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pointer, size_t length, unsigned flags) {
  IN_CONTEXT();
  VALID(length > 0 && flags <= 15);
  REQUIRE(!find(pinned, (CUdeviceptr)pointer), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  insert(&pinned, (CUdeviceptr)pointer, length);
  counts.pinned_bytes += length;
  return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer) {
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  Range *range = take(&pinned, (CUdeviceptr)pointer);
  REQUIRE(range, CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
  check_unused(pointer, range->length);
  counts.pinned_bytes -= range->length;
  free(range);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pointer, size_t length, unsigned flags) {
  IN_CONTEXT();
  *pointer = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(*pointer != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
  return cuMemHostRegister(memset(*pointer, 0xdb, length), length, flags);
}

CUresult cuMemFreeHost(void *pointer) {
  Range *range = find(pinned, (CUdeviceptr)pointer);
  VALID(range);
  size_t length = range->length;
  CUresult result = cuMemHostUnregister(pointer);
  if (!result) munmap(pointer, length);
  return result;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t length, CUstream stream) {
  OWN(stream);
  return enqueue((Copy){.to = on_device(to, length), .width = length, .height = 1, .fill = value});
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t length, CUstream stream) {
  OWN(stream);
  return enqueue_copy(on_device(to, length), 0, on_host(from, length), 0, length, 1);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t length, CUstream stream) {
  OWN(stream);
  return enqueue_copy(on_host(to, length), 0, on_device(from, length), 0, length, 1);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t length, CUstream stream) {
  OWN(stream);
  return enqueue_copy(on_device(to, length), 0, on_device(from, length), 0, length, 1);
}

static char *side(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y, size_t pitch,
                  const CUDA_MEMCPY2D *copy) {
  if (pitch > MAX_PITCH || pitch < x + copy->WidthInBytes) return NULL;
  size_t start = y * pitch + x, span = (copy->Height - 1) * pitch + copy->WidthInBytes;
  if (type == CU_MEMORYTYPE_HOST) return on_host((const char *)host + start, span);
  return type == CU_MEMORYTYPE_DEVICE ? on_device(device + start, span) : NULL;
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *c) {
  IN_CONTEXT();
  char *to = side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, c->dstPitch, c);
  char *from = side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, c->srcPitch, c);
  return enqueue_copy(to, c->dstPitch, from, c->srcPitch, c->WidthInBytes, c->Height);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) {
  OWN(stream);
  if (copy->srcMemoryType == copy->dstMemoryType) VALID((copy->srcPitch | copy->dstPitch) % ALIGNMENT == 0);
  return cuMemcpy2DUnaligned(copy);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data, CUdeviceptr address) {
  static const Range unknown = {.ordinal = -2};
  const Range *range = find(allocations, address);
  unsigned type = range ? CU_MEMORYTYPE_DEVICE : find(pinned, address) ? CU_MEMORYTYPE_HOST : 0;
  if (!range) range = &unknown;
  counts.queries++;
  for (unsigned i = 0; i < count; i++) {
    switch (attributes[i]) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)data[i] = type; break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(unsigned *)data[i] = range->sync_memops; break;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID: *(unsigned long long *)data[i] = range->id; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)data[i] = range->managed; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)data[i] = range->ordinal; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  IN_CONTEXT();
  Range *range = find(allocations, address);
  VALID(range && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
  range->sync_memops = *(const unsigned *)value;
  return CUDA_SUCCESS;
}
