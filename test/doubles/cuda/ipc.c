/*
 * Memory handles between real processes. A handle names a range of its owner's arena file. Who has what open is kept in
 * locks on that file, one byte for each buffer id, since the kernel drops those when a process dies.
 */
#include "stand-in.h"
#include <fcntl.h>

typedef struct { int pid, file; unsigned long long id; size_t offset, length; } Handle;

enum { EXPORTED, OPENED };

static struct flock lock_on(unsigned long long id, int meaning, short type) {
  return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = 2 * id + meaning, .l_len = 1};
}

static void set(int file, unsigned long long id, int meaning, short type) {
  struct flock lock = lock_on(id, meaning, type);
  if (fcntl(file, F_OFD_SETLK, &lock)) undefined_behaviour("the kernel has no open file description locks");
}

static int is_set_elsewhere(int file, unsigned long long id, int meaning) {
  struct flock lock = lock_on(id, meaning, F_WRLCK);
  return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

void withdraw_export(const Range *range) {
  set(arena_file, range->id, EXPORTED, F_UNLCK);
  if (is_set_elsewhere(arena_file, range->id, OPENED)) undefined_behaviour("memory was freed while a peer had it open");
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *out, CUdeviceptr address) {
  IN_CONTEXT();
  Range *range = find(allocations, address);
  VALID(range && range->address == address && !range->managed && !range->opens);
  set(arena_file, range->id, EXPORTED, F_RDLCK);
  Handle handle = {getpid(), arena_file, range->id, address - arena, range->length};
  memcpy(memset(out, 0, sizeof *out), &handle, sizeof handle);
  return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle given, unsigned flags) {
  IN_CONTEXT();
  VALID(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  REQUIRE(!has_fault("no-ipc"), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
  Handle handle;
  memcpy(&handle, &given, sizeof handle);
  REQUIRE(handle.pid != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  Range *range = allocations;
  while (range && (range->ordinal != current()->ordinal || memcmp(&range->handle, &given, sizeof given))) range = range->next;
  if (!range) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", handle.pid, handle.file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    REQUIRE(file >= 0, CUDA_ERROR_INVALID_HANDLE);
    set(file, handle.id, OPENED, F_RDLCK);
    if (!is_set_elsewhere(file, handle.id, EXPORTED) || !(range = reserve(handle.length))) {
      close(file);
      return CUDA_ERROR_INVALID_HANDLE;
    }
    size_t skew = handle.offset % getpagesize();
    int sharing = has_fault("bad-ipc") ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    range->contents = (char *)mmap(NULL, skew + handle.length, PROT_READ | PROT_WRITE, sharing, file, handle.offset - skew) + skew;
    range->file = file;
    range->handle = given;
    counts.ipc_mappings++;
  }
  range->opens++;
  counts.ipc_opens++;
  *pointer = range->address;
  return CUDA_SUCCESS;
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
  REQUIRE(current(), CUDA_ERROR_INVALID_CONTEXT);
  Range *range = find(allocations, address);
  VALID(range && range->address == address && range->opens && range->ordinal == current()->ordinal);
  if (--range->opens > 0) return CUDA_SUCCESS;
  check_unused(range->contents, range->length);
  size_t skew = (uintptr_t)range->contents % getpagesize();
  munmap(range->contents - skew, skew + range->length);
  close(range->file);
  free(take(&allocations, address));
  counts.ipc_mappings--;
  return CUDA_SUCCESS;
}
