/* Devices, contexts, memory and copies. */
#include "stand-in.h"
#include <fcntl.h>

#define ALIGNMENT 512
#define MAX_PITCH (1 << 20)

Counts counts;
CUresult failure;
/* Device addresses lie in `arena`, where the host has no access. Their contents are at the same offset in `backing`. */
CUdeviceptr arena;
int arena_file;
Range *allocations;
static char *backing;
static const char *faults;
static struct CUctx_st contexts[DEVICES] = {{.ordinal = 0}, {.ordinal = 1}};
static __thread CUcontext stack[16];
static __thread int depth;
static Range *pinned;
static unsigned long long last_id;

/* For tests. */
const void *stand_in_counts(void) { return &counts; }
void stand_in_fail(int error) { failure = (CUresult)error; }

CUcontext current(void) { return depth ? stack[depth - 1] : NULL; }
int has_fault(const char *name) { return faults && strstr(faults, name); }

void undefined_behaviour(const char *what) {
  fprintf(stderr, "stand-in libcuda: %s\n", what);
  abort();
}

Range *find(Range *range, CUdeviceptr address) {
  while (range && address - range->address >= range->length) range = range->next;
  return range;
}

Range *take(Range **link, CUdeviceptr address) {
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

char *on_device(CUdeviceptr address, size_t length) {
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

static void run_copy(const Work *copy) {
  for (size_t row = 0; row < copy->height; row++) {
    memcpy(copy->to + row * copy->to_pitch, copy->from + row * copy->from_pitch, copy->width);
  }
}

static void run_fill(const Work *fill) { memset(fill->to, fill->variant, fill->width); }

static CUresult enqueue_copy(CUstream stream, int with_host, Work copy) {
  IN_CONTEXT();
  VALID(copy.to && copy.from && copy.width && copy.height);
  VALID(copy.height > 1 || copy.to >= copy.from + copy.width || copy.from >= copy.to + copy.width);
  counts.copies++;
  counts.copied_bytes += copy.width * copy.height;
  counts.host_bytes += with_host * copy.width * copy.height;
  copy.run = run_copy;
  return enqueue(stream, copy);
}

CUresult cuInit(unsigned flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  VALID(flags == 0);
  REQUIRE(!visible || *visible, CUDA_ERROR_NO_DEVICE);
  if (arena) return CUDA_SUCCESS;
  faults = getenv("STAND_IN_CUDA_FAULT");
  arena_file = memfd_create("stand-in-gpu", MFD_CLOEXEC);
  REQUIRE(ftruncate(arena_file, ARENA_BYTES) == 0, CUDA_ERROR_OUT_OF_MEMORY);
  backing = mmap(NULL, ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, arena_file, 0);
  arena = (CUdeviceptr)mmap(NULL, ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(code) if (error == code) return *name = #code, CUDA_SUCCESS
  NAME(CUDA_ERROR_INVALID_VALUE);
  NAME(CUDA_ERROR_OUT_OF_MEMORY);
  NAME(CUDA_ERROR_NO_DEVICE);
  NAME(CUDA_ERROR_INVALID_CONTEXT);
  NAME(CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  NAME(CUDA_ERROR_JIT_COMPILER_NOT_FOUND);
  NAME(CUDA_ERROR_INVALID_HANDLE);
  NAME(CUDA_ERROR_ILLEGAL_ADDRESS);
  NAME(CUDA_ERROR_MISALIGNED_ADDRESS);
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
  *context = current();
  return CUDA_SUCCESS;
}

Range *reserve(size_t length) {
  CUdeviceptr address = arena;
  Range **link = &allocations;
  for (; *link && (*link)->address - address < length; link = &(*link)->next) {
    address = ((*link)->address + (*link)->length + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  }
  if (length > arena + ARENA_BYTES - address) return NULL;
  Range *range = insert(link, address, length);
  range->id = ++last_id;
  range->ordinal = current()->ordinal;
  return range;
}

static CUresult allocate(CUdeviceptr *pointer, size_t length, int managed) {
  IN_CONTEXT();
  VALID(length > 0);
  size_t used = length;
  for (Range *other = allocations; other; other = other->next) used += other->opens ? 0 : other->length;
  Range *range = has_fault("16-MiB") && used > 16 << 20 ? NULL : reserve(length);
  REQUIRE(range, CUDA_ERROR_OUT_OF_MEMORY);
  range->contents = memset(backing + (range->address - arena), 0xdb, length);
  range->managed = managed;
  counts.allocations++;
  *pointer = range->address;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t length) { return allocate(pointer, length, 0); }

/* It faults on the host as well, which real managed memory may do while a kernel runs. */
CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t length, unsigned flags) {
  VALID(flags == CU_MEM_ATTACH_GLOBAL);
  return allocate(pointer, length, 1);
}

CUresult cuMemFree(CUdeviceptr address) {
  REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
  Range *range = take(&allocations, address);
  VALID(range);
  if (range->opens) undefined_behaviour("a peer's memory was freed instead of closed");
  check_unused(range->contents, range->length);
  withdraw_export(range);
  fallocate(arena_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, address - arena, range->length);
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
  VALID(length && on_device(to, length));
  return enqueue(stream, (Work){.run = run_fill, .to = on_device(to, length), .width = length, .variant = value});
}

#define ONE_ROW(target, source) (Work){.to = target, .from = source, .width = length, .height = 1}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t length, CUstream stream) {
  return enqueue_copy(stream, 1, ONE_ROW(on_device(to, length), on_host(from, length)));
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t length, CUstream stream) {
  return enqueue_copy(stream, 1, ONE_ROW(on_host(to, length), on_device(from, length)));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t length, CUstream stream) {
  return enqueue_copy(stream, 0, ONE_ROW(on_device(to, length), on_device(from, length)));
}

static char *side(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y, size_t pitch,
                  const CUDA_MEMCPY2D *copy) {
  if (pitch > MAX_PITCH || pitch < x + copy->WidthInBytes) return NULL;
  size_t start = y * pitch + x, span = (copy->Height - 1) * pitch + copy->WidthInBytes;
  if (type == CU_MEMORYTYPE_HOST) return on_host((const char *)host + start, span);
  return type == CU_MEMORYTYPE_DEVICE ? on_device(device + start, span) : NULL;
}

static CUresult enqueue_rows(const CUDA_MEMCPY2D *c, CUstream stream) {
  Work copy = {.to_pitch = c->dstPitch, .from_pitch = c->srcPitch, .width = c->WidthInBytes, .height = c->Height};
  copy.to = side(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes, c->dstY, c->dstPitch, c);
  copy.from = side(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes, c->srcY, c->srcPitch, c);
  return enqueue_copy(stream, c->srcMemoryType != c->dstMemoryType, copy);
}

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D *copy) { return enqueue_rows(copy, NULL); }

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *copy, CUstream stream) {
  if (copy->srcMemoryType == copy->dstMemoryType) VALID((copy->srcPitch | copy->dstPitch) % ALIGNMENT == 0);
  return enqueue_rows(copy, stream);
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
