/* Streams and events. */
#include "stand-in.h"
#include <time.h>

#define MAX_STREAMS 256

struct CUstream_st {
  CUcontext context;
  int blocking;
  Work *first, *last;
  size_t queued, completed;
};
struct CUevent_st { CUcontext context; CUstream stream; size_t count; };

/* The first are the devices' legacy default streams. A slot keeps its counts when it is reused, so old events stay true. */
static struct CUstream_st streams[MAX_STREAMS];
static CUstream end = streams + DEVICES;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e3 + time.tv_nsec / 1e6;
}

static unsigned pick(unsigned choices) {
  static uint64_t state;
  if (!state) state = 1 + strtoull(getenv("STAND_IN_CUDA_SEED") ?: "0", NULL, 10);
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % choices;
}

static CUstream legacy_stream(void) {
  CUstream stream = &streams[current()->ordinal];
  stream->context = current();
  return stream;
}

static CUstream resolve(CUstream stream) { return (uintptr_t)stream <= 1 && current() ? legacy_stream() : stream; }

static void append(CUstream stream, Work work) {
  Work *node = malloc(sizeof *node);
  *node = work;
  *(stream->first ? &stream->last->next : &stream->first) = node;
  stream->last = node;
  stream->queued++;
}

static void follow(CUstream stream, CUstream other) {
  if (other->first) append(stream, (Work){.awaited = other, .awaited_count = other->queued});
}

/* The legacy stream and the blocking streams of its context wait for each other. */
CUresult enqueue(CUstream stream, Work work) {
  stream = resolve(stream);
  OWN(stream);
  if (stream->blocking) follow(stream, legacy_stream());
  for (CUstream other = streams; stream == legacy_stream() && other < end; other++) {
    if (other->blocking && other->context == current()) follow(stream, other);
  }
  append(stream, work);
  return CUDA_SUCCESS;
}

static int can_run(const Work *work) {
  if (!work || (work->awaited && work->awaited->completed < work->awaited_count)) return 0;
  return !work->not_before || now() >= work->not_before;
}

/* Runs the next entry of one stream. Returns 0 if none can run yet. */
static int step(void) {
  CUstream ready[MAX_STREAMS];
  unsigned count = 0;
  for (CUstream stream = streams; stream < end; stream++) {
    if (can_run(stream->first)) ready[count++] = stream;
  }
  if (!count) return 0;
  CUstream stream = ready[pick(count)];
  Work *work = stream->first;
  if (work->run && !failure) work->run(work);
  stream->first = work->next;
  stream->completed++;
  free(work);
  return 1;
}

static CUresult run_until(CUstream stream, size_t count) {
  counts.waits++;
  while (stream->completed < count) {
    if (step()) continue;
    counts.blocked++;
    usleep(100);
  }
  return failure;
}

/* Freeing need not synchronise. */
void check_unused(const char *start, size_t length) {
  for (CUstream stream = streams; stream < end; stream++) {
    for (Work *work = stream->first; work; work = work->next) {
      const char *used[] = {work->to, work->from, work->also};
      for (int i = 0; i < 3; i++) {
        if ((size_t)(used[i] - start) < length) undefined_behaviour("memory was released under queued work");
      }
    }
  }
}

/* For tests: how many copies and kernels have not run. */
size_t stand_in_pending(void) {
  size_t pending = 0;
  for (CUstream stream = streams; stream < end; stream++) {
    for (Work *work = stream->first; work; work = work->next) pending += work->run != NULL;
  }
  return pending;
}

/* For tests: keeps a stream busy, as a program's long kernel would. */
CUresult stand_in_occupy(CUstream stream, double milliseconds) {
  return enqueue(stream, (Work){.not_before = now() + milliseconds});
}

CUresult cuStreamCreate(CUstream *created, unsigned flags) {
  IN_CONTEXT();
  VALID(flags <= 1);
  CUstream stream = streams + DEVICES;
  while (stream < end && (stream->context || stream->first)) stream++;
  REQUIRE(stream < streams + MAX_STREAMS, CUDA_ERROR_OUT_OF_MEMORY);
  if (stream == end) end++;
  stream->context = current();
  stream->blocking = flags == 0;
  counts.handles++;
  *created = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
  stream->context = NULL;
  counts.handles--;
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  REQUIRE(current(), CUDA_ERROR_INVALID_CONTEXT);
  stream = resolve(stream);
  return run_until(stream, stream->queued);
}

/* It waits for what the event has captured now, whatever is recorded in it later. */
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  VALID(flags == 0);
  return enqueue(stream, (Work){.awaited = event->stream, .awaited_count = event->count});
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT();
  VALID(flags <= 7);
  *event = malloc(sizeof **event);
  **event = (struct CUevent_st){current(), legacy_stream(), 0};
  counts.handles++;
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  free(event);
  counts.handles--;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  OWN(event);
  CUresult result = enqueue(stream, (Work){0});
  if (result) return result;
  event->stream = resolve(stream);
  event->count = event->stream->queued;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) { return run_until(event->stream, event->count); }

CUresult cuEventQuery(CUevent event) {
  for (unsigned steps = pick(3); steps > 0; steps--) step();
  return failure ? failure : event->stream->completed < event->count ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}
