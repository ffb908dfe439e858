/*
 * A stand-in for the CUDA driver, as unforgiving as the API allows:
 * - device memory faults when the host touches it, starts as junk, and is handed out again at the same address;
 * - each stream has its own queue, nothing runs until something waits or asks, and streams advance in a seeded order;
 * - calls need the right current context, ranges are checked, and pitches have limits;
 * - what the driver's manual calls undefined ends the process.
 * It has two devices and no locks. It does not run PTX: kernels.c has a twin in C of each kernel, found by its name.
 *
 * STAND_IN_CUDA_SEED chooses the order of the streams. STAND_IN_CUDA_FAULT lists what is broken: `no-ipc` and `no-jit`
 * refuse, `bad-ipc` and `bad-kernels` give wrong bytes, and `16-MiB` is all the memory there is.
 */
#pragma once
#define _GNU_SOURCE
#ifdef HAVE_CUDA_H
#include <cuda.h>
#else
#include "cuda-subset.h"
#endif
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEVICES 2
#define ARENA_BYTES (8ULL << 30)
#define KERNEL_ARGUMENTS 7
#define REQUIRE(condition, error) do { if (!(condition)) return error; } while (0)
#define VALID(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)
#define IN_CONTEXT() do { REQUIRE(current(), CUDA_ERROR_INVALID_CONTEXT); REQUIRE(!failure, failure); } while (0)
#define OWN(handle) do { IN_CONTEXT(); REQUIRE((handle)->context == current(), CUDA_ERROR_INVALID_HANDLE); } while (0)

struct CUctx_st { int references, ordinal; };

typedef struct Range {
  struct Range *next;
  CUdeviceptr address;
  size_t length;
  char *contents;
  unsigned long long id;
  int ordinal, managed;
  unsigned sync_memops;
  /* For another process's memory: how often it is open, the handle, and a descriptor of that process's arena. */
  int opens, file;
  CUipcMemHandle handle;
} Range;

/* One entry of a stream's queue. */
typedef struct Work {
  struct Work *next;
  /* It cannot run before `awaited` has completed this many entries, nor before this time. */
  CUstream awaited;
  size_t awaited_count;
  double not_before;
  void (*run)(const struct Work *);
  /* The memory that it uses. */
  char *to;
  const char *from, *also;
  size_t to_pitch, from_pitch, width, height;
  int variant;
  int64_t threads, arguments[KERNEL_ARGUMENTS];
} Work;

typedef struct {
  long copies, pageable_copies, copied_bytes, host_bytes, waits, queries, allocations, pinned_bytes, handles;
  /* `blocked` counts the turns that a call has slept for a busy stream. */
  long launches, ipc_opens, ipc_mappings, blocked;
} Counts;

extern Counts counts;
extern CUresult failure;
extern CUdeviceptr arena;
extern int arena_file;
extern Range *allocations;

CUcontext current(void);
int has_fault(const char *name);
_Noreturn void undefined_behaviour(const char *what);

Range *find(Range *list, CUdeviceptr address);
Range *take(Range **list, CUdeviceptr address);
/* Null if the arena has no room. */
Range *reserve(size_t length);
/* Null unless the range lies within one allocation. */
char *on_device(CUdeviceptr address, size_t length);

CUresult enqueue(CUstream stream, Work work);
void check_unused(const char *start, size_t length);
void withdraw_export(const Range *range);
